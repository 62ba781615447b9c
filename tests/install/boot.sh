#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: boot.sh prepare | [CHECK...]
# The first boot of a machine that has the package and a mock of NVIDIA's driver, in machine.sh.
# As with the real one, nothing has loaded its modules, and nothing has made its device files.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

# module NAME DEVICE MAJOR: the source of a module whose device can be opened, and no more.
module() {
	cat >"$1.c" <<-EOF
		#include <linux/fs.h>
		#include <linux/module.h>

		static uint NVreg_DeviceFileUID, NVreg_DeviceFileGID, NVreg_DeviceFileMode = 0666;
		module_param(NVreg_DeviceFileUID, uint, 0444);
		module_param(NVreg_DeviceFileGID, uint, 0444);
		module_param(NVreg_DeviceFileMode, uint, 0444);

		static const struct file_operations operations = { .owner = THIS_MODULE };
		static int major;

		static int __init start(void)
		{
			int result = register_chrdev($3, "$2", &operations);

			major = $3 ?: result;
			return min(result, 0);
		}

		static void __exit stop(void)
		{
			unregister_chrdev(major, "$2");
		}

		module_init(start);
		module_exit(stop);
		MODULE_LICENSE("Dual MIT/GPL");
	EOF
	echo "obj-m += $1.o" >>Kbuild
}

# Debian renames the modules' files, and loads them by such rules.
install_mock_driver() {
	local kernel=(/lib/modules/*)

	cd "$(mktemp -d)" || return
	module nvidia nvidiactl 195
	module nvidia-uvm nvidia-uvm 0
	make -C "${kernel[0]}/build" M="$PWD" modules
	install -D -m 644 nvidia.ko "${kernel[0]}/updates/nvidia-current.ko"
	install -D -m 644 nvidia-uvm.ko "${kernel[0]}/updates/nvidia-current-uvm.ko"
	depmod "${kernel[0]##*/}"
	cat >/etc/modprobe.d/nvidia.conf <<-'EOF'
		install nvidia modprobe -i nvidia-current $CMDLINE_OPTS
		install nvidia-uvm modprobe nvidia && modprobe -i nvidia-current-uvm $CMDLINE_OPTS
	EOF
	# QEMU has no NVIDIA card, and a library in WSL's folder is the other sign of a GPU.
	install -D -t /usr/lib/wsl/lib "$kit/mock/libcuda.so.1"
	echo /usr/lib/wsl/lib >/etc/ld.so.conf.d/mock.conf
	ldconfig
}

prepare() {
	apt-get install -y --no-install-recommends "$kit"/deb/{gpuplex,libgpuplex1}_*.deb
	useradd alice
	install_mock_driver
}

a_worker_holds_the_devices() {
	local worker

	says '"backend": *"cuda"' gpuctl status --json
	# This attaches. The mock then has no memory to give.
	as alice gpuctl doctor || true
	worker=$(gpuctl contexts --json | jq -e '.[0].pid')
	says '^gpuplex$' ps -o user= -p "$worker"
	says '^/dev/nvidiactl$' readlink "/proc/$worker"/fd/*
	says '^/dev/nvidia-uvm$' readlink "/proc/$worker"/fd/*
}

the_service_came_up_at_its_first_try() {
	says '^active' systemctl is-active gpuplexd
	says '^0$' systemctl show --value -p NRestarts gpuplexd
	a_worker_holds_the_devices
}

unload_driver() {
	systemctl stop gpuplexd
	rmmod nvidia-uvm nvidia
	rm -f /dev/nvidia*
}

# override SETTING...: in place of any earlier ones.
override() {
	printf '%s\n' '[Service]' "$@" |
		install -D -m 644 /dev/stdin /run/systemd/system/gpuplexd.service.d/check.conf
	systemctl daemon-reload
}

# So the unit's list of devices is in force here, and the first check could have failed.
modules_that_come_late_need_the_list_lifted() {
	local late=(Restart=no 'ExecStartPre=+modprobe nvidia-uvm')

	systemctl mask --runtime modprobe@nvidia_uvm
	override "${late[@]}"
	unload_driver
	fails systemctl start gpuplexd
	eventually says 'nvidiactl: Operation not permitted' journalctl -u gpuplexd

	override "${late[@]}" DevicePolicy=auto DeviceAllow=
	unload_driver
	systemctl start gpuplexd
	a_worker_holds_the_devices

	systemctl unmask --runtime modprobe@nvidia_uvm
	override
}

the_devices_can_be_closed_to_users() {
	as alice test -w /dev/nvidiactl
	run_sample policy.md NVreg_DeviceFileGID
	unload_driver
	systemctl start gpuplexd
	a_worker_holds_the_devices
	fails as alice test -r /dev/nvidiactl
}

[[ $* != prepare ]] || { check prepare; finish; }
(($#)) || set -- the_service_came_up_at_its_first_try modules_that_come_late_need_the_list_lifted \
	the_devices_can_be_closed_to_users
check "$@"
finish
