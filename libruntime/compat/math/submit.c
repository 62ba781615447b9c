// SPDX-License-Identifier: MIT
/* The way of a call to the worker, and of its status back. Both stand-ins have a copy. */
#include <string.h>

#include "compat/math/stand_in.h"

#define ANSWER_SETS 1024
#define ANSWER_WAYS 4

/* What the worker said about a shape in some context. */
struct answer {
	uint64_t key;
	int64_t value;
	cublasStatus_t status;
};

static struct {
	pthread_mutex_t lock;
	uint8_t victims[ANSWER_SETS];
	struct answer answers[ANSWER_SETS][ANSWER_WAYS];
} known = { .lock = PTHREAD_MUTEX_INITIALIZER };

cublasStatus_t math_explain(const struct gpuplex_ioc_error *why)
{
	/* A program that has a way round may well try the same thing at every step. */
	static _Thread_local char last[128];

	if (strncmp(last, why->message, sizeof(last)))
		say("%s", why->message);
	memcpy(last, why->message, sizeof(last));

	switch (why->error) {
	case EINVAL:
	case EFAULT:
	case E2BIG:
		return CUBLAS_STATUS_INVALID_VALUE;
	case ENOMEM:
	case EDQUOT:
		return CUBLAS_STATUS_ALLOC_FAILED;
	case ENOTTY:
	case EOPNOTSUPP:
	case EPERM:
		return CUBLAS_STATUS_NOT_SUPPORTED;
	default:
		return CUBLAS_STATUS_EXECUTION_FAILED;
	}
}

cublasStatus_t math_status_of(CUresult result)
{
	if (likely(!result))
		return CUBLAS_STATUS_SUCCESS;
	return result == CUDA_ERROR_OUT_OF_MEMORY ? CUBLAS_STATUS_ALLOC_FAILED
						  : CUBLAS_STATUS_EXECUTION_FAILED;
}

const char *math_status_sentence(cublasStatus_t status)
{
	switch (status) {
#define X(name, value, sentence) \
	case name:               \
		return sentence;
		CUBLAS_STATUSES(X)
#undef X
	default:
		return math_status_name(status);
	}
}

cublasStatus_t math_property(libraryPropertyType type, int *value)
{
	static const int version[] = {
		[MAJOR_VERSION] = MATH_API_MAJOR,
		[MINOR_VERSION] = MATH_API_MINOR,
		[PATCH_LEVEL] = 0,
	};

	if (!value || type >= ARRAY_SIZE(version))
		return CUBLAS_STATUS_INVALID_VALUE;
	*value = version[type];
	return CUBLAS_STATUS_SUCCESS;
}

static CUresult current_client(struct gpuplex **client, uint64_t *id)
{
	return math_enter() ?: gpuplex_cu_client(client, id);
}

static cublasStatus_t ask(struct gpuplex *client, struct gpuplex_ioc_library *ioc)
{
	return gpuplex_ioctl(client, GPUPLEX_IOC_LIBRARY, ioc) ? math_explain(gpuplex_error())
							       : ioc->status;
}

cublasStatus_t math_open(void)
{
	struct gpuplex *client;

	if (current_client(&client, NULL))
		return CUBLAS_STATUS_NOT_INITIALIZED;
	return ask(client, &(struct gpuplex_ioc_library){ 0 });
}

struct math_record *math_begin(union math_buffer *buffer, uint32_t call)
{
	uint32_t size = math_record_size(math_call_find(call));

	memset(buffer, 0, size);
	buffer->record.head.cmd =
		(struct gpuplex_cmd){ .opcode = GPUPLEX_CMD_LIBRARY, .size = size };
	buffer->record.head.call = call;
	return &buffer->record;
}

static bool recall(struct answer *answer)
{
	const struct answer *set = known.answers[answer->key % ANSWER_SETS];
	bool found = false;

	pthread_mutex_lock(&known.lock);
	for (int way = 0; !found && way < ANSWER_WAYS; way++) {
		found = set[way].key == answer->key;
		if (found)
			*answer = set[way];
	}
	pthread_mutex_unlock(&known.lock);
	return found;
}

static void remember(const struct answer *answer)
{
	unsigned int set = answer->key % ANSWER_SETS;

	pthread_mutex_lock(&known.lock);
	known.answers[set][known.victims[set]++ % ANSWER_WAYS] = *answer;
	pthread_mutex_unlock(&known.lock);
}

static void ask_about(struct gpuplex *client, const struct math_view *view, uint32_t flags,
		      struct answer *answer)
{
	struct gpuplex_ioc_library ioc = { .flags = flags };

	memcpy(ioc.record, view->record, math_record_size(view->call));
	answer->status = ask(client, &ioc);
	answer->value = ioc.value;
	/* That there is no algorithm stays true. Why a call failed may not be in its shape. */
	if (!answer->status ||
	    ((flags & GPUPLEX_LIBRARY_QUERY) && ioc.status == CUBLAS_STATUS_NOT_SUPPORTED))
		remember(answer);
}

cublasStatus_t math_prepare(const struct math_view *view, uint32_t flags, int64_t *value)
{
	struct answer answer = { .status = CUBLAS_STATUS_EXECUTION_FAILED };
	union math_buffer shape;
	struct gpuplex *client;
	uint64_t context;

	if (likely(!current_client(&client, &context))) {
		answer.key = (math_shape(view, false, &shape) ^ (context << 1 | flags)) ?: 1;
		if (unlikely(!recall(&answer)))
			ask_about(client, view, flags, &answer);
	}
	*value = answer.value;
	return answer.status;
}

static int queue_record(struct gpuplex_stream *stream, const void *record, size_t size)
{
	return gpuplex_submit(stream, record);
}

cublasStatus_t math_queue(const struct math_record *record, cudaStream_t stream)
{
	return math_status_of(
		gpuplex_cu_submit(stream, queue_record, record, record->head.cmd.size));
}
