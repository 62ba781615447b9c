// SPDX-License-Identifier: MIT
#include "policy/rig.h"

#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

const struct daemon *subject;
struct raw admin;

void rig_start(const char *config)
{
	subject = daemon_own_sim(config);
	raw_open(&admin, subject);
}

void rig_write_config(const char *config)
{
	file_write(daemon_file(subject, "config"), config, strlen(config));
}

int try_open_as(struct raw *raw, uid_t uid, gid_t gid)
{
	int err;

	ck_assert(!setgroups(gid != 0, &gid) && !setegid(uid) && !seteuid(uid));
	err = raw_try_open(raw, subject);
	ck_assert(!seteuid(0) && !setegid(0) && !prctl(PR_SET_DUMPABLE, 1));
	return err;
}

void open_as(struct raw *raw, uid_t uid, gid_t gid)
{
	need_root();
	assert_ok(try_open_as(raw, uid, gid));
}

void join_as(struct raw *raw, uid_t uid, const char *name)
{
	open_as(raw, uid, 0);
	assert_ok(raw_attach(raw, 0, name));
}

uint64_t begin_job(struct raw *raw, uint32_t flags)
{
	struct gpuplex_ioc_job job = { .flags = GPUPLEX_JOB_BEGIN | flags };

	raw_open(raw, subject);
	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_JOB, &job));
	return job.id;
}

struct gpuplex_ioc_policy read_policy(struct raw *raw, struct gpuplex_target target)
{
	struct gpuplex_ioc_policy policy = { .target = target };

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_POLICY, &policy));
	return policy;
}

struct gpuplex_ioc_list_account account_of(struct raw *raw, struct gpuplex_target target)
{
	struct gpuplex_ioc_list_account entry = {};

	while (!raw_ioctl(raw, GPUPLEX_IOC_LIST_ACCOUNT, &entry))
		if (entry.target.scope == target.scope && entry.target.id == target.id &&
		    !strcmp(entry.target.name, target.name))
			return entry;
	return (struct gpuplex_ioc_list_account){};
}

struct gpuplex_ioc_gpu_state gpu_state(uint32_t index)
{
	struct gpuplex_ioc_gpu_state state = { .index = index };

	assert_ok(raw_ioctl(&admin, GPUPLEX_IOC_GPU_STATE, &state));
	return state;
}

struct gpuplex_ioc_event await_event(struct raw *raw, uint32_t type)
{
	struct gpuplex_ioc_event event = { .deadline = now_ns() + PATIENCE };

	do
		assert_ok(raw_ioctl(raw, GPUPLEX_IOC_EVENT, &event));
	while (event.type != type);
	return event;
}

void in_child(void (*body)(void))
{
	pid_t pid = child_fork();

	if (!pid) {
		body();
		_exit(0);
	}
	ck_assert_int_eq(child_wait(pid), 0);
}
