#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: service.sh prepare | [CHECK...]
# Installs, uses, upgrades and removes the service, in machine.sh. The checks depend on their order.
# shellcheck source=tests/install/lib.sh disable=SC2317 # check() calls them
. "$(dirname "$0")/lib.sh"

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

configure() {
	sample containers.md "$1" >>/etc/gpuplex.conf
	systemctl reload gpuplexd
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

# An image with a C library and nothing of gpuplex's, in place of the one that the manual names.
make_image() {
	local programs=(/bin/sh /bin/sleep "$kit/driver")

	mkdir image
	ldd "${programs[@]}" | grep -oE '/lib[^ ]*' | sort -u | xargs cp -L --parents -t image "${programs[@]}"
	# As in Debian itself. An audit module's copy of libc looks for the loader there.
	cp image/lib64/ld-* image/lib/x86_64-linux-gnu
	tar -C image -c . | podman import - docker.io/library/debian:12
}

podman_takes_the_spec() {
	mkdir -p /etc/containers
	printf '[containers]\nnetns = "none"\n' >/etc/containers/containers.conf
	make_image
	run_sample containers.md 'gpuctl cdi'
	run_sample containers.md 'podman run' &>output
	says 'results right' cat output
	fails grep ld.so output
	says 'results right' bash -ec "$(sample exec.md 'gpuctl cdi' | sed "s|IMAGE PROGRAM|debian:12 $kit/driver|")"
	run_sample containers.md 'gpuctl cdi'
}

container_is_a_tenant_across_a_restart() {
	local id cgroup

	id=$(podman --runtime crun run -d --device gpuplex/gpu=all --uidmap 0:200000:2000 --user 1000 \
		--cap-drop all debian:12 /bin/sh -c \
		"trap '$kit/driver hold' USR1; $kit/driver; while sleep 1; do :; done")
	cgroup=/machine.slice/libpod-$id.scope
	eventually says 'on a GPU of 1024 MiB' podman logs "$id"
	restart
	podman kill --signal USR1 "$id"
	eventually says "201000 .*attached.*$cgroup" gpuctl ps --wide
	for namespace in pid mnt user; do
		[[ ! /proc/$(gpuctl ps --json | jq '.[0].pid')/ns/$namespace -ef /proc/self/ns/$namespace ]]
	done
	says "^gpuplex_client_memory_bytes\\{.*cgroup=\"$cgroup" gpuctl metrics
	says "^gpuplex_account_memory_limit_bytes\\{.*name=\"$cgroup\"\\} 1073741824" gpuctl metrics
	says 'results right' podman exec --env LD_AUDIT=/usr/lib/gpuplex/audit.so "$id" "$kit/driver"
	podman rm -f -t 0 "$id"
}

a_container_is_a_tenant_on_the_socket() {
	configure libpod
	container_is_a_tenant_across_a_restart
}

it_serves_a_user_through_the_module() {
	rm /etc/modprobe.d/cuse-first.conf
	restart
	serves_alice_through kmod
	fails as gpuplex test -r /dev/gpuplex-control
}

a_container_is_a_tenant_on_the_module() {
	gpuctl cdi >/etc/cdi/gpuplex.json
	says deviceNodes cat /etc/cdi/gpuplex.json
	container_is_a_tenant_across_a_restart
}

start_slurm() {
	# Slurm resolves no name on a machine whose only address is 127.0.0.1.
	ip address add 127.0.0.2/8 dev lo
	{
		printf '%s\n' ClusterName=check SlurmctldHost=guest SlurmUser=slurm MessageTimeout=60 \
			StateSaveLocation=/var/lib/slurm/slurmctld SlurmdSpoolDir=/var/lib/slurm/slurmd \
			SlurmdParameters=config_overrides \
			'NodeName=guest CPUs=4 Gres=gpuplex:2' 'PartitionName=all Nodes=guest Default=YES'
		sample containers.md GresTypes
	} >/etc/slurm/slurm.conf
	sample containers.md CountOnly >/etc/slurm/gres.conf
	touch /etc/slurm/cgroup.conf
	systemctl start munge slurmctld slurmd
	eventually says idle sinfo
}

slurm_jobs_are_tenants_and_queue_for_slots() {
	start_slurm
	configure slurmstepd
	cp "$kit/driver" my-cuda-program
	says 'on a GPU of 2048 MiB' as alice bash -c "$(sample containers.md srun)"
	for _ in 1 2 3; do
		as alice sbatch -o /dev/null --gres=gpuplex:1 --wrap 'gpuctl exec -- ./my-cuda-program hold'
	done
	eventually says 'cgroup .*/job_2 ' gpuctl accounts
	eventually says 'cgroup .*/job_3 ' gpuctl accounts
	says PENDING squeue -j 4 -o %T
	scancel 2
	eventually says 'cgroup .*/job_4 ' gpuctl accounts
	scancel -u alice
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
