#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: manual.sh PREFIX
# Holds the manual to the product that is installed there. Runs at the top of the tree.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

prefix=$1
pages=(README.md docs/*.md)
scratch=$(mktemp -d) || exit
trap 'rm -r "$scratch"' EXIT
export PATH=$prefix/bin:$PATH
commands=$(gpuctl --help | sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p')

options_of() {
	"$@" --help | grep -oE -e '--[a-z][a-z-]*' | grep -vxE -e '--(help|usage|version)'
}

# page_names PAGE WORD...
page_names() {
	local text word missing=

	(($# > 3))
	text=$(sed 's/\\f\((..\|.\)//g; s/\\-/-/g' "$prefix/share/man/man${1##*.}/$1")
	for word in "${@:2}"; do
		[[ $text =~ [^a-z_-]"$word"[^a-z_-] ]] || missing+=" $word"
	done
	[[ ! $missing ]] || { echo "$1 lacks$missing" && false; }
}

# shellcheck disable=SC2046,SC2086 # lists of words
man_pages_name_every_command_option_and_key() {
	page_names gpuctl.1 $commands $(for name in $commands; do options_of gpuctl $name; done | sort -u)
	page_names gpuplexd.8 $(options_of gpuplexd)
	page_names gpuplex.conf.5 $(sed -nE 's/^\t\{ (DAEMON\(|LIBRARIES\(|SIM\(|(RULE|KEY)\([^ ]* )(\w+),.*/\3/p' \
		libruntime/broker/setting.c)
}

# Prints what the pages set as code, a piece on each line.
code() {
	awk '/^```/ { fenced = !fenced; next }
	     fenced || /^    / { print; next }
	     /./ { text = text " " $0; next }
	     { for (n = split(text, parts, "`"); n > 1; n--) if (n % 2 == 0) print parts[n]; text = "" }
	    ' <(sed -s \$G "${pages[@]}")
}

the_commands_and_options_that_it_shows_exist() {
	local command words option

	code | sed -nE 's/^(.*[ /])?gpuctl ([a-z]+( .*)?)$/\2/p' | sed -E 's/ (--|[|&#>]+) .*//' |
		sort -u >"$scratch/uses"
	[[ -s $scratch/uses ]]
	while read -r command words; do
		for option in $words; do
			[[ $option != --[a-z]* ]] || says "${option%%[=[]*}\\b" gpuctl "$command" --help
		done
		grep -qx "$command" <<<"$commands" || { echo "no command $command" && false; }
	done <"$scratch/uses"
}

the_make_targets_that_it_shows_exist() {
	local target

	sed -n 's/^\.PHONY://p' Makefile mk/*.mk >"$scratch/targets"
	for target in $(code | sed -nE 's/^(sudo )?make (([a-z][a-z-]*( |$))+).*/\2/p'); do
		grep -qE " $target( |$)" "$scratch/targets" || { echo "no target $target" && false; }
	done
}

anchors_of() {
	sed -nE 's/^#+ //p' "$1" | tr -cd 'A-Za-z0-9 _\n-' | tr 'A-Z ' 'a-z-'
}

its_links_lead_somewhere() {
	local page link file broken=

	for page in "${pages[@]}"; do
		while read -r link; do
			file=$(dirname "$page")/${link%#*}
			[[ $link != \#* ]] || file=$page
			[[ -e $file && ($link != *\#* || $'\n'$(anchors_of "$file")$'\n' == *$'\n'"${link#*#}"$'\n'*) ]] ||
				broken+=" $page:$link"
		done < <(grep -oP '\]\(\K[^():]*(?=\))' "$page" || true)
	done
	[[ ! $broken ]] || { echo "broken:$broken" && false; }
}

# Puts each in a file PAGE-LINE.ini.
extract_configurations() {
	awk -v folder="$scratch" '
		/^```/ { file = "" }
		file { print >file }
		$0 == "```ini" { file = FILENAME; sub(/.*\//, "", file); file = folder "/" file "-" FNR ".ini" }
		' "${pages[@]}"
}

# People and groups must exist, so numbers take their place.
its_configurations_load() {
	local file

	extract_configurations
	cp "$prefix/etc/gpuplex.conf" "$scratch/shipped.ini"
	sed -E 's/^#([[a-z])/\1/' "$prefix/etc/gpuplex.conf" >"$scratch/uncommented.ini"
	for file in "$scratch"/*.ini; do
		sed -i -E 's/^\[(user|group) [a-z]+\]/[\1 1000]/; /^(allow|deny|users|admin_group) *=/s/([=,] *@?)[a-z-]+/\11000/g' "$file"
		gpuctl config check "$file"
	done
}

check man_pages_name_every_command_option_and_key the_commands_and_options_that_it_shows_exist \
	the_make_targets_that_it_shows_exist its_links_lead_somewhere its_configurations_load
finish
