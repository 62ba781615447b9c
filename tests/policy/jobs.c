// SPDX-License-Identifier: MIT
/* A job binds its whole process tree, and can queue for memory. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/rig.h"

static struct raw top, raw;
static uint64_t job_id;

static void allocate_with_no_environment(void)
{
	struct raw mine;

	clearenv();
	setsid();
	raw_open(&mine, subject);
	assert_ok(raw_attach(&mine, GPUPLEX_ATTACH_PRIVATE, ""));
	ck_assert_uint_eq(raw_find_client(&mine, mine.attach.client).job, job_id);
	assert_errno(SET_MEMORY(&mine, OWN_JOB, GIB), EPERM);
	assert_errno(SET_MEMORY(&mine, TARGET(JOB, .id = job_id), 0), EPERM);
	assert_errno(raw_try_alloc(&mine, 6 * MIB), EDQUOT);
	assert_contains(raw_why.abi.message, "quota of job");
	raw_alloc(&mine, 4 * MIB);
}

static void have_a_grandchild_allocate(void)
{
	in_child(allocate_with_no_environment);
}

TEST(a_limit_binds_grandchildren_whatever_their_environment)
{
	rig_start(NULL);
	job_id = begin_job(&top, 0);
	assert_ok(SET_MEMORY(&top, OWN_JOB, 10 * MIB));
	raw_connect(&raw, subject);
	raw_alloc(&raw, 6 * MIB);
	in_child(have_a_grandchild_allocate);

	/* The admin's file is older than the job, and so outside it. */
	assert_ok(SET_MEMORY(&admin, TARGET(JOB, .id = job_id), 20 * MIB));
	EVENTUALLY(!raw_try_alloc(&raw, 14 * MIB));
}

static void try_to_escape(void)
{
	struct raw inner, mine;

	begin_job(&inner, 0);
	assert_ok(SET_MEMORY(&inner, OWN_JOB, GIB));
	assert_errno(SET(&inner, OWN_JOB, GPUPLEX_SET_PRIORITY,
			 .terms.priority = GPUPLEX_PRIORITY_NORMAL),
		     EPERM);
	ck_assert_uint_eq(read_policy(&inner, OWN_JOB).effective.limits.memory, 8 * MIB);
	raw_connect(&mine, subject);
	ck_assert(mine.attach.context_flags & GPUPLEX_CONTEXT_GUARDED);
	ck_assert(mine.attach.context_flags & GPUPLEX_CONTEXT_PRIVATE);
	assert_errno(raw_try_alloc(&mine, 10 * MIB), EDQUOT);
	ck_assert_uint_eq(read_policy(&mine, SELF).effective.terms.priority, GPUPLEX_PRIORITY_LOW);
}

TEST_ONCE(a_job_within_a_job_cannot_escape_it)
{
	rig_start(NULL);
	begin_job(&top, GPUPLEX_JOB_GUARD | GPUPLEX_JOB_PRIVATE);
	assert_ok(SET(&top, OWN_JOB, GPUPLEX_SET_MEMORY | GPUPLEX_SET_PRIORITY,
		      .limits.memory = 8 * MIB, .terms.priority = GPUPLEX_PRIORITY_LOW));
	in_child(try_to_escape);
}

static void nest(void)
{
	static int depth;
	struct raw mine;

	if (++depth <= 8) {
		begin_job(&mine, 0);
		in_child(nest);
		return;
	}
	raw_open(&mine, subject);
	assert_errno(IOCTL(&mine, JOB, job, .flags = GPUPLEX_JOB_BEGIN), E2BIG);
	assert_ok(raw_attach(&mine, 0, "lab"));
	assert_works(&mine);
}

TEST_ONCE(jobs_nest_eight_deep_and_go_with_their_clients)
{
	struct gpuplex_ioc_list_account entry = {};

	rig_start("[context lab]\nusers = *\nguard = no\n");
	in_child(nest);
	EVENTUALLY(!raw_status(&admin).clients);
	while (!raw_ioctl(&admin, GPUPLEX_IOC_LIST_ACCOUNT, &entry))
		if (entry.target.scope == GPUPLEX_SCOPE_JOB)
			EVENTUALLY(!account_of(&admin, entry.target).id);
}

/**
 * struct queuer - a process that begins a job and waits for memory
 * @pid: the process
 * @served: it has had its turn
 */
struct queuer {
	pid_t pid;
	_Atomic bool *served;
};

static struct queuer queuer_start(uint64_t size)
{
	struct gpuplex_ioc_reserve reserve = { .size = size, .deadline = GPUPLEX_NO_DEADLINE };
	struct queuer queuer = { .served = shared_alloc(sizeof(*queuer.served)) };
	struct baton queued;
	struct call call;
	sigset_t one;

	baton_init(&queued);
	queuer.pid = child_fork();
	if (queuer.pid) {
		baton_take(&queued);
		return queuer;
	}
	test_catch(SIGUSR2, 0);
	begin_job(&top, 0);
	call_start(&call, &top, GPUPLEX_IOC_RESERVE, &reserve);
	/* From here on, only the thread that waits takes it. */
	sigemptyset(&one);
	sigaddset(&one, SIGUSR2);
	sigprocmask(SIG_BLOCK, &one, NULL);
	/* A look at the queue takes 50 ms, so the request is in it by then. */
	sleep_ns(60 * NSEC_PER_MSEC);
	raw_status(&top);
	baton_pass(&queued);
	assert_ok(call_finish(&call));
	*queuer.served = true;
	for (;;)
		pause();
}

TEST(jobs_get_memory_in_turn_and_keep_it_until_they_end)
{
	struct queuer first, second;
	uint64_t held;

	rig_start("[sim]\nmemory = 64M\n");
	raw_connect(&raw, subject);
	held = raw_alloc(&raw, 40 * MIB);
	first = queuer_start(50 * MIB);
	second = queuer_start(20 * MIB);
	/* The second would fit, if the first lost its place or left a gap. */
	for (int i = 0; i < 15; i++) {
		kill(first.pid, SIGUSR2);
		sleep_ns(10 * NSEC_PER_MSEC);
	}
	ck_assert(!*first.served && !*second.served);

	assert_ok(raw_free(&raw, held));
	EVENTUALLY(*first.served);
	ck_assert_uint_eq(gpu_state(0).reserved, 50 * MIB);
	ck_assert(!*second.served);
	child_kill(first.pid);
	EVENTUALLY(*second.served);
	child_kill(second.pid);
	EVENTUALLY(!gpu_state(0).reserved);
}

TEST(a_wait_for_memory_ends_at_its_deadline_or_at_once_if_it_is_hopeless)
{
	struct gpuplex_ioc_reserve reserve = { .size = 40 * MIB };

	rig_start("[user *]\nmemory = 100M\n[sim]\nmemory = 128M\ngpus = 2\n");
	raw_open(&raw, subject);
	assert_ok(IOCTL(&raw, ATTACH, attach, .flags = GPUPLEX_ATTACH_GPU));
	raw_alloc(&raw, 50 * MIB);
	assert_errno(IOCTL(&raw, RESERVE, reserve, .size = MIB), EINVAL);
	begin_job(&top, 0);
	assert_errno(IOCTL(&top, RESERVE, reserve, .size = GIB, .deadline = GPUPLEX_NO_DEADLINE),
		     ENOMEM);
	assert_errno(
		IOCTL(&top, RESERVE, reserve, .size = 110 * MIB, .deadline = GPUPLEX_NO_DEADLINE),
		EDQUOT);
	assert_errno(IOCTL(&top, RESERVE, reserve, .size = 60 * MIB,
			   .deadline = now_ns() + 10 * NSEC_PER_MSEC),
		     ETIME);

	assert_ok(raw_ioctl(&top, GPUPLEX_IOC_RESERVE, &reserve));
	ck_assert_uint_eq(reserve.gpu, 1);
	raw_connect(&raw, subject);
	ck_assert_uint_eq(raw.attach.gpu, 1);
	raw_alloc(&raw, 30 * MIB);
	ck_assert_uint_eq(gpu_state(1).reserved, 10 * MIB);
	assert_ok(IOCTL(&top, RESERVE, reserve));
	ck_assert_uint_eq(gpu_state(1).reserved, 0);
}

TEST(a_job_is_kept_to_its_gpus)
{
	rig_start("[sim]\ngpus = 3\n");
	raw_open(&top, subject);
	assert_errno(IOCTL(&top, JOB, job, .flags = GPUPLEX_JOB_BEGIN, .gpus = 1 << 3), ENODEV);
	assert_ok(IOCTL(&top, JOB, job, .flags = GPUPLEX_JOB_BEGIN, .gpus = 1 << 1 | 1 << 2));
	raw_open(&raw, subject);
	assert_errno(IOCTL(&raw, ATTACH, attach, .flags = GPUPLEX_ATTACH_GPU), EPERM);
	assert_contains(raw_why.abi.message, "GPU 0 is not among those of job");
	assert_ok(raw_attach(&raw, 0, ""));
	ck_assert_uint_eq(raw.attach.gpu, 1);
}

TEST_ONCE(a_program_cannot_raise_the_terms_of_its_job)
{
	rig_start(NULL);
	begin_job(&top, 0);
	assert_ok(SET(&top, OWN_JOB, GPUPLEX_SET_WEIGHT | GPUPLEX_SET_PRIORITY, .terms.weight = 10,
		      .terms.priority = GPUPLEX_PRIORITY_LOW));
	raw_connect(&raw, subject);
	assert_errno(SET(&raw, OWN_JOB, GPUPLEX_SET_WEIGHT, .terms.weight = 11), EPERM);
	assert_contains(raw_why.abi.message, "from within");
	assert_errno(SET(&raw, OWN_JOB, GPUPLEX_SET_WEIGHT), EPERM);
	assert_errno(SET(&raw, OWN_JOB, GPUPLEX_SET_PRIORITY), EPERM);
	assert_ok(SET(&raw, OWN_JOB, GPUPLEX_SET_WEIGHT, .terms.weight = 5));
}

TEST_ONCE(another_users_job_at_the_same_pid_is_not_in_the_way)
{
	rig_start(NULL);
	open_as(&raw, UID_ALICE, 0);
	assert_ok(IOCTL(&raw, JOB, job, .flags = GPUPLEX_JOB_BEGIN));
	begin_job(&top, 0);
}

static int ask_for_job_as_newcomer(void)
{
	struct raw late;
	int result;

	raw_open(&late, daemon_shared());
	result = IOCTL(&late, JOB, job);
	raw_close(&late);
	return result;
}

TEST(a_job_takes_new_clients_until_its_first_closes)
{
	raw_open(&top, daemon_shared());
	assert_errno(IOCTL(&top, JOB, job), ENOENT);
	assert_ok(IOCTL(&top, JOB, job, .flags = GPUPLEX_JOB_BEGIN));
	assert_ok(ask_for_job_as_newcomer());

	raw_open(&raw, daemon_shared());
	assert_errno(IOCTL(&raw, JOB, job, .flags = GPUPLEX_JOB_BEGIN), EINVAL);
	raw_close(&top);
	EVENTUALLY(ask_for_job_as_newcomer() == -ENOENT);
	assert_ok(IOCTL(&raw, JOB, job));
}
