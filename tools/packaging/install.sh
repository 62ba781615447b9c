#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: install.sh install|uninstall BUILD FILE...
# Puts those files from under BUILD, and the tree's own, under $DESTDIR$PREFIX, or takes them away.
# Programs find each other and their libraries by relative paths, so only the prefix can be chosen.
set -euo pipefail
umask 022

action=$1 build=$2
shift 2
here=tools/packaging
docs=share/doc/gpuplex

die() {
	echo "$0: $*" >&2
	exit 1
}

# They are written into units and the pkg-config file, each with its own rules for quoting.
for name in PREFIX SYSCONFDIR; do
	[[ ${!name} == /* && ${!name} != *[![:alnum:]/._+~=-]* ]] ||
		die "$name '${!name}' must be an absolute path of letters, digits and . _ + ~ = -"
done
PREFIX=${PREFIX%/} SYSCONFDIR=${SYSCONFDIR%/}
prefix=$DESTDIR$PREFIX
config=$DESTDIR$SYSCONFDIR/gpuplex.conf

# Asked first, so that a refusal leaves nothing half done.
need_to_write() {
	local folder=$1

	while [[ ! -e $folder ]]; do
		folder=$(dirname -- "$folder")
	done
	[[ -w $folder ]] || die "may not write in $folder; use sudo, or a PREFIX of your own"
}

# Each of these takes a source and a destination.
put_program() {
	if [[ -L $1 ]]; then
		ln -sfn "$(readlink "$1")" "$2"
	else
		install -m 755 "$1" "$2"
	fi
}

put_data() {
	install -m 644 "$1" "$2"
}

put_template() {
	sed -e "s|@PREFIX@|$PREFIX|g; s|@SYSCONFDIR@|$SYSCONFDIR|g" \
		-e "s|@DOCDIR@|$PREFIX/$docs|g; s|@RELEASE@|$RELEASE|g" "$1" | put_data /dev/stdin "$2"
}

# Calls $1 with KIND SOURCE DESTINATION for every file but the configuration.
each_file() {
	local visit=$1 file name
	shift

	for file; do
		name=${file#"$build"/}
		case $name in
		examples/*) $visit program "$file" "lib/gpuplex/$name" ;;
		man/*) $visit template "$file" "share/man/man${name##*.}/${name#man/}" ;;
		*) $visit program "$file" "$name" ;;
		esac
	done
	for file in libruntime/include/*.h; do
		$visit data "$file" "include/gpuplex/${file##*/}"
	done
	for file in docs/*.*; do
		$visit data "$file" "$docs/${file##*/}"
	done
	for file in "$here"/cluster/* "$here"/*.cmake; do
		$visit template "$file" "share/gpuplex/${file##*/}"
	done
	for file in tools/examples/{saxpy.{c,cu,ptx},raw_ioctl.c,square.cu}; do
		$visit data "$file" "share/gpuplex/examples/${file##*/}"
	done
	for name in gpuctl gpuplexd; do
		$visit data $here/completion.bash share/bash-completion/completions/$name
	done
	$visit data kmod/uapi/gpuplex.h include/gpuplex/uapi/gpuplex.h
	$visit template $here/gpuplex.pc.in lib/pkgconfig/gpuplex.pc
	$visit template $here/system/gpuplexd.service.in lib/systemd/system/gpuplexd.service
	$visit template $here/system/gpuplexd.user.service.in lib/systemd/user/gpuplexd.service
	$visit data $here/system/gpuplex.rules lib/udev/rules.d/70-gpuplex.rules
	$visit data $here/system/gpuplex.sysusers lib/sysusers.d/gpuplex.conf
}

install_file() {
	mkdir -p "$prefix/${3%/*}"
	"put_$1" "$2" "$prefix/$3"
}

# Folders that others may use too stay.
uninstall_file() {
	local folder=${3%/*}

	rm -f "$prefix/$3"
	while [[ /$folder/ == */gpuplex/* ]] && rmdir "$prefix/$folder" 2>/dev/null; do
		folder=${folder%/*}
	done
}

install_config() {
	if [[ -e $config || -L $config ]]; then
		echo "Keeping $config"
	else
		install -D -m 644 $here/system/gpuplex.conf "$config"
	fi
}

uninstall_config() {
	if cmp -s $here/system/gpuplex.conf "$config"; then
		rm "$config"
	elif [[ -e $config ]]; then
		echo "Keeping $config, which has been changed"
	fi
}

need_to_write "$prefix/bin"
need_to_write "${config%/*}/"
each_file "${action}_file" "$@"
"${action}_config"
if [[ ! $DESTDIR && $EUID == 0 ]]; then
	PATH=$PATH:/sbin ldconfig
fi
