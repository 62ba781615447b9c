// SPDX-License-Identifier: MIT
#include "support/raw.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGING_SIZE (128 * KIB)

_Thread_local struct detail raw_why;

static const char *errno_name(int error)
{
	return error ? strerrorname_np(error) ?: "an unknown errno" : "success";
}

void check_result(int result, int error, const char *what, const char *file, int line)
{
	const struct gpuplex_ioc_error *why = &raw_why.abi;

	if (result != -error)
		ck_abort_msg("%s:%d: %s gave %s, not %s: %s", file, line, what, errno_name(-result),
			     errno_name(error), result ? why->message : "");
	if (!error || error == EINTR || error == ETIME || error == EAGAIN)
		return;
	/* The link makes do with strerror() when the daemon has nothing to say. */
	if (why->error != (uint32_t)error || !why->message[0] ||
	    (error != ENOTTY && !strcmp(why->message, strerror(error))))
		ck_abort_msg("%s:%d: %s gave %s with no explanation", file, line, what,
			     errno_name(error));
}

int raw_try_open(struct raw *raw, const struct daemon *daemon)
{
	memset(raw, 0, sizeof(*raw));
	return link_open(&raw->link, daemon->path, &raw_why);
}

void raw_open(struct raw *raw, const struct daemon *daemon)
{
	assert_ok(raw_try_open(raw, daemon));
}

void link_share(struct link *link, int fd)
{
	struct stat file;

	*link = (struct link){
		.fd = fd,
		.is_socket = !fstat(fd, &file) && S_ISSOCK(file.st_mode),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		/* Replies on the socket itself could go to the holder of the other copy. */
		.fd_busy = true,
		.channels = LIST_INITIALIZER(link->channels),
		.poll_fd = -1,
	};
}

int raw_attach(struct raw *raw, uint32_t flags, const char *name)
{
	int err;

	raw->attach = (struct gpuplex_ioc_attach){ .flags = flags };
	snprintf(raw->attach.name, sizeof(raw->attach.name), "%s", name);
	err = raw_ioctl(raw, GPUPLEX_IOC_ATTACH, &raw->attach);
	if (!err)
		raw->stream = raw_stream(raw);
	return err;
}

void raw_join(struct raw *raw, const struct daemon *daemon, const char *name)
{
	raw_open(raw, daemon);
	assert_ok(raw_attach(raw, 0, name));
}

void raw_connect(struct raw *raw, const struct daemon *daemon)
{
	raw_join(raw, daemon, "");
}

void raw_close(struct raw *raw)
{
	link_close(&raw->link);
	if (raw->staging.data)
		munmap(raw->staging.data, raw->staging.size);
}

int raw_ioctl(struct raw *raw, unsigned long cmd, void *arg)
{
	int err;

	do
		err = link_ioctl(&raw->link, cmd, arg, &raw_why);
	while (err == -EINTR);
	return err;
}

struct gpuplex_ioc_gpu raw_gpu(struct raw *raw)
{
	struct gpuplex_ioc_gpu gpu = { .index = raw->attach.gpu };

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_GPU, &gpu));
	return gpu;
}

struct gpuplex_ioc_status raw_status(struct raw *raw)
{
	struct gpuplex_ioc_status status = {};

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_STATUS, &status));
	return status;
}

struct gpuplex_ioc_mem_info raw_mem_info(struct raw *raw)
{
	struct gpuplex_ioc_mem_info info = {};

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_MEM_INFO, &info));
	return info;
}

/* The entries of every listing start with their id. */
static void find_entry(struct raw *raw, unsigned long cmd, __u64 *entry, uint64_t id)
{
	int err;

	do
		err = raw_ioctl(raw, cmd, entry);
	while (!err && *entry != id);
	if (err) {
		ck_assert_int_eq(err, -ENOENT);
		memset(entry, 0, _IOC_SIZE(cmd));
	}
}

struct gpuplex_ioc_list_client raw_find_client(struct raw *raw, uint64_t id)
{
	struct gpuplex_ioc_list_client entry = {};

	find_entry(raw, GPUPLEX_IOC_LIST_CLIENT, (void *)&entry, id);
	return entry;
}

struct gpuplex_ioc_list_context raw_find_context(struct raw *raw, uint64_t id)
{
	struct gpuplex_ioc_list_context entry = {};

	find_entry(raw, GPUPLEX_IOC_LIST_CONTEXT, (void *)&entry, id);
	return entry;
}

pid_t raw_worker(struct raw *raw)
{
	pid_t pid = raw_find_context(raw, raw->attach.context).pid;

	/* Tests send it signals. */
	ck_assert_int_gt(pid, 1);
	return pid;
}

void raw_await_gone(struct raw *raw, uint64_t id)
{
	EVENTUALLY(!raw_find_client(raw, id).id);
}

int raw_poll(struct raw *raw, int timeout_ms)
{
	struct pollfd ready = { .fd = link_poll_fd(&raw->link, &raw_why), .events = POLLIN };
	uint64_t deadline = now_ns() + timeout_ms * NSEC_PER_MSEC;

	ck_assert_int_ge(ready.fd, 0);
	while (poll(&ready, 1, timeout_ms) < 0) {
		ck_assert_int_eq(errno, EINTR);
		timeout_ms = (deadline - min_u64(deadline, now_ns())) / NSEC_PER_MSEC;
	}
	return ready.revents;
}

int sealed_memfd(const void *data, uint64_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, size) || (data && pwrite(fd, data, size, 0) != (ssize_t)size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		ck_abort_msg("cannot make a memfd: %m");
	return fd;
}

int raw_try_alloc(struct raw *raw, uint64_t size)
{
	return IOCTL(raw, MEM_ALLOC, mem_alloc, .size = size);
}

uint64_t raw_alloc(struct raw *raw, uint64_t size)
{
	struct gpuplex_ioc_mem_alloc alloc = { .size = size };

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_MEM_ALLOC, &alloc));
	return alloc.address;
}

int raw_free(struct raw *raw, uint64_t address)
{
	return IOCTL(raw, MEM_FREE, mem_free, .address = address);
}

struct buffer raw_buffer(struct raw *raw, size_t size)
{
	struct gpuplex_ioc_buffer_create create = { .fd = sealed_memfd(NULL, size), .size = size };
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, create.fd, 0);

	ck_assert(data != MAP_FAILED);
	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_BUFFER_CREATE, &create));
	close(create.fd);
	return (struct buffer){
		.data = data, .address = create.address, .size = size, .handle = create.handle
	};
}

static struct buffer *staging(struct raw *raw)
{
	if (!raw->staging.data)
		raw->staging = raw_buffer(raw, STAGING_SIZE);
	return &raw->staging;
}

static void copy_now(struct raw *raw, uint64_t dst, uint64_t src, size_t size)
{
	struct batch batch = {};

	batch_copy(&batch, dst, src, size);
	assert_ok(raw_run(raw, &batch));
}

void raw_upload(struct raw *raw, uint64_t dst, const void *src, size_t size)
{
	for (size_t done = 0; done < size; done += STAGING_SIZE) {
		size_t chunk = min_u64(size - done, STAGING_SIZE);

		memcpy(staging(raw)->data, (const char *)src + done, chunk);
		copy_now(raw, dst + done, raw->staging.address, chunk);
	}
}

void raw_download(struct raw *raw, void *dst, uint64_t src, size_t size)
{
	for (size_t done = 0; done < size; done += STAGING_SIZE) {
		size_t chunk = min_u64(size - done, STAGING_SIZE);

		/* A copy that does nothing must not pass for one of zeroes. */
		memset(staging(raw)->data, 0xe7, chunk);
		copy_now(raw, raw->staging.address, src + done, chunk);
		memcpy((char *)dst + done, raw->staging.data, chunk);
	}
}

uint32_t raw_peek(struct raw *raw, uint64_t address)
{
	uint32_t word;

	raw_download(raw, &word, address, sizeof(word));
	return word;
}

int raw_try_load(struct raw *raw, struct image image, uint32_t *module)
{
	struct gpuplex_ioc_module_load load = {
		.fd = sealed_memfd(image.data, image.size),
		.size = image.size,
	};
	int err = raw_ioctl(raw, GPUPLEX_IOC_MODULE_LOAD, &load);

	close(load.fd);
	*module = load.handle;
	return err;
}

uint32_t raw_load(struct raw *raw, struct image image)
{
	uint32_t module;

	assert_ok(raw_try_load(raw, image, &module));
	return module;
}

struct gpuplex_ioc_kernel raw_kernel(struct raw *raw, uint32_t module, const char *name)
{
	struct gpuplex_ioc_kernel kernel = { .module = module };

	snprintf(kernel.name, sizeof(kernel.name), "%s", name);
	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_KERNEL, &kernel));
	return kernel;
}

struct gpuplex_ioc_global raw_global(struct raw *raw, uint32_t module, const char *name)
{
	struct gpuplex_ioc_global global = { .module = module };

	snprintf(global.name, sizeof(global.name), "%s", name);
	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_GLOBAL, &global));
	return global;
}

uint32_t raw_basic(struct raw *raw, const char *name)
{
	if (!raw->basic)
		raw->basic = raw_load(raw, basic_ptx());
	return raw_kernel(raw, raw->basic, name).handle;
}

uint32_t raw_stream(struct raw *raw)
{
	struct gpuplex_ioc_stream_create create = { .fd = -1 };

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_STREAM_CREATE, &create));
	return create.handle;
}

int raw_submit(struct raw *raw, uint32_t stream, struct batch *batch, uint32_t flags,
	       uint64_t *fence)
{
	struct gpuplex_ioc_stream_submit submit = {
		.stream = stream,
		.flags = flags,
		.size = batch->size,
	};
	int err;

	if (batch->size <= sizeof(submit.records)) {
		memcpy(submit.records, batch->words, batch->size);
	} else {
		memcpy(staging(raw)->data, batch->words, batch->size);
		submit.address = raw->staging.address;
	}
	batch_clear(batch);
	err = raw_ioctl(raw, GPUPLEX_IOC_STREAM_SUBMIT, &submit);
	*fence = submit.fence;
	return err;
}

uint64_t raw_queue(struct raw *raw, uint32_t stream, struct batch *batch)
{
	uint64_t fence;

	assert_ok(raw_submit(raw, stream, batch, 0, &fence));
	return fence;
}

int raw_run(struct raw *raw, struct batch *batch)
{
	uint64_t fence;

	return raw_submit(raw, raw->stream, batch, 0, &fence) ?: raw_wait(raw, raw->stream, fence);
}

int raw_wait(struct raw *raw, uint32_t stream, uint64_t fence)
{
	return IOCTL(raw, STREAM_WAIT, stream_wait, .stream = stream, .fence = fence,
		     .deadline = now_ns() + PATIENCE);
}

int raw_query(struct raw *raw, uint32_t stream, uint64_t fence)
{
	return IOCTL(raw, STREAM_WAIT, stream_wait, .stream = stream, .fence = fence);
}

void raw_kick(struct raw *raw, uint32_t stream, uint64_t gate)
{
	assert_ok(IOCTL(raw, STREAM_KICK, stream_kick, .stream = stream, .gate = gate));
}

static void *call_main(void *data)
{
	struct call *call = data;

	call->tid = gettid();
	call->result = raw_ioctl(call->raw, call->cmd, call->arg);
	call->why = raw_why;
	call->done = true;
	return NULL;
}

void call_start(struct call *call, struct raw *raw, unsigned long cmd, void *arg)
{
	*call = (struct call){ .raw = raw, .cmd = cmd, .arg = arg };
	ck_assert_int_eq(pthread_create(&call->thread, NULL, call_main, call), 0);
	EVENTUALLY(call->tid);
	process_await_sleep(call->tid);
}

int call_finish(struct call *call)
{
	EVENTUALLY(call->done);
	pthread_join(call->thread, NULL);
	raw_why = call->why;
	return call->result;
}
