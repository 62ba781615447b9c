#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: deps.sh check|install GROUP...
# Looks for what those groups need. "check" names what is missing; "install" gets it with apt.
set -eu

# GROUP, Debian package, and how to tell that it is there on any distribution.
needs() {
	cat <<-EOF
		build make has_command make
		build gcc has_command ${CC:-cc}
		build libc6-dev has_header stdio.h
		build pkgconf has_command ${PKG_CONFIG:-pkg-config}
		build libfuse3-dev has_library fuse3
		build libevent-dev has_library libevent_core
		build libinih-dev has_library inih
		build liblz4-dev has_library liblz4
		build libzstd-dev has_library libzstd
		build libjansson-dev has_library jansson
		build libdrm-dev has_library libdrm
		build libncurses-dev has_library ncursesw
		build lowdown has_command lowdown
		test check has_library check
		test tmux has_command tmux
		sanitize clang has_command clang
		sanitize libclang-rt-dev has_clang_runtime libclang_rt.fuzzer
		sanitize llvm has_command llvm-symbolizer
		lint clang-format has_command clang-format
		lint clang-tidy has_command clang-tidy
		lint mypy has_command mypy
		lint prometheus has_command promtool
		lint shellcheck has_command shellcheck
		vm cpio has_command cpio
		vm runc has_command runc
		vm fuse3 has_command fusermount3
		vm gcc-multilib has_package gcc-multilib
		vm kmod has_package kmod
		vm libelf1 has_package libelf1
		vm perl has_package perl
		vm qemu-system-x86 has_command qemu-system-x86_64
		vm sparse has_command sparse
		vm xz-utils has_command xz
		abi abigail-tools has_command abidiff
		deb build-essential has_package build-essential
		deb debhelper has_command dh
		deb dh-dkms has_command dh_dkms
		roots debootstrap has_package debootstrap
		roots e2fsprogs has_package e2fsprogs
		roots git has_command git
		roots lintian has_command lintian
		roots qemu-system-x86 has_command qemu-system-x86_64
	EOF
}

has_command() {
	command -v "$1"
}

# shellcheck disable=SC2086 # $CC may carry options
has_header() {
	${CC:-cc} -E -include "$1" -x c /dev/null
}

has_library() {
	"${PKG_CONFIG:-pkg-config}" --exists "$1"
}

has_clang_runtime() {
	ls "$(clang -print-runtime-dir)/$1"*
}

has_package() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1")" = installed ]
}

# Prints the packages, each after a space.
find_missing() {
	needs | while read -r group package probe argument _; do
		case " $* " in
		*" $group "*) "$probe" "$argument" >/dev/null 2>&1 || printf ' %s' "$package" ;;
		esac
	done
}

give_up() {
	printf '%s\n' "Missing packages, by their Debian names:$missing" "$@" >&2
	exit 1
}

# shellcheck disable=SC2086 # $missing is a list
install_missing() {
	by_hand="As root, run: apt-get update && apt-get install$missing"
	sudo=

	has_command apt-get >/dev/null ||
		give_up "This system has no apt-get: install its own packages of these."
	if [ "$(id -u)" != 0 ]; then
		has_command sudo >/dev/null || give_up "There is no sudo here. $by_hand"
		sudo=sudo
	fi

	echo "Installing with ${sudo:+sudo }apt-get:$missing"
	[ -z "$sudo" ] || sudo true || give_up "sudo was refused. $by_hand"
	# One broken source fails the update, though the packages may still be had.
	$sudo apt-get update -qq || true
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 $missing || give_up "apt-get failed. $by_hand"
}

case ${1:-} in
check | install) ;;
*) echo "usage: $0 check|install GROUP..." >&2 && exit 2 ;;
esac
mode=$1
shift
groups=$(needs | cut -d ' ' -f 1 | uniq | tr '\n' ' ')
for group; do
	case " $groups" in
	*" $group "*) ;;
	*) echo "$0: there is no group '$group', only: $groups" >&2 && exit 2 ;;
	esac
done

missing=$(find_missing "$@")
[ -n "$missing" ] || exit 0
[ "$mode" = install ] || give_up "On Debian or Ubuntu, this installs them: $0 install $*"
install_missing
missing=$(find_missing "$@")
[ -z "$missing" ] || give_up "They are installed but still not found: check \$CC and \$PKG_CONFIG_PATH."
