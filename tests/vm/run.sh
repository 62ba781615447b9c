#!/bin/bash
# SPDX-License-Identifier: MIT
# Boots Debian's kernel in QEMU once for each run, and sums up. "make check-vm" builds all
# that it needs, and init.sh says what the runs are.
#
#   run.sh BUILD RUN...
#
# VM_TESTS keeps only the tests whose names contain one of its words. VM_JOBS is how many
# machines run at once, and VM_TIMEOUT how many seconds each may take.
set -euo pipefail

build=$1
shift
vm=$build/vm
root=$vm/root

# Emulation is slow at zeroing memory, and translates code anew for each address it runs at.
SPEED='mitigations=off norandmaps init_on_alloc=0 transparent_hugepage=never cryptomgr.notests'
# A busy host must not look like a broken clock.
CLOCK='no_timer_check tsc=reliable nowatchdog'
# A redraw of the virtio GPU's framebuffer makes its driver warn, which would fail the run.
NO_SCREEN='drm_kms_helper.fbdev_emulation=0'

# Copies a product, without its debugging information, and the libraries that it needs.
add_product() {
	mkdir -p "$(dirname "$root/gpuplex/$1")"
	strip --strip-debug -o "$root/gpuplex/$1" "${2:-$build/$1}"
	ldd "${2:-$build/$1}" | sed -n 's,^[^/]*\(/\(usr/\)\?lib[^ ]*\) (.*,\1,p' |
		xargs -r cp -L --parents -t "$root"
}

make_initramfs() {
	rm -rf "$root"
	cp -r "$build/debian/guest/root" "$root"
	mkdir "$root"/{dev,etc,proc,run,sys,tmp}
	install "$(dirname "$0")/init.sh" "$root/init"
	for product in bin/gpuplexd bin/gpuctl lib/libgpuplex.so.1 tests/{vm,abi,sharing,policy} \
		vm/fake/libcuda.so.1; do
		add_product "$product"
	done
	for suite in abi32 sharing32; do
		add_product "tests/$suite" "$vm/32/tests/$suite"
	done
	cp "$vm/gpuplex.ko" "$root/gpuplex/vm"
	echo "${VM_TESTS:-}" >"$root/etc/tests"
	chmod -R go+rX "$root"
	(cd "$root" && find . | cpio -o -H newc -R 0:0 --quiet) >"$vm/initramfs"
}

# The kernel writes to the first serial port, and the tests to the second.
boot() {
	local run=$1 debug='FZPU,gpuplex_*'
	local options="console=ttyS0 quiet panic=-1 oops=panic $SPEED $CLOCK $NO_SCREEN"
	# A clock that counts instructions: a busy host trips no timeout, and idling takes no time.
	local machine=(-icount 'shift=2,sleep=off')

	# A second CPU costs much more than it gives, so it goes only to the module's own tests.
	if [ "$run" = module ]; then
		debug='FZP;FZPU,gpuplex_*,kmalloc-cg-*'
		machine=(-smp 2 -device 'bochs-display,addr=4' -device 'virtio-gpu-pci,addr=a')
	fi
	rm -f "$vm/$run".{console,log}
	timeout --foreground "${VM_TIMEOUT:-900}" qemu-system-x86_64 -accel tcg -nic none \
		-nodefaults -display none -no-reboot -cpu Nehalem -m 2G "${machine[@]}" \
		-kernel "$build/debian/guest/vmlinuz" -initrd "$vm/initramfs" \
		-append "$options slub_debug=$debug run=$run" \
		-serial "file:$vm/$run.console" -serial "file:$vm/$run.log" </dev/null || true
	touch "$vm/$run".{console,log}
	if ! grep -q '^end of run' "$vm/$run.log"; then
		tail -n 60 "$vm/$run.console" >>"$vm/$run.log"
		echo "the machine crashed or hung: 0 passed, 1 failed, 0 skipped" >>"$vm/$run.log"
	fi
	tr -d '\r' <"$vm/$run.log" | sed "s/^/[$run] /"
}

command -v qemu-system-x86_64 >/dev/null || {
	echo "$0: needs qemu-system-x86_64, from the package qemu-system-x86" >&2
	exit 1
}
make_initramfs
for run in "$@"; do
	while [ "$(jobs -rp | wc -l)" -ge "${VM_JOBS:-$(nproc)}" ]; do
		wait -n || true
	done
	boot "$run" &
done
wait

for run in "$@"; do
	cat "$vm/$run.log"
done | awk '
	/: [0-9]+ passed, [0-9]+ failed, [0-9]+ skipped/ {
		passed += $(NF - 5); failed += $(NF - 3); skipped += $(NF - 1)
	}
	END {
		printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
		exit failed || !passed
	}'
