# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the scripts here share. They run from a kit, which the build makes: this folder, the
# manual, and the CUDA programs.

kit=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
passed=0 failed=0 skipped=0

# Runs each function in a subshell, which its first failed command ends. Only failures are shown,
# and the skips of any script of checks that it runs.
check() {
	local name log status

	log=$(mktemp)
	for name; do
		(
			set -Eeuo pipefail
			trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
			"$name"
		) >"$log" 2>&1
		status=$?
		case $status in
		0)
			echo "ok: $name" && passed=$((passed + 1))
			grep '^skipped ' "$log" && skipped=$((skipped + $(grep -c '^skipped ' "$log")))
			;;
		77) echo "skipped $name: $(<"$log")" && skipped=$((skipped + 1)) ;;
		*) echo "FAILED: $name" && tail -n 40 "$log" && failed=$((failed + 1)) ;;
		esac
	done
	rm "$log"
}

skip() {
	echo "$*"
	exit 77
}

finish() {
	echo "${0##*/}: $passed passed, $failed failed, $skipped skipped"
	exit $((failed || !passed))
}

# says PATTERN COMMAND...: it succeeds, and prints a line that matches.
says() {
	local pattern=$1 output
	shift

	output=$("$@" 2>&1) && grep -Eq -e "$pattern" <<<"$output" && return
	echo "'$*' failed or did not say '$pattern': $output"
	return 1
}

# Unlike "!", this ends a check.
fails() {
	! "$@"
}

# Long enough for an emulated machine under load.
eventually() {
	local deadline=$((SECONDS + 180))

	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { "$@" && return; } || return
		sleep 0.2
	done
}

as() {
	setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups "${@:2}"
}

# Moves to a temporary folder, and serves a simulator there until the script ends.
serve_privately() {
	scratch=$(mktemp -d) && cd "$scratch" || exit
	export GPUPLEX_DEVICE=$scratch/socket
	gpuplexd --backend sim --node "socket:$GPUPLEX_DEVICE" 2>log &
	daemon=$!
	trap 'kill $daemon; wait $daemon; rm -r "$scratch"' EXIT
	eventually gpuctl status || { cat log && exit 1; }
}

# sample PAGE TEXT: prints the first block of that page, fenced or indented, which holds the text.
sample() {
	awk -v text="$2" '
		function close_block() {
			if (!found && index(block, text)) { printf "%s", block; found = 1 }
			block = ""
		}
		/^```/ { close_block(); fenced = !fenced; next }
		fenced || sub(/^    /, "") { sub(/^\$ /, ""); block = block $0 "\n"; next }
		{ close_block() }
		END { close_block(); exit !found }' "$kit/docs/$1" && return
	echo "$1 has no sample with '$2'" >&2
	return 1
}

run_sample() {
	local commands

	commands=$(sample "$@")
	bash -ec "$commands"
}
