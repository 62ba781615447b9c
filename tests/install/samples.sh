#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: samples.sh PREFIX
# Runs the manual's samples as they stand in its pages, on a simulator of its own, with what is
# installed there. Runs at the top of the tree. GPUPLEX_TEST_LONG adds those that build with CMake.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

prefix=$1 tree=$PWD
examples=$prefix/lib/gpuplex/examples
fragments=$tree/tests/install/fragments
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig
serve_privately

need() {
	local program

	for program; do
		command -v "$program" >/dev/null || skip "needs $program"
	done
}

# run_edited PAGE TEXT SED-SCRIPT: for a sample that has placeholders.
run_edited() {
	local commands

	commands=$(sample "$1" "$2" | sed "$3")
	bash -ec "$commands"
}

enter_folder() {
	cd "$(mktemp -d -p "$scratch")" || return
}

# As the top of a built tree, which a sample may write in.
enter_tree() {
	enter_folder
	ln -s "$tree"/{kmod,libruntime,tools} .
	ln -s "$(dirname "$kit")" build
}

# shellcheck disable=SC2046 # a list of options
the_c_samples_do_what_they_say() {
	local line

	while IFS= read -r line; do
		if [[ $line =~ ^$'\t'@sample\ ([^ ]*)\ (.*) ]]; then
			sample "${BASH_REMATCH[@]:1}"
		else
			echo "$line"
		fi
	done <"$fragments/main.c.in" >main.c
	cc -Werror -D_GNU_SOURCE main.c $(pkg-config --cflags --libs gpuplex)
	LD_LIBRARY_PATH=$prefix/lib ./a.out "$(<"$tree/tools/examples/saxpy.ptx")" "$(<"$fragments/kernels.ptx")"
}

# A macro is a quotation from the source, and runs with it.
no_c_sample_is_left_out() {
	awk 'FNR == NR { known[$0]; next }
	     start && !/^#define/ && !($0 in known) { print FILENAME ":" FNR; missing = 1 }
	     { start = $0 == "```c" }
	     END { exit missing }' main.c "$tree"/{README.md,docs/*.md} ||
		{ echo "give these their surroundings in $fragments/main.c.in" && false; }
}

the_readme_runs_an_example() {
	enter_tree
	says 'results right' run_sample ../README.md examples/saxpy
}

the_readme_runs_a_cuda_program() {
	need nvcc
	enter_tree
	says '^12 squared is 144' run_sample ../README.md square.cu
}

a_program_builds_from_the_tree() {
	enter_tree
	says 'results right' run_sample library.md -Lbuild/lib
}

the_guard_runs_a_program() {
	says 'results right' run_edited guard.md 'exec --guard' "s|./program|$kit/driver|"
}

kernels_run_from_the_shell() {
	[[ -e ${CUDA_HOME:-/usr/local/cuda}/lib64/libnvrtc.so ]] || skip 'needs NVRTC'
	enter_folder
	cp "$tree/tools/examples/saxpy.cu" .
	cp "$fragments/kernels.ptx" dot.ptx
	# Read as little-endian floats, these bytes are 12.078431.
	head -c 4000 /dev/zero | tr '\0' A >x.bin
	head -c 4000 /dev/zero >y.bin
	head -c 4 x.bin | tee a.bin >b.bin
	truncate -s 4M a.bin b.bin
	says '^145\.888' run_sample calls.md 'gpuctl inspect'
	says '^ *30\.196' od -An -f -j 3996 y.bin
}

a_live_policy_is_set() {
	local client job

	gpuctl exec --weight 200 -- "$kit/driver" hold &
	# shellcheck disable=SC2064
	trap "kill $!" EXIT
	eventually says driver gpuctl ps
	client=$(gpuctl ps | awk '/driver/ { print $1 }')
	job=$(gpuctl accounts | awk '$1 == "job" { id = $2 } END { print id }')
	run_edited gpuctl.md 'gpuctl set 12' "s/set 12/set $client/; s/alice/$EUID/; s/job:3/job:$job/"
	says 'low .* 2\.0 GiB .*driver' gpuctl ps
	says '^user .* 300 ' gpuctl accounts
}

a_trace_is_written() {
	run_edited gpuctl.md 'gpuctl trace' 's/--duration 2/--duration 0.1/'
	says traceEvents cat trace.json
}

# Its second line would take a fixed port.
metrics_are_written() {
	run_edited gpuctl.md 'gpuctl metrics' /--listen/d
	says '^gpuplex_up 1' cat gpuplex.prom
}

the_simulator_takes_its_settings() {
	sample simulator.md 'strict = yes' >sim.ini
	export GPUPLEX_DEVICE=$scratch/strict
	bash -c "exec $(sample simulator.md 'gpuplexd --backend') --node socket:$GPUPLEX_DEVICE" &
	# shellcheck disable=SC2064
	trap "kill $!; wait $!" EXIT
	eventually gpuctl status
	says 'results right' "$examples/saxpy"
}

# The tree is built already, and the daemon is this script's.
a_cmake_project_is_tested() {
	[[ ${GPUPLEX_TEST_LONG-} ]] || skip 'needs GPUPLEX_TEST_LONG=1'
	need cmake nvcc
	enter_tree
	mkdir gpuplex project
	mv build tools gpuplex
	cp gpuplex/tools/examples/square.cu project
	printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'project(square CUDA)' 'enable_testing()' \
		'add_executable(square square.cu)' 'add_test(square square)' >project/CMakeLists.txt
	says '100% tests passed' run_edited ci.md 'cmake -S' '/^make/d'
	cd build
	says '100% tests passed' run_sample exec.md ctest
}

check the_c_samples_do_what_they_say no_c_sample_is_left_out the_readme_runs_an_example \
	the_readme_runs_a_cuda_program a_program_builds_from_the_tree \
	the_guard_runs_a_program kernels_run_from_the_shell a_live_policy_is_set a_trace_is_written \
	metrics_are_written the_simulator_takes_its_settings a_cmake_project_is_tested
finish
