#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: staged.sh MAKE...
# Installs from this tree with DESTDIR, moves the result to its prefix, and uninstalls it there.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

scratch=$(mktemp -d) || exit
trap 'rm -r "$scratch"' EXIT
prefix=$scratch/prefix
config=$prefix/etc/gpuplex.conf
# Any DESTDIR keeps root's ldconfig from running.
make=("$@" "PREFIX=$prefix" DESTDIR=/)

install_keeps_to_destdir() {
	local stage="$scratch/it's a \"stage\""

	"${make[@]}" install DESTDIR="$stage" PREFIX="$prefix/"
	[[ ! -e $prefix ]]
	mv "$stage$prefix" "$prefix"
	[[ ! $(find "$stage" ! -type d) ]]
	fails grep -rIE "a \"stage|@[A-Z]+@|$prefix//" "$prefix"
}

it_works_from_there() {
	"$kit/installed.sh" "$prefix"
}

the_manual_fits_it() {
	"$kit/manual.sh" "$prefix"
}

the_manuals_samples_run() {
	"$kit/samples.sh" "$prefix"
}

uninstall_leaves_only_a_changed_configuration() {
	echo '# mine' >>"$config"
	"${make[@]}" install
	"${make[@]}" uninstall
	"${make[@]}" uninstall
	says '^# mine' cat "$config"
	diff <(echo "$config") <(find "$prefix" ! -type d -o -name '*gpuplex*')
}

a_prefix_that_a_unit_could_not_hold_is_refused() {
	fails "${make[@]}" uninstall PREFIX="$scratch/two words" 2>"$scratch/error"
	says 'must be an absolute path of letters' cat "$scratch/error"
}

check install_keeps_to_destdir it_works_from_there the_manual_fits_it the_manuals_samples_run \
	uninstall_leaves_only_a_changed_configuration a_prefix_that_a_unit_could_not_hold_is_refused
finish
