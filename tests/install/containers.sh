# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # lib.sh sets $kit
# The recipes of containers.md for podman and Slurm, as checks for service.sh.

configure() {
	sample containers.md "$1" >>/etc/gpuplex.conf
	systemctl reload gpuplexd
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
	local id cgroup pid

	id=$(podman --runtime crun run -d --device gpuplex/gpu=all --uidmap 0:200000:2000 --user 1000 \
		--cap-drop all debian:12 /bin/sh -c \
		"trap '$kit/driver hold' USR1; $kit/driver; while sleep 1; do :; done")
	cgroup=/machine.slice/libpod-$id.scope
	eventually says 'on a GPU of 1024 MiB' podman logs "$id"
	restart
	podman kill --signal USR1 "$id"
	eventually says "201000 .*attached.*$cgroup" gpuctl ps --wide
	pid=$(gpuctl ps --json | jq -e '.[0].pid')
	for namespace in pid mnt user; do
		[[ -e /proc/$pid/ns/$namespace && ! /proc/$pid/ns/$namespace -ef /proc/self/ns/$namespace ]]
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
