#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs in a throwaway Debian root with no source tree, on the packages in the kit.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

they_install() {
	apt-get install -y --no-install-recommends "$kit"/deb/{gpuplex,libgpuplex1,libgpuplex-dev}_*.deb
	gpuctl config check /etc/gpuplex.conf
	says '^gpuplex:' getent passwd gpuplex
	ldconfig -p >/tmp/libraries
	grep libgpuplex.so.1 /tmp/libraries
	fails grep -E 'libcu(da|blas|dnn)|libnvidia' /tmp/libraries
}

they_serve_an_ordinary_user() {
	as nobody "$kit/installed.sh" /usr
}

only_a_purge_takes_the_configuration() {
	echo '# mine' >>/etc/gpuplex.conf
	apt-get remove -y libgpuplex1
	says '^# mine' cat /etc/gpuplex.conf
	apt-get purge -y gpuplex
	fails grep . <(find /etc /usr -name '*gpuplex*')
}

check they_install they_serve_an_ordinary_user only_a_purge_takes_the_configuration
finish
