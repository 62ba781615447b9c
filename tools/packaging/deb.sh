#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: deb.sh FOLDER RELEASE
# Builds the Debian packages in FOLDER, from a copy of the tree with debian/ at its top.
# DEBFULLNAME and DEBEMAIL, which is an address or "NAME <ADDRESS>", replace the maintainer's.
set -euo pipefail

folder=$1 release=$2
source=$folder/source

name_maintainer() {
	local old name address file text

	old=$(sed -n 's/^Maintainer: //p' debian/control)
	name=${old% <*} address=${DEBEMAIL:-$old}
	if [[ $address =~ ^(.*)\ \<(.*)\>$ ]]; then
		name=${BASH_REMATCH[1]} address=${BASH_REMATCH[2]}
	fi
	for file in debian/{control,changelog}; do
		text=$(<"$file")
		echo "${text//"$old"/"${DEBFULLNAME:-$name} <$address>"}" >"$file"
	done
}

rm -rf "$folder"
mkdir -p "$source"
cp -r Kbuild LICENSE Makefile README.md docs kmod libruntime mk tests tools "$source"
cd "$source"
mv tools/packaging/debian .
name_maintainer
chmod -R u=rwX,go=rX .
if [[ $(dpkg-parsechangelog -S Version) != "$release" ]]; then
	echo "$0: tools/packaging/debian/changelog does not start with release $release" >&2
	exit 1
fi
# This make's BUILD and flags are not the package's.
env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --build=binary --no-sign
