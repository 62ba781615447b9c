// SPDX-License-Identifier: MIT
/* Opening, closing, forking, and the death of what is behind a client. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "library/rig.h"
#include "util/runtime_dir.h"

TEST(a_client_knows_its_node_and_its_gpu)
{
	struct rig rig;

	rig_open(&rig, daemon_shared());
	ck_assert_str_eq(gpuplex_path(rig.client), daemon_shared()->path);
	ck_assert_uint_gt(gpuplex_gpu(rig.client)->memory, 0);
	ck_assert_int_eq(!!(gpuplex_gpu(rig.client)->flags & GPUPLEX_GPU_SIMULATED),
			 backend_is("sim"));
	rig_work(&rig, rig.stream, 1);
	assert_fails(gpuplex_attach(rig.client, -1, NULL, 0), EINVAL, "");
	gpuplex_close(rig.client);
	gpuplex_close(NULL);
}

TEST_ONCE(a_gpu_that_was_not_found_is_not_taken_for_any)
{
	struct gpuplex *client;

	assert_done(gpuplex_connect(daemon_shared()->path, &client));
	assert_fails(gpuplex_attach(client, gpuplex_find_gpu(client, "99"), NULL, 0), EINVAL,
		     "index");
	gpuplex_close(client);
}

TEST_ONCE(a_path_with_no_daemon_is_named)
{
	const char *path = daemon_file(daemon_shared(), "not-a-node");
	struct gpuplex *client;

	assert_fails(gpuplex_connect(path, &client), ENODEV, "not-a-node: no daemon");
	file_write(path, "", 0);
	assert_fails(gpuplex_connect(path, &client), ENODEV, "not a gpuplex node");
	unlink(path);
}

TEST_ONCE(a_socket_is_reached_by_a_path_too_long_for_an_address)
{
	char name[200] = "";
	struct gpuplex *client;

	memset(name, 'n', sizeof(name) - 1);
	ck_assert(!symlink(daemon_shared()->socket, daemon_file(daemon_shared(), name)));
	assert_done(gpuplex_connect(daemon_file(daemon_shared(), name), &client));
	gpuplex_close(client);
	unlink(daemon_file(daemon_shared(), name));
}

TEST_ONCE(the_users_runtime_folder_is_searched)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	char folder[PATH_MAX];
	struct gpuplex *client;
	struct detail why;

	if (!access("/dev/gpuplex", F_OK) || !access(RUNTIME_DIR_SYSTEM, F_OK))
		test_skip("this machine may have a daemon of its own");
	unsetenv("GPUPLEX_DEVICE");
	setenv("XDG_RUNTIME_DIR", daemon->dir, 1);
	assert_fails(gpuplex_open(&client), ENODEV, daemon_file(daemon, "gpuplex"));

	ck_assert_int_eq(runtime_dir_user(folder, sizeof(folder), true, &why), 0);
	ck_assert(!symlink(daemon->socket, daemon_file(daemon, "gpuplex/socket")));
	assert_done(gpuplex_open(&client));
	ck_assert_str_eq(gpuplex_path(client), daemon_file(daemon, "gpuplex/socket"));
	gpuplex_close(client);
}

TEST_ONCE(a_folder_in_tmp_is_trusted_only_if_it_is_private_and_the_users)
{
	/* A user of its own, so that runs at the same time do not meet. */
	uid_t uid = 0x40000000 + getpid();
	char folder[PATH_MAX];
	struct detail why;

	need_root();
	unsetenv("XDG_RUNTIME_DIR");
	if (seteuid(uid))
		test_skip("there is no user %u here", uid);
	ck_assert_int_eq(runtime_dir_user(folder, sizeof(folder), false, &why), -ENOENT);
	ck_assert_int_eq(runtime_dir_user(folder, sizeof(folder), true, &why), 0);
	ck_assert(!chmod(folder, 0770));
	ck_assert_int_eq(runtime_dir_user(folder, sizeof(folder), true, &why), -EACCES);
	ck_assert(!rmdir(folder) && !symlink(".", folder));
	ck_assert_int_eq(runtime_dir_user(folder, sizeof(folder), true, &why), -EACCES);
	ck_assert(!unlink(folder) && !seteuid(0) && !mkdir(folder, 0700) && !seteuid(uid));
	ck_assert_int_eq(runtime_dir_user(folder, sizeof(folder), true, &why), -EACCES);
	ck_assert(!seteuid(0) && !rmdir(folder));
}

static void *occupy(uint64_t address)
{
	return mmap(u64_to_ptr(address), 1, PROT_READ,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

TEST_ONCE(ranges_are_reserved_and_avoid_the_programs_mappings)
{
	const struct daemon *daemon = daemon_own_sim(NULL);
	struct gpuplex_ioc_attach first;
	struct raw watcher;
	struct rig rig;

	if (sizeof(void *) < sizeof(uint64_t))
		test_skip("a 32-bit process reserves nothing");
	raw_connect(&watcher, daemon);
	rig_open(&rig, daemon);
	first = *gpuplex_attachment(rig.client);
	ck_assert_ptr_eq(occupy(first.device_base), MAP_FAILED);
	ck_assert_ptr_eq(occupy(first.host_base), MAP_FAILED);
	gpuplex_close(rig.client);
	raw_await_gone(&watcher, first.client);

	ck_assert_ptr_eq(occupy(first.host_base), u64_to_ptr(first.host_base));
	rig_open(&rig, daemon);
	ck_assert_uint_ne(gpuplex_attachment(rig.client)->host_base, first.host_base);
	rig_work(&rig, rig.stream, 2);
	gpuplex_close(rig.client);
	raw_close(&watcher);
}

TEST_ONCE(a_process_with_no_room_for_the_ranges_does_without)
{
	const char *path = daemon_shared()->path;
	struct gpuplex_stream *stream;
	struct gpuplex *client;
	struct rlimit before;
	uint64_t address;
	char *host;
	int ret;

	if (sizeof(void *) < sizeof(uint64_t))
		test_skip("a 32-bit process reserves nothing");
	assert_done(gpuplex_connect(path, &client));
	getrlimit(RLIMIT_AS, &before);
	setrlimit(RLIMIT_AS, &(struct rlimit){ process_status(getpid(), "VmSize") * KIB + GIB,
					       before.rlim_max });
	ret = gpuplex_attach(client, -1, NULL, 0);
	setrlimit(RLIMIT_AS, &before);
	assert_done(ret);
	assert_fails(gpuplex_host_alloc(client, 4, (void **)&host, NULL), ENOMEM, "RLIMIT_AS");
	assert_done(gpuplex_host_alloc(client, 4, (void **)&host, &address));
	assert_done(gpuplex_stream_create(client, &stream));
	assert_done(gpuplex_fill(stream, address, 'x', 1, 3));
	assert_done(gpuplex_stream_sync(stream));
	ck_assert_str_eq(host, "xxx");
	gpuplex_close(client);
}

TEST(a_child_gets_eperm_from_its_parents_objects_and_opens_its_own)
{
	struct gpuplex_pipeline *pipeline;
	struct gpuplex_kernel *empty;
	unsigned char resident;
	struct rig rig, own;
	uint64_t address;
	void *host;
	pid_t child;

	rig_open(&rig, daemon_shared());
	empty = rig_kernel(&rig, "empty");
	rig_work(&rig, rig.stream, 3);
	assert_done(gpuplex_call(empty, RANGE(1), "void()", NULL));
	assert_done(gpuplex_host_alloc(rig.client, 1, &host, NULL));
	assert_done(gpuplex_pipeline_create(rig.client, 2, &pipeline));
	child = child_fork();
	if (!child) {
		ck_assert_int_eq(mincore(host, 1, &resident), -1);
		assert_fails(gpuplex_launch(rig.stream, empty, SHAPE(1, 1), NULL), EPERM, "parent");
		assert_fails(gpuplex_stream_sync(rig.stream), EPERM, "parent");
		assert_fails(gpuplex_stream_mark(rig.stream, &address), EPERM, "parent");
		assert_fails(gpuplex_stream_release(rig.stream, 1), EPERM, "parent");
		assert_fails(gpuplex_download(rig.stream, &address, 0, 8), EPERM, "parent");
		assert_fails(gpuplex_alloc(rig.client, 1, &address), EPERM, "parent");
		assert_fails(gpuplex_host_free(rig.client, host), EPERM, "parent");
		assert_fails(gpuplex_call(empty, RANGE(1), "void()", NULL), EPERM, "parent");
		assert_fails(gpuplex_pipeline_run(pipeline, NULL, 0), EPERM, "parent");
		assert_fails(gpuplex_stream_destroy(rig.stream), EPERM, "parent");
		assert_fails(gpuplex_module_unload(rig.basic), EPERM, "parent");
		ck_assert_str_eq(gpuplex_kernel_name(empty), "empty");
		ck_assert_uint_eq(gpuplex_stream_reached(rig.stream), UINT64_MAX);
		rig_open(&own, daemon_shared());
		gpuplex_close(rig.client);
		rig_work(&own, own.stream, 4);
		_exit(0);
	}
	ck_assert_int_eq(child_wait(child), 0);
	rig_work(&rig, rig.stream, 5);
	gpuplex_close(rig.client);
}

TEST(a_child_does_not_keep_its_parents_client_alive)
{
	struct raw watcher;
	struct rig rig;
	uint64_t id;
	pid_t child;

	rig_open(&rig, daemon_shared());
	id = gpuplex_attachment(rig.client)->client;
	child = child_fork();
	if (!child)
		for (;;)
			pause();
	gpuplex_close(rig.client);
	raw_open(&watcher, daemon_shared());
	raw_await_gone(&watcher, id);
	child_kill(child);
	raw_close(&watcher);
}

static pid_t worker_of(struct gpuplex *client)
{
	struct gpuplex_ioc_list_context entry = { .id = gpuplex_attachment(client)->context - 1 };

	assert_done(gpuplex_ioctl(client, GPUPLEX_IOC_LIST_CONTEXT, &entry));
	return (pid_t)entry.pid;
}

/* The worker or the daemon dies, under a wait or under a loop of queries. */
TEST_LOOP(every_wait_ends_when_the_other_side_dies, 4)
{
	uint64_t deadline = _i & 1 ? GPUPLEX_NO_DEADLINE : 0, fence;
	bool daemon_dies = _i & 2;
	struct daemon daemon;
	struct rig rig;
	int ret;

	daemon_start(&daemon, &(struct daemon_options){ .backend = "sim" });
	rig_open(&rig, &daemon);
	assert_done(gpuplex_stream_hold(rig.stream, 1));
	assert_done(gpuplex_stream_mark(rig.stream, &fence));
	assert_fails(gpuplex_stream_wait(rig.stream, fence, 0), ETIME, "deadline");
	if (daemon_dies)
		daemon_reap(&daemon, SIGKILL);
	else
		kill(worker_of(rig.client), SIGKILL);

	EVENTUALLY((ret = gpuplex_stream_wait(rig.stream, fence, deadline)) != -ETIME);
	assert_fails(ret, daemon_dies ? ENODEV : ECANCELED, "");
	/* A ring that nobody reads fills up, and that must end too. */
	do
		ret = gpuplex_fill(rig.stream, 0, 0, 1, 0);
	while (!ret);
	assert_fails(ret, daemon_dies ? ENODEV : ECANCELED, "");
	gpuplex_close(rig.client);
	if (!daemon_dies)
		daemon_stop(&daemon);
}

TEST_ONCE(a_limit_of_this_process_is_named)
{
	struct gpuplex_stream *stream;
	struct rlimit before;
	struct rig rig;
	void *host;
	int ret;

	rig_open(&rig, daemon_shared());
	getrlimit(RLIMIT_NOFILE, &before);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, before.rlim_max });
	ret = gpuplex_stream_create(rig.client, &stream);
	setrlimit(RLIMIT_NOFILE, &before);
	assert_fails(ret, EBUSY, "RLIMIT_NOFILE");

	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, before.rlim_max });
	ret = gpuplex_host_alloc(rig.client, 2 * MIB, &host, NULL);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_fails(ret, ENOMEM, "RLIMIT_FSIZE");
	gpuplex_close(rig.client);
}
