// SPDX-License-Identifier: MIT
/* The table of ioctls, and the checks that come before any handler. */
#include <string.h>
#include <unistd.h>

#include "broker/internal.h"
#include "broker/job.h"
#include "broker/memfd.h"

enum right {
	ANYBODY,
	ATTACHED,
};

/**
 * struct ioctl - an entry of the table
 * @cmd: with the size of the argument as this daemon knows it
 * @right: who may make it
 * @handle: returns 0, a negative errno, IOCTL_FORWARDED or IOCTL_PARKED
 * @pad: offset of its 32 bits of padding, plus 1; 0 if it has none
 * @flags: likewise of its flags
 * @known_flags: those that exist
 * @fd_read_only: the device only reads its memfd
 */
struct ioctl {
	uint32_t cmd;
	enum right right;
	int (*handle)(struct ioctl_request *req);
	size_t pad, flags;
	uint32_t known_flags;
	bool fd_read_only;
};

static int user_copy(struct ioctl_request *req)
{
	const struct gpuplex_ioc_copy *copy = req->arg;

	if (!(req->client->ops->features & GPUPLEX_FEATURE_USER_COPY))
		return detail_fail(&req->why, EOPNOTSUPP,
				   "this node cannot copy from or to a pointer; use a host buffer");
	if (copy->size > GPUPLEX_MAX_USER_COPY)
		return detail_fail(&req->why, E2BIG, "one copy has at most %u bytes",
				   GPUPLEX_MAX_USER_COPY);
	return call_forward(req);
}

static int mem_export(struct ioctl_request *req)
{
	const struct gpuplex_ioc_mem_export *export = req->arg;

	if (export->uid && !(export->flags & GPUPLEX_EXPORT_USER))
		return detail_fail(&req->why, EINVAL,
				   "a user is named without GPUPLEX_EXPORT_USER");
	return call_forward(req);
}

#define IOCTL(name, ...) [_IOC_NR(GPUPLEX_IOC_##name)] = { .cmd = GPUPLEX_IOC_##name, __VA_ARGS__ }
#define FORWARDED .right = ATTACHED, .handle = call_forward
#define PAD(arg) .pad = offsetof(struct gpuplex_ioc_##arg, pad) + 1
#define FLAGS(arg, known) \
	.flags = offsetof(struct gpuplex_ioc_##arg, flags) + 1, .known_flags = known

static const struct ioctl ioctls[1 << _IOC_NRBITS] = {
	IOCTL(VERSION, .handle = list_version),
	IOCTL(GPU, .handle = list_gpu, PAD(gpu)),
	IOCTL(ATTACH, .handle = attach_request, PAD(attach),
	      FLAGS(attach, GPUPLEX_ATTACH_GPU | GPUPLEX_ATTACH_PRIVATE | GPUPLEX_ATTACH_MOVE |
				    GPUPLEX_ATTACH_GUARD)),
	IOCTL(ERROR, .handle = client_read_error),
	IOCTL(TEXT, FORWARDED),

	IOCTL(MEM_ALLOC, FORWARDED, PAD(mem_alloc), FLAGS(mem_alloc, 0)),
	IOCTL(MEM_FREE, FORWARDED),
	IOCTL(MEM_SHELF, FORWARDED, FLAGS(mem_shelf, 0)),
	IOCTL(MEM_INFO, FORWARDED),
	IOCTL(MEM_EXPORT, .right = ATTACHED, .handle = mem_export,
	      FLAGS(mem_export, GPUPLEX_EXPORT_USER | GPUPLEX_EXPORT_ANYBODY)),
	IOCTL(MEM_IMPORT, FORWARDED, PAD(mem_import), FLAGS(mem_import, 0)),
	IOCTL(BUFFER_CREATE, FORWARDED, PAD(buffer_create), FLAGS(buffer_create, 0)),
	IOCTL(BUFFER_DESTROY, FORWARDED, PAD(destroy)),
	IOCTL(COPY, .right = ATTACHED, .handle = user_copy, PAD(copy),
	      FLAGS(copy, GPUPLEX_COPY_FROM_DEVICE)),

	IOCTL(MODULE_LOAD, FORWARDED, FLAGS(module_load, 0), .fd_read_only = true),
	IOCTL(MODULE_UNLOAD, FORWARDED, PAD(destroy)),
	IOCTL(KERNEL, FORWARDED, FLAGS(kernel, GPUPLEX_KERNEL_BY_INDEX)),
	IOCTL(PARAMS, FORWARDED, PAD(params)),
	IOCTL(GLOBAL, FORWARDED, PAD(global)),

	IOCTL(STREAM_CREATE, FORWARDED, FLAGS(stream_create, 0)),
	IOCTL(STREAM_DESTROY, FORWARDED, PAD(destroy)),
	IOCTL(STREAM_SUBMIT, FORWARDED, PAD(stream_submit),
	      FLAGS(stream_submit, GPUPLEX_SUBMIT_NONBLOCK)),
	IOCTL(STREAM_KICK, .right = ATTACHED, .handle = call_kick, PAD(stream_kick)),
	IOCTL(STREAM_WAIT, FORWARDED, FLAGS(stream_wait, GPUPLEX_WAIT_HEAD)),
	IOCTL(STREAM_NOTIFY, FORWARDED, PAD(stream_notify)),
	IOCTL(STREAM_RESET, FORWARDED, PAD(stream_reset)),

	IOCTL(ARRAY_CREATE, FORWARDED, PAD(array_create),
	      FLAGS(array_create,
		    GPUPLEX_ARRAY_LAYERED | GPUPLEX_ARRAY_SURFACE | GPUPLEX_ARRAY_CUBEMAP)),
	IOCTL(ARRAY_DESTROY, FORWARDED, PAD(destroy)),
	IOCTL(TEXTURE_CREATE, FORWARDED, PAD(texture_create),
	      FLAGS(texture_create, GPUPLEX_TEXTURE_SURFACE | GPUPLEX_TEXTURE_UNIT_COORDS |
					    GPUPLEX_TEXTURE_UNIT_VALUES | GPUPLEX_TEXTURE_FILTER |
					    GPUPLEX_TEXTURE_SRGB)),
	IOCTL(TEXTURE_DESTROY, FORWARDED, PAD(destroy)),

	IOCTL(LIBRARY, FORWARDED, FLAGS(library, GPUPLEX_LIBRARY_QUERY)),

	IOCTL(STATUS, .handle = list_status),
	IOCTL(LIST_CLIENT, .handle = list_client, PAD(list_client)),
	IOCTL(LIST_CONTEXT, .handle = list_context, PAD(list_context)),
	IOCTL(JOB, .handle = job_request, PAD(job),
	      FLAGS(job, GPUPLEX_JOB_BEGIN | GPUPLEX_JOB_GUARD | GPUPLEX_JOB_PRIVATE)),
	IOCTL(RESERVE, .handle = reserve_request, FLAGS(reserve, 0)),
	IOCTL(POLICY, .handle = policy_request, PAD(policy), FLAGS(policy, (1U << ABI_FIELDS) - 1)),
	IOCTL(LIST_ACCOUNT, .handle = list_account, PAD(list_account)),
	IOCTL(LIST_PROCESS, .handle = list_process, PAD(list_process)),
	IOCTL(GPU_STATE, .handle = list_gpu_state),
	IOCTL(EVENT, .handle = journal_request),
	IOCTL(TRACE, .handle = list_trace, PAD(trace)),

	IOCTL(EVICT, .handle = evict_request, PAD(evict)),
	IOCTL(DRAIN, .handle = drain_request,
	      FLAGS(drain, GPUPLEX_DRAIN_GPU | GPUPLEX_DRAIN_RESUME)),
	IOCTL(RELOAD, .handle = reload_request, PAD(reload), FLAGS(reload, 0)),
};

static const struct ioctl *ioctl_find(uint32_t cmd)
{
	const struct ioctl *ioctl = &ioctls[_IOC_NR(cmd)];

	return ioctl->handle && !((cmd ^ ioctl->cmd) & ~IOCSIZE_MASK) ? ioctl : NULL;
}

bool ioctl_names_fd(uint32_t cmd, const void *arg, size_t size, int *fd, bool *writes)
{
	const struct ioctl *ioctl = ioctl_find(cmd);
	uint64_t start = 0;

	if (!ioctl)
		return false;
	if (size)
		memcpy(&start, arg, min_u64(size, sizeof(start)));
	*writes = !ioctl->fd_read_only;
	return gpuplex_ioctl_fd(cmd, &start, fd);
}

static uint32_t field_at(const void *arg, size_t place)
{
	uint32_t value = 0;

	if (place)
		memcpy(&value, (const char *)arg + place - 1, sizeof(value));
	return value;
}

static int copy_in(struct ioctl_request *req, const struct ioctl *ioctl, const char *arg,
		   size_t size)
{
	size_t known = _IOC_SIZE(ioctl->cmd);
	uint32_t flags;

	if (_IOC_SIZE(req->msg->cmd) > GPUPLEX_MAX_IOCTL)
		return detail_fail(&req->why, E2BIG, "an argument has at most %u bytes",
				   GPUPLEX_MAX_IOCTL);
	if (size != _IOC_SIZE(req->msg->cmd))
		return detail_fail(&req->why, EINVAL, "the ioctl has %u bytes, and %zu came",
				   (unsigned int)_IOC_SIZE(req->msg->cmd), size);
	if (size > known && !mem_is_zero(arg + known, size - known))
		return detail_fail(&req->why, EINVAL,
				   "the argument has fields past the %zu bytes known here", known);
	memset(req->arg, 0, known);
	if (size)
		memcpy(req->arg, arg, min_u64(size, known));

	if (field_at(req->arg, ioctl->pad))
		return detail_fail(&req->why, EINVAL, "the argument's padding is not zero");
	flags = field_at(req->arg, ioctl->flags) & ~ioctl->known_flags;
	return flags ? detail_fail(&req->why, EINVAL, "the flags %#x are unknown", flags) : 0;
}

static int check_fd(struct ioctl_request *req)
{
	bool writes;
	int number;

	if (ioctl_names_fd(req->cmd, req->arg, _IOC_SIZE(req->cmd), &number, &writes))
		return memfd_check(req->fd, req->client->opener.uid, writes, &req->why);
	/* The node itself made the descriptor of a copy. */
	if (req->fd >= 0 && (req->cmd != GPUPLEX_IOC_COPY ||
			     !(req->client->ops->features & GPUPLEX_FEATURE_USER_COPY)))
		return detail_fail(&req->why, EINVAL, "this request takes no descriptor");
	return 0;
}

static int check_request(struct ioctl_request *req, const void *arg, size_t size)
{
	const struct ioctl *ioctl = ioctl_find(req->msg->cmd);
	int err;

	if (!ioctl)
		return detail_fail(&req->why, ENOTTY, "there is no ioctl %#x", req->msg->cmd);
	req->cmd = ioctl->cmd;
	err = copy_in(req, ioctl, arg, size);
	if (err)
		return err;
	if (ioctl->right == ATTACHED && !req->client->state)
		return detail_fail(&req->why, EINVAL, "this client has not attached to a context");
	return check_fd(req);
}

int ioctl_run(struct ioctl_request *req)
{
	int result = ioctls[_IOC_NR(req->cmd)].handle(req);

	if (result <= 0)
		client_answer(req->client, req->msg, req->arg, _IOC_SIZE(req->cmd),
			      result ? &req->why : NULL);
	return result;
}

/* A memfd cannot wait in a queue; its cost falls on the caller's next request. */
static bool must_rest(struct ioctl_request *req)
{
	uint64_t rest = req->client->ops->rests ? 0 : client_pace(req->client);

	return rest && req->fd < 0 &&
	       queue_park(&req->client->broker->rations.resting, req, now_ns() + rest) ==
		       IOCTL_PARKED;
}

void client_ioctl(struct client *client, const struct gpuplex_msg *msg, const void *arg,
		  size_t size, int fd)
{
	uint64_t copy[GPUPLEX_MAX_IOCTL / 8];
	struct ioctl_request req = { .client = client, .msg = msg, .arg = copy, .fd = fd };

	if (check_request(&req, arg, size))
		client_refuse(client, msg, &req.why);
	else if (!must_rest(&req))
		ioctl_run(&req);
	fd_discard(req.fd);
}
