// SPDX-License-Identifier: MIT
/*
 * Streams held to some of the SMs. The driver calls such a part of a context a green context.
 *
 * It also launches one graph at a time in each context, and a green one counts apart. So a bank
 * is a green context that has all the SMs. It lends only its streams: the graphs that go there
 * are the main context's, and their kernels run in that.
 */
#include <stdlib.h>

#include "backend/cuda/internal.h"
#include "util/os.h"

#define MAX_GROUPS 63

/* The least that every GPU can split off, and that still runs a cluster of the usual size. */
#define GROUP_SMS 8

/**
 * struct green - a set of groups
 * @link: among all
 * @groups: which
 * @bank: of its queues
 * @context: the driver's
 * @streams: how many it has
 */
struct green {
	struct list link;
	uint64_t groups;
	unsigned int bank;
	CUgreenCtx context;
	unsigned int streams;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list greens = LIST_INITIALIZER(greens);

/* The groups, and then the SMs that are left over. */
static CUdevResource parts[MAX_GROUPS + 1];
static CUdevResource all;

/* One release younger than the other calls that we need. */
static CUresult (*stream_create)(CUstream *stream, CUgreenCtx context, unsigned int flags,
				 int priority);

void greens_start(struct cuda *cuda)
{
	CUdevResource rest = { 0 };
	unsigned int count = MAX_GROUPS;

	*(void **)&stream_create = cuda_driver_symbol("cuGreenCtxStreamCreate");
	if (!stream_create ||
	    cu.cuDeviceGetDevResource(cuda->device, &all, CU_DEV_RESOURCE_TYPE_SM) ||
	    cu.cuDevSmResourceSplitByCount(parts, &count, &all, &rest, 0, GROUP_SMS))
		return;
	parts[count] = rest;
	cuda->be.groups = count;
	cuda->be.group_sms = parts[0].sm.smCount;
}

static int green_get(struct cuda *cuda, const struct backend_queue_kind *kind, struct green **out,
		     struct detail *why)
{
	CUdevResource chosen[ARRAY_SIZE(parts)];
	CUdevResourceDesc description = NULL;
	unsigned int count = 0;
	struct green *green;
	int err;

	list_for_each(struct green, known, &greens, link) {
		if (known->groups == kind->groups && known->bank == kind->bank) {
			known->streams++;
			*out = known;
			return 0;
		}
	}
	green = malloc(sizeof(*green));
	if (!green)
		return os_fail(why, ENOMEM, "cannot split the SMs");
	*green = (struct green){ .groups = kind->groups, .bank = kind->bank, .streams = 1 };
	for (unsigned int i = 0; !kind->bank && i <= cuda->be.groups; i++)
		if (kind->groups >> i & 1 && parts[i].sm.smCount)
			chosen[count++] = parts[i];
	if (kind->bank)
		chosen[count++] = all;
	err = CUDA_CALL(why, cuDevResourceGenerateDesc, &description, chosen, count)
		      ?: CUDA_CALL(why, cuGreenCtxCreate, &green->context, description,
				   cuda->device, CU_GREEN_CTX_DEFAULT_STREAM);
	if (err) {
		free(green);
		return err;
	}
	list_add(&greens, &green->link);
	*out = green;
	return 0;
}

void green_put(struct green *green)
{
	pthread_mutex_lock(&lock);
	if (!--green->streams) {
		cu.cuGreenCtxDestroy(green->context);
		list_del(&green->link);
		free(green);
	}
	pthread_mutex_unlock(&lock);
}

int green_stream_create(struct backend_queue *queue, const struct backend_queue_kind *kind,
			struct detail *why)
{
	int err;

	pthread_mutex_lock(&lock);
	err = green_get(queue->cuda, kind, &queue->green, why);
	pthread_mutex_unlock(&lock);
	if (err)
		return err;
	err = cuda_check(why,
			 (int)stream_create(&queue->stream, queue->green->context,
					    CU_STREAM_NON_BLOCKING, cuda_priority(kind->priority)),
			 "cuGreenCtxStreamCreate");
	if (err) {
		green_put(queue->green);
		queue->green = NULL;
	}
	return err;
}
