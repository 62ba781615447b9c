#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: boot.sh ROOT
# Boots that throwaway Debian root in QEMU, with no network, and has its systemd run service.sh.
# VM_TESTS names the checks to run, and VM_TIMEOUT is how many seconds the machine may take.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

root=$1

# The machine has no network to fetch the libraries from, and the compiler is much faster out here.
# shellcheck disable=SC2016
"$(dirname "$0")/root.sh" enter "$root" sh -ec 'cd /kit/deb
	apt-get install -y --no-install-recommends ./libgpuplex1_*.deb ./gpuplex-dkms_*.deb
	apt-get satisfy -y --no-install-recommends "$(dpkg-deb -f gpuplex_*.deb Depends)"' &>"$root.log" ||
	{ cat "$root.log" && exit 1; }
echo 'blacklist gpuplex' >"$root/etc/modprobe.d/cuse-first.conf"
echo guest >"$root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
cat >"$root/etc/systemd/system/check.service" <<EOF
[Unit]
Wants=dbus.service systemd-logind.service systemd-user-sessions.service
After=dbus.service systemd-logind.service systemd-user-sessions.service
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
ExecStart=/bin/sh -c 'exec /kit/service.sh ${VM_TESTS:-} >/dev/ttyS1 2>&1'
EOF

rm -f "$root".{disk,console,log}
mkfs.ext4 -q -d "$root" "$root.disk" 4G >/dev/null
timeout --foreground "${VM_TIMEOUT:-3600}" qemu-system-x86_64 -accel tcg -nic none \
	-nodefaults -display none -no-reboot -cpu Nehalem -m 2G \
	-kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
	-drive "file=$root.disk,format=raw,if=virtio,cache=unsafe" \
	-append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off norandmaps no_timer_check \
		tsc=reliable nowatchdog systemd.unit=check.service systemd.journald.forward_to_console" \
	-serial "file:$root.console" -serial "file:$root.log" </dev/null || true
rm "$root.disk"
tr -d '\r' <"$root.log"
grep -q '^service.sh: .* 0 failed' "$root.log" || { echo "see $root.console" && exit 1; }
