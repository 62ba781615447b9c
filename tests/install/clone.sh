#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs in a throwaway Debian root that has only git and make, on the repository in the kit.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

it_clones() {
	git clone "file://$kit/gpuplex.git" /root/gpuplex
}

make_demo_passes() {
	make -C /root/gpuplex demo 2>&1 | tee /root/demo.log
}

make_check_passes() {
	make -C /root/gpuplex check 2>&1 | tee /root/check.log
}

it_installs() {
	make -C /root/gpuplex install
}

it_serves_an_ordinary_user_with_the_clone_gone() {
	rm -r /root/gpuplex "$kit/gpuplex.git"
	says /usr/local/lib/libgpuplex.so.1 ldconfig -p
	as nobody "$kit/installed.sh" /usr/local
}

check it_clones make_demo_passes make_check_passes it_installs \
	it_serves_an_ordinary_user_with_the_clone_gone
finish
