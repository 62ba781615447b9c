#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: service.sh prepare | [CHECK...]
# Installs, uses, upgrades and removes the service, in machine.sh. The checks depend on their order.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/install/containers.sh
. "$kit/containers.sh"

export HOME=/root DEBIAN_FRONTEND=noninteractive
examples=/usr/lib/gpuplex/examples
cd /tmp || exit

prepare() {
	apt-get install -y --no-install-recommends "$kit"/deb/{libgpuplex1,gpuplex-dkms}_*.deb
	apt-get satisfy -y --no-install-recommends "$(dpkg-deb -f "$kit"/deb/gpuplex_*.deb Depends)"
	echo 'blacklist gpuplex' >/etc/modprobe.d/cuse-first.conf
}

daemon_pid() {
	systemctl show --value -p MainPID gpuplexd
}

restart() {
	# systemd allows only a few starts in ten seconds.
	systemctl reset-failed gpuplexd
	systemctl restart gpuplexd
}

serves_alice_through() {
	says "$1:(/dev/)?gpuplex" gpuctl status --json
	[[ -c /dev/gpuplex ]]
	export GPUPLEX_DEVICE=/dev/gpuplex
	as alice "$examples/raw_ioctl"
	says 'results right' as alice "$examples/saxpy"
	says 'results right' as alice gpuctl exec -- "$kit/driver"
	says '^gpuplex$' ps -o user= -p "$(gpuctl contexts --json | jq '.[0].pid')"
}

installing_starts_the_service() {
	useradd -m alice
	dpkg -i "$kit"/deb/gpuplex_*.deb
	says '^active' systemctl is-active gpuplexd
	says '^enabled' systemctl is-enabled gpuplexd
	says '^$' systemd-analyze verify --man=no gpuplexd.service
	as alice gpuctl doctor
}

it_serves_a_user_through_cuse() {
	serves_alice_through cuse
}

its_workers_may_raise_their_priority() {
	says 'results right' as alice "$examples/saxpy"
	says 'nice priority +35 +35' cat "/proc/$(gpuctl contexts --json | jq '.[0].pid')/limits"
}

only_the_admin_group_steers() {
	useradd -G gpuplex-admin bob
	fails as alice gpuctl drain
	as bob gpuctl drain
	as bob gpuctl resume
}

a_bad_reload_fails_and_harms_nothing() {
	echo 'memroy = 1G' >>/etc/gpuplex.conf
	fails systemctl reload gpuplexd
	sed -i '$d' /etc/gpuplex.conf
	says 'results right' as alice "$examples/saxpy"
}

# Makes the next release of the package, with another configuration, and installs it.
upgrade() {
	dpkg-deb -R "$kit"/deb/gpuplex_*.deb "next$1"
	sed -i "/^Version:/s/$/+$1/" "next$1/DEBIAN/control"
	echo "# release $1" >>"next$1/etc/gpuplex.conf"
	dpkg-deb -Znone -b "next$1" next.deb
	dpkg --force-confdef --force-confold -i next.deb
}

an_upgrade_spares_a_busy_daemon_and_the_configuration() {
	local before

	before=$(daemon_pid)
	echo '# mine' >>/etc/gpuplex.conf
	systemd-run --unit holder --uid alice gpuctl exec -- "$kit/driver" hold
	eventually says driver gpuctl ps
	says 'old gpuplexd is still running' upgrade 1
	[[ $(daemon_pid) == "$before" ]]
	says 'attached.*driver' gpuctl ps
	says '^# mine' cat /etc/gpuplex.conf
	# A new worker, although the daemon's file has been replaced.
	says 'results right' as alice gpuctl exec --private -- "$kit/driver"
	systemctl stop holder
	run_sample install.md 'drain --wait'
	[[ $(daemon_pid) != "$before" ]]
}

an_upgrade_restarts_an_idle_daemon() {
	local before

	before=$(daemon_pid)
	upgrade 2
	[[ $(daemon_pid) != "$before" ]]
	says 'results right' as alice "$examples/saxpy"
}

it_comes_back_after_a_crash() {
	kill -KILL "$(daemon_pid)"
	eventually as alice "$examples/saxpy"
	eventually systemctl is-active gpuplexd
}

it_serves_a_user_through_the_module() {
	rm /etc/modprobe.d/cuse-first.conf
	restart
	serves_alice_through kmod
	fails as gpuplex test -r /dev/gpuplex-control
}

a_user_can_run_their_own() {
	local uid

	uid=$(id -u alice)
	systemctl stop gpuplexd
	systemctl start "user@$uid"
	export XDG_RUNTIME_DIR=/run/user/$uid HOME=/home/alice
	as alice bash -c "$(sample install.md 'systemctl --user')"
	says 'results right' as alice "$examples/saxpy"
	printf '[sim]\nmemory = 768M\n' >/home/alice/.config/gpuplex.conf
	as alice systemctl --user restart gpuplexd
	as alice systemctl --user reload gpuplexd
	says 'on a GPU of 768 MiB' as alice gpuctl exec -- "$kit/driver"
	systemctl start gpuplexd
}

removing_stops_the_service() {
	dpkg --purge gpuplex
	fails systemctl is-active gpuplexd
}

# What "make install" left in a DESTDIR.
an_installation_from_source_serves_too() {
	cp -a "$kit/staged/usr/local" /usr
	userdel gpuplex
	hash -r
	run_sample install.md systemd-sysusers
	says /usr/local/bin/gpuplexd readlink "/proc/$(daemon_pid)/exe"
	examples=/usr/local/lib/gpuplex/examples serves_alice_through '(kmod|cuse)'
	run_sample install.md 'disable --now'
	fails gpuctl status
}

[[ $* != prepare ]] || { check prepare; finish; }
(($#)) || set -- it_serves_a_user_through_cuse its_workers_may_raise_their_priority \
	only_the_admin_group_steers a_bad_reload_fails_and_harms_nothing \
	an_upgrade_spares_a_busy_daemon_and_the_configuration an_upgrade_restarts_an_idle_daemon \
	it_comes_back_after_a_crash podman_takes_the_spec a_container_is_a_tenant_on_the_socket \
	it_serves_a_user_through_the_module a_container_is_a_tenant_on_the_module \
	slurm_jobs_are_tenants_and_queue_for_slots a_user_can_run_their_own removing_stops_the_service \
	an_installation_from_source_serves_too
check installing_starts_the_service "$@"
finish
