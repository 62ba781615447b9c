#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: run [--gpu] [SUITE...]
# Runs the test programs beside this script, a few at a time, and adds up their results.
#
#   GPUPLEX_TEST_NODES  nodes to use in place of all that this user and machine can serve
#   GPUPLEX_TEST_JOBS   programs to run at once; one for each CPU by default
#   GPUPLEX_TEST_LONG   also run the tests that take minutes
set -u

here=$(cd "$(dirname "$0")" && pwd)
# The build fills this in.
all_suites='@SUITES@'
jobs=${GPUPLEX_TEST_JOBS:-$(nproc)}
kmod_control=/dev/gpuplex-control
passes=()
declare -A shards
passed=0 failed=0 skipped=0

opens() {
	(: <>"$1") 2>/dev/null
}

may_mount() {
	local capabilities
	capabilities=$(sed -n 's/^CapEff:\s*//p' /proc/self/status)
	((0x$capabilities >> 21 & 1)) || { ((EUID)) && [[ -u $(command -v fusermount3) ]]; }
}

# Prints why this user cannot serve a node of kind $1, or nothing.
obstacle() {
	case $1 in
	fuse)
		if ! { [[ -c /dev/fuse ]] && opens /dev/fuse; }; then
			echo "cannot open /dev/fuse"
		elif ! may_mount; then
			echo "may not mount"
		fi
		;;
	cuse)
		if ! { [[ -c /dev/cuse ]] && opens /dev/cuse; }; then
			echo "cannot open /dev/cuse"
		elif ((EUID)); then
			echo "only root can open a new CUSE node"
		fi
		;;
	kmod)
		if ! [[ -c $kmod_control && -w $kmod_control ]]; then
			echo "cannot open $kmod_control"
		elif opens /dev/gpuplex; then
			echo "another daemon serves the module"
		fi
		;;
	esac
}

add_shards() {
	local count=${shards[$1]-1} i
	for ((i = 1; i <= count; i++)); do
		passes+=("$1 $2 $i/$count")
	done
}

runs_over_each_node() {
	[[ $1 == @(abi|sharing|policy|library|gpu) ]]
}

add_passes() {
	local suite=$1 node why
	if [[ " $all_suites " != *" $suite "* ]]; then
		echo "$0: there is no suite '$suite', only: $all_suites" >&2
		exit 2
	fi
	if ! runs_over_each_node "$suite"; then
		add_shards "$suite" socket
		return
	fi
	for node in ${GPUPLEX_TEST_NODES:-$nodes}; do
		why=$([[ -v GPUPLEX_TEST_NODES ]] || obstacle "$node")
		if [[ $why ]]; then
			echo "skipped $suite over $node: $why"
			skipped=$((skipped + 1))
		else
			add_shards "$suite" "$node"
		fi
	done
}

# Some suites make thousands of round trips, and in a crowd each waits for every context's slice.
round_of() {
	if [[ $GPUPLEX_TEST_BACKEND == cuda && $1 == @(guard|sched) ]]; then
		echo quiet
	else
		echo crowd
	fi
}

run_pass() {
	local log=$logs/$1 suite node shard title lock=()
	read -r suite node shard <<<"${passes[$1]}"
	title=$suite
	runs_over_each_node "$suite" && title+=" $node"
	[[ $shard == 1/1 ]] || title+=" $shard"
	# The module has room for one daemon.
	[[ $node == kmod ]] && lock=(flock "$logs")
	GPUPLEX_TEST_NODE=$node GPUPLEX_TEST_SHARD=$shard "${lock[@]}" \
		timeout --foreground -k 10 900 "$here/$suite" 2>&1 | tee "$log" |
		while IFS= read -r line; do
			printf '%3d s [%s] %s\n' "$SECONDS" "$title" "${line#"$suite: "}"
		done
	echo "${PIPESTATUS[0]}" >"$log.status"
}

count_pass() {
	local log=$logs/$1 p f s
	read -r p f s < <(sed -n "s/^${passes[$1]%% *}: \([0-9]*\) passed, \([0-9]*\) failed, \([0-9]*\) skipped\$/\1 \2 \3/p" "$log")
	# A program can also crash, or have a child whose report nobody minds.
	if ((!f)) && { [[ ! $p || $(<"$log.status") != 0 ]] ||
		grep -aq -e 'ERROR: .*Sanitizer' -e 'runtime error:' "$log"; }; then
		echo "${passes[$1]} failed outside its tests (exit status $(<"$log.status"))"
		f=1
	fi
	passed=$((passed + p)) failed=$((failed + f)) skipped=$((skipped + s))
}

if [[ ${1-} == --gpu ]]; then
	shift
	if ! [[ -e /dev/nvidiactl || -e /dev/dxg ]]; then
		echo "$0: this machine has no NVIDIA GPU, or no driver for it" >&2
		exit 1
	fi
	export GPUPLEX_TEST_BACKEND=cuda
	nodes='fuse socket'
	# The suites keep dozens of contexts at once, and the GPU has only so many channels.
	export CUDA_DEVICE_MAX_CONNECTIONS=${CUDA_DEVICE_MAX_CONNECTIONS-8}
	# The longest first, so that none of them waits for a free core.
	shards=([sharing]=4 [abi]=2 [library]=2 [compat]=6 [guard]=3 [math]=2 [torch]=6)
	suites=${*:-torch sharing guard math compat sched abi library cudart gpu}
else
	export GPUPLEX_TEST_BACKEND=sim
	nodes='socket fuse cuse kmod'
	shards=([chaos]=3)
	suites=${*:-${all_suites% gpu}}
fi
export UBSAN_OPTIONS=${UBSAN_OPTIONS-print_stacktrace=1}

logs=$(mktemp -d) || exit 1
trap 'rm -rf "$logs"' EXIT
for suite in $suites; do
	add_passes "$suite"
done
for round in crowd quiet; do
	for i in "${!passes[@]}"; do
		[[ $(round_of "${passes[i]%% *}") == "$round" ]] || continue
		while (($(jobs -pr | wc -l) >= jobs)); do
			wait -n
		done
		run_pass "$i" &
	done
	wait
done
for i in "${!passes[@]}"; do
	count_pass "$i"
done
echo "$passed passed, $failed failed, $skipped skipped"
((passed && !failed))
