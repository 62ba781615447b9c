#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: abi.sh check|record BUILD
# Holds the libraries to what programs have been built against. Additions pass; nothing else does.
# tests/abi/pinned.c does the same for the device.
set -euo pipefail
export LC_ALL=C

build=$2
library=$build/lib/libgpuplex.so.1
baseline=tests/install/baseline

# Names of our own pass only between stand-ins of one release.
stand_in_symbols() {
	local file

	for file in "$build"/lib/gpuplex/*.so*; do
		[[ -L $file ]] ||
			nm -D --defined-only "$file" |
			awk -v file="${file##*/}" '$2 != "A" && $3 !~ /^gpuplex_/ { print file, $3 }'
	done | sort
}

describe_library() {
	readelf -S "$library" | grep -F .debug_info >/dev/null ||
		{ echo "$0: $library was built without -g" >&2 && exit 1; }
	abidw --headers-dir libruntime/include --headers-dir kmod/uapi --drop-private-types \
		--drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path \
		--no-elf-needed --no-show-locs --no-parameter-names --type-id-style hash "$library"
}

if [[ $1 == record ]]; then
	describe_library >$baseline/libgpuplex.abi
	stand_in_symbols >$baseline/stand-ins.txt
	exit
fi

status=0
describe_library >"$build/libgpuplex.abi"
abidiff --no-added-syms $baseline/libgpuplex.abi "$build/libgpuplex.abi" || status=1
stand_in_symbols >"$build/stand-ins.txt"
comm -23 $baseline/stand-ins.txt "$build/stand-ins.txt" | sed 's/^/no longer exported: /' | grep . && status=1
grep -vE ' (_*cu|nvml|la_|_ZNK2at)' "$build/stand-ins.txt" | sed "s/^/should not be exported: /" | grep . && status=1
((status)) || echo "abi.sh: the libraries keep their ABI"
exit $status
