// SPDX-License-Identifier: MIT
/* A client's life: finding the daemon, attaching, forking and closing. */
#include "client/client.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/staging.h"
#include "util/os.h"
#include "util/runtime_dir.h"

#define DEFAULT_DEVICE "/dev/gpuplex"
#define MAX_MOVES 16
#define MAX_RETRIES 8

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list clients = LIST_INITIALIZER(clients);

struct detail *gx_why(void)
{
	static _Thread_local struct detail why;

	return &why;
}

const struct gpuplex_ioc_error *gpuplex_error(void)
{
	return &gx_why()->abi;
}

int gx_ioctl(struct gpuplex *client, unsigned long cmd, void *arg)
{
	int ret = gx_check(client);

	if (ret)
		return ret;
	do
		ret = link_ioctl(&client->link, cmd, arg, gx_why());
	while (ret == -EINTR);
	/* Or a failed client could go on allocating. */
	if (unlikely(ret) && (ret == -ENODEV || gx_why()->abi.flags & GPUPLEX_ERROR_FATAL))
		client->shelf.unusable = true;
	return ret;
}

int gpuplex_ioctl(struct gpuplex *client, unsigned long cmd, void *arg)
{
	/* After these, the library cannot tell whether an allocation is its own, and unused. */
	switch (_IOC_NR(cmd)) {
	case _IOC_NR(GPUPLEX_IOC_MEM_FREE):
	case _IOC_NR(GPUPLEX_IOC_MEM_EXPORT):
	case _IOC_NR(GPUPLEX_IOC_STREAM_CREATE):
		client->shelf.unusable = true;
	}
	return gx_ioctl(client, cmd, arg);
}

int gx_insist(struct gpuplex *client, unsigned long cmd, void *arg)
{
	for (int retries = 0;; retries++) {
		struct timespec pause = ns_to_timespec(NSEC_PER_MSEC << retries);
		int ret = gx_ioctl(client, cmd, arg);

		if ((ret != -EBUSY && ret != -ENOMEM) || retries == MAX_RETRIES)
			return ret;
		nanosleep(&pause, NULL);
	}
}

bool gx_thread_start(pthread_t *thread, void *(*run)(void *arg), void *arg)
{
	sigset_t blocked, before;
	int error;

	/* A fault in the program's memory is for its own handler, whichever thread takes it. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !error;
}

void gx_discard(struct gpuplex *client, unsigned long cmd, uint32_t handle)
{
	struct gpuplex_ioc_destroy destroy = { .handle = handle };
	struct detail cause = *gx_why();

	gx_insist(client, cmd, &destroy);
	*gx_why() = cause;
}

void gx_list_add(struct gpuplex *client, struct list *head, struct list *entry)
{
	pthread_mutex_lock(&client->lock);
	list_add_tail(head, entry);
	pthread_mutex_unlock(&client->lock);
}

void gx_list_del(struct gpuplex *client, struct list *entry)
{
	pthread_mutex_lock(&client->lock);
	list_del(entry);
	pthread_mutex_unlock(&client->lock);
}

/* The child must find every list whole, to close its descriptors and later to free the rest. */
static void fork_prepare(void)
{
	pthread_mutex_lock(&clients_lock);
	list_for_each(struct gpuplex, client, &clients, node) {
		pthread_mutex_lock(&client->lock);
		pthread_mutex_lock(&client->link.lock);
	}
}

static void fork_finish(void)
{
	list_for_each(struct gpuplex, client, &clients, node) {
		pthread_mutex_unlock(&client->link.lock);
		pthread_mutex_unlock(&client->lock);
	}
	pthread_mutex_unlock(&clients_lock);
}

/* A child that kept a descriptor would keep its parent's device memory after the parent died. */
static void fork_child(void)
{
	list_for_each(struct gpuplex, client, &clients, node) {
		client->inherited = true;
		link_close(&client->link);
	}
	fork_finish();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(fork_prepare, fork_finish, fork_child);
}

static bool tracing_is_wanted(void)
{
	const char *value = secure_getenv("GPUPLEX_TRACE");

	return value && *value && strcmp(value, "0");
}

static int connect_to(const char *path, struct gpuplex **out)
{
	size_t path_size = strlen(path) + 1;
	struct gpuplex *client = calloc(1, sizeof(*client) + path_size);
	struct gpuplex_ioc_version version = { 0 };
	int ret;

	if (!client)
		return gx_no_memory();
	memcpy(client->path, path, path_size);
	client->cpus = os_cpus();
	client->tracing = tracing_is_wanted();
	pthread_mutex_init(&client->lock, NULL);
	pthread_mutex_init(&client->upload_turn, NULL);
	pthread_mutex_init(&client->download_turn, NULL);
	pthread_mutex_init(&client->output_lock, NULL);
	list_init(&client->streams);
	list_init(&client->modules);
	list_init(&client->buffers);
	list_init(&client->chunks);
	list_init(&client->callers);
	list_init(&client->pipelines);

	/* Under the lock, so that no child is forked with a descriptor that is not yet listed. */
	pthread_mutex_lock(&clients_lock);
	ret = link_open(&client->link, path, gx_why());
	if (!ret)
		list_add(&clients, &client->node);
	pthread_mutex_unlock(&clients_lock);
	if (ret) {
		free(client);
		return ret;
	}

	ret = gx_ioctl(client, GPUPLEX_IOC_VERSION, &version);
	if (ret == -ENOTTY || ret == -EINVAL || (!ret && !version.version))
		ret = gx_fail(ENODEV, "not a gpuplex node");
	if (ret) {
		detail_prefix(gx_why(), "%s", path);
		gpuplex_close(client);
		return ret;
	}
	client->gpus = version.gpus;
	client->features = version.features;
	*out = client;
	return 0;
}

/* Of the places that do not answer, the first with a better excuse than ENODEV goes in @best. */
static bool try_path(const char *path, struct gpuplex **out, struct detail *best)
{
	int ret = connect_to(path, out);

	if (ret && ret != -ENODEV && !best->abi.error)
		*best = *gx_why();
	return !ret;
}

static bool try_folder(const char *folder, struct gpuplex **out, struct detail *best)
{
	static const char *const names[] = { "device", "socket" };
	char path[PATH_MAX + sizeof("/device")];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, names[i]);
		if (try_path(path, out, best))
			return true;
	}
	return false;
}

static int connect_anywhere(struct gpuplex **out)
{
	struct detail best = { 0 };
	char folder[PATH_MAX];
	int ret;

	if (try_path(DEFAULT_DEVICE, out, &best) || try_folder(RUNTIME_DIR_SYSTEM, out, &best))
		return 0;
	ret = runtime_dir_user(folder, sizeof(folder), false, gx_why());
	if (!ret && try_folder(folder, out, &best))
		return 0;
	if (best.abi.error) {
		*gx_why() = best;
		return detail_errno(&best);
	}
	if (ret && ret != -ENOENT)
		return ret;
	return gx_fail(
		ENODEV,
		"no daemon answers at %s, in %s or in %s; start gpuplexd, or set GPUPLEX_DEVICE",
		DEFAULT_DEVICE, RUNTIME_DIR_SYSTEM, folder);
}

int gpuplex_connect(const char *path, struct gpuplex **out)
{
	if (path)
		return connect_to(path, out);
	path = secure_getenv("GPUPLEX_DEVICE");
	return path && *path ? connect_to(path, out) : connect_anywhere(out);
}

static int reserve_ranges(const struct gpuplex_ioc_attach *attach)
{
	int ret = gx_reserve(attach->device_base, attach->device_size, false);

	if (ret)
		return ret;
	ret = gx_reserve(attach->host_base, attach->host_size, false);
	if (ret)
		munmap(u64_to_ptr(attach->device_base), attach->device_size);
	return ret;
}

/*
 * Asks for ranges until both are free here too. A process that cannot have them does without:
 * one of 32 bits, one under RLIMIT_AS, or one whose sanitizer owns those addresses.
 */
static int attach_ranges(struct gpuplex *client, struct gpuplex_ioc_attach request)
{
	for (int moves = 0; moves <= MAX_MOVES; moves++) {
		struct gpuplex_ioc_attach given = request;
		int ret = gx_ioctl(client, GPUPLEX_IOC_ATTACH, &given);

		if (!ret && sizeof(void *) == sizeof(uint64_t)) {
			ret = reserve_ranges(&given);
			client->reserved = !ret;
			if (ret != -EEXIST)
				ret = 0;
		}
		if (!ret)
			client->attach = given;
		if (ret != -EEXIST)
			return ret;
		request.flags |= GPUPLEX_ATTACH_MOVE;
	}
	return gx_fail(ENOMEM, "this process has mappings in each of the %d address ranges offered",
		       MAX_MOVES + 1);
}

int gpuplex_attach(struct gpuplex *client, int gpu, const char *context, unsigned int flags)
{
	struct gpuplex_ioc_attach request = { .flags = flags };
	size_t length = context ? strlen(context) : 0;
	int ret;

	if (flags & ~(GPUPLEX_ATTACH_PRIVATE | GPUPLEX_ATTACH_GUARD))
		return gx_fail(EINVAL, "unknown attach flags %#x", flags);
	/* Most likely a failure of gpuplex_find_gpu(), and no wish for any GPU at all. */
	if (gpu < -1)
		return gx_fail(EINVAL, "%d is neither a GPU's index nor -1", gpu);
	if (length >= sizeof(request.name))
		return gx_fail(E2BIG, "a context's name has at most %d bytes",
			       GPUPLEX_MAX_NAME - 1);
	if (length)
		memcpy(request.name, context, length);
	if (gpu >= 0) {
		request.flags |= GPUPLEX_ATTACH_GPU;
		request.gpu = gpu;
	}
	ret = attach_ranges(client, request);
	if (ret)
		return ret;
	client->gpu.index = client->attach.gpu;
	return gx_ioctl(client, GPUPLEX_IOC_GPU, &client->gpu);
}

static int attach_default(struct gpuplex *client)
{
	const char *name = secure_getenv("GPUPLEX_GPU");
	int gpu = -1;

	if (name && *name) {
		gpu = gpuplex_find_gpu(client, name);
		if (gpu < 0) {
			detail_prefix(gx_why(), "GPUPLEX_GPU");
			return gpu;
		}
	}
	return gpuplex_attach(client, gpu, NULL, 0);
}

int gpuplex_open(struct gpuplex **out)
{
	struct gpuplex *client;
	int ret = gpuplex_connect(NULL, &client);

	if (ret)
		return ret;
	ret = attach_default(client);
	if (ret) {
		gpuplex_close(client);
		return ret;
	}
	*out = client;
	return 0;
}

void gpuplex_close(struct gpuplex *client)
{
	if (!client)
		return;
	gx_pipelines_release(client);
	if (!client->inherited)
		gx_output_flush(client);
	gx_callers_release(client);
	gx_chunks_release(client);
	gx_streams_release(client);
	gx_modules_release(client);
	gx_regions_release(client);
	gx_shelf_release(client);
	/* Before the close, after which another thread's attach may be given the same ranges. */
	if (client->reserved && !client->inherited) {
		munmap(u64_to_ptr(client->attach.device_base), client->attach.device_size);
		munmap(u64_to_ptr(client->attach.host_base), client->attach.host_size);
	}

	pthread_mutex_lock(&clients_lock);
	list_del(&client->node);
	link_close(&client->link);
	pthread_mutex_unlock(&clients_lock);
	free(client);
}

const char *gpuplex_path(const struct gpuplex *client)
{
	return client->path;
}

const struct gpuplex_ioc_attach *gpuplex_attachment(const struct gpuplex *client)
{
	return &client->attach;
}

const struct gpuplex_ioc_gpu *gpuplex_gpu(const struct gpuplex *client)
{
	return &client->gpu;
}

int gpuplex_poll_fd(struct gpuplex *client)
{
	int ret = gx_check(client);

	return ret ? ret : link_poll_fd(&client->link, gx_why());
}
