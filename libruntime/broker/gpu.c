// SPDX-License-Identifier: MIT
/* A GPU: how full it is, and how starting workers on it is going. */
#include <string.h>

#include "broker/internal.h"
#include "util/log.h"

#define FIRST_BACK_OFF (100 * NSEC_PER_MSEC)
#define MAX_BACK_OFF (30 * NSEC_PER_SEC)

/* What a context is taken to cost until NVML has measured one. */
#define USUAL_OVERHEAD (512 * MIB)

void gpu_start_failed(struct gpu *gpu, struct detail *why)
{
	if (why->abi.error != ENOMEM && why->abi.error != EBUSY)
		why->abi.error = ENODEV;
	detail_prefix(why, "a worker on GPU %u failed to start", gpu->info.index);
	if (!gpu->failures || strcmp(why->abi.message, gpu->failure.abi.message))
		log_line("%s", why->abi.message);
	if (why->abi.error == ENOMEM)
		monitor_explain(gpu, why);
	gpu->failure = *why;
	timer_start(&gpu->retry,
		    min_u64(FIRST_BACK_OFF << min_u64(gpu->failures, 16), MAX_BACK_OFF));
	gpu->failures++;
}

void gpu_started(struct gpu *gpu)
{
	if (gpu->failures)
		log_line("workers start on GPU %u again", gpu->info.index);
	gpu->failures = 0;
	event_del(&gpu->retry);
}

static void on_retry(evutil_socket_t unused, short what, void *data)
{
	struct gpu *gpu = data;
	struct context *context;
	struct detail why;

	if (context_create(gpu, GPUPLEX_CONTEXT_PRIVATE, &context, &why) &&
	    !evtimer_pending(&gpu->retry, NULL))
		gpu_start_failed(gpu, &why);
}

bool gpu_init(struct gpu *gpu, struct broker *broker)
{
	gpu->broker = broker;
	evtimer_assign(&gpu->retry, broker->base, on_retry, gpu);
	gpu->arbiter = arbiter_create(broker->base);
	return gpu->arbiter;
}

void gpu_release(struct gpu *gpu)
{
	if (gpu->broker)
		event_del(&gpu->retry);
	arbiter_destroy(gpu->arbiter);
}

uint64_t gpu_free(const struct gpu *gpu)
{
	return less_or_zero(gpu->info.memory, gpu->used + gpu->overhead + gpu->direct);
}

uint64_t gpu_context_cost(const struct gpu *gpu)
{
	uint64_t configured = gpu->broker->config.context_overhead;

	if (configured != CONFIG_AUTO)
		return configured;
	return gpu->measured_cost ?: gpu->broker->simulate ? 0 : USUAL_OVERHEAD;
}

int check_gpu_choice(const struct broker *broker, bool named, uint32_t index, struct detail *why)
{
	if (!named && index)
		return detail_fail(why, EINVAL, "a GPU is named without the flag for that");
	if (index >= broker->gpu_count)
		return detail_fail(why, ENODEV, "there is no GPU %u: this daemon has %u", index,
				   broker->gpu_count);
	return 0;
}
