#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: machine.sh ROOT SCRIPT
# Boots that throwaway Debian root in QEMU, with no network, and has its systemd run a script of
# the kit. "SCRIPT prepare" runs in the root first, where there is a network and a fast compiler.
# VM_TESTS names the checks to run, and VM_TIMEOUT is how many seconds the machine may take.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

root=$1 script=$2

"$(dirname "$0")/root.sh" enter "$root" "/kit/$script" prepare
echo guest >"$root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
cat >"$root/etc/systemd/system/check.service" <<EOF
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
ExecStart=/bin/sh -c 'exec /kit/$script ${VM_TESTS:-} >/dev/ttyS1 2>&1'
EOF
# An emulated CPU has no time to spare for these.
rm -f "$root"/etc/systemd/system/*.wants/{munge*,slurm*,podman*,*.timer}

rm -f "$root".{disk,console,log}
mkfs.ext4 -q -d "$root" "$root.disk" 4G >/dev/null
timeout --foreground "${VM_TIMEOUT:-3600}" qemu-system-x86_64 -accel tcg -nic none \
	-nodefaults -display none -no-reboot -cpu Nehalem -m 2G \
	-kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
	-drive "file=$root.disk,format=raw,if=virtio,cache=unsafe" \
	-append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off norandmaps no_timer_check \
		tsc=reliable nowatchdog systemd.unit=check.service systemd.journald.forward_to_console \
		systemd.mask=getty.target" \
	-serial "file:$root.console" -serial "file:$root.log" </dev/null || true
rm "$root.disk"
tr -d '\r' <"$root.log"
grep -q "^$script: .* 0 failed" "$root.log" || { echo "see $root.console" && exit 1; }
