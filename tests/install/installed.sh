#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: installed.sh PREFIX
# Uses what is installed there, on a simulator of its own.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

prefix=$1
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig
serve_privately

the_doctor_finds_it() {
	says "stand-ins in $prefix/lib/gpuplex" run_sample install.md standindir
}

the_examples_run() {
	says 'results right' "$prefix/lib/gpuplex/examples/saxpy"
	"$prefix/lib/gpuplex/examples/raw_ioctl"
}

a_driver_program_runs() {
	says 'results right, on a GPU of 64 MiB' gpuctl exec --memory 64M -- "$kit/driver"
}

a_program_from_nvcc_runs() {
	[[ -e $kit/square ]] || skip 'the build had no nvcc'
	says '^12 squared is 144' gpuctl exec -- "$kit/square"
}

gpuctl_finds_its_helpers() {
	says '^gpuplex_up 1' gpuctl metrics
	says interval gpuctl top --help
}

each_stand_in_finds_its_libraries_and_shadows_nothing() {
	local library

	for library in "$prefix"/lib/gpuplex/lib*.so.*; do
		ldd "$library" >libraries
		fails grep 'not found' libraries
		[[ ! -e $prefix/lib/${library##*/} ]]
	done
	says "$prefix/lib/gpuplex/.*libgpuplex.so.1" ldd "$prefix/lib/gpuplex/libcuda.so.1"
}

# shellcheck disable=SC2046 # a list of options
the_examples_build_with_pkg_config() {
	LD_LIBRARY_PATH=$prefix/lib says 'results right' run_sample install.md 'cc saxpy.c'
	cc "$prefix/share/gpuplex/examples/raw_ioctl.c" $(pkg-config --cflags gpuplex)
	says 'results right' ./a.out
}

# shellcheck disable=SC2034 # the completion functions read these
completes() {
	local wanted=$1 COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2)) COMPREPLY=()

	"_$2" "$2"
	[[ ${COMPREPLY[*]} == "$wanted" ]] || { echo "'${*:2}' gave '${COMPREPLY[*]}'" && false; }
}

bash_completes() {
	set +u
	# shellcheck disable=SC1091
	. "$prefix/share/bash-completion/completions/gpuctl"
	completes 'events evict' gpuctl ev
	completes drain gpuctl --device = /dev/gpuplex dr
	completes --wait gpuctl drain --gpu 0 --wa
	completes --memory gpuctl exec --mem
	completes high gpuctl set 3 --priority = h
	completes reload gpuctl config r
	completes --exit-when-idle gpuplexd --e
	completes sim gpuplexd --backend s
}

check the_doctor_finds_it the_examples_run a_driver_program_runs a_program_from_nvcc_runs \
	gpuctl_finds_its_helpers each_stand_in_finds_its_libraries_and_shadows_nothing \
	the_examples_build_with_pkg_config bash_completes
finish
