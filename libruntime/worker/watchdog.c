// SPDX-License-Identifier: MIT
/* What becomes of a stream whose lane has gone silent: a fault, or a kernel that does not end. */
#include <inttypes.h>
#include <stdlib.h>

#include "nvidia/errors.h"
#include "worker/stream.h"

/* The guard cannot end a kernel whose threads wait for each other in the hardware. */
#define STOP_PATIENCE (2 * NSEC_PER_SEC)

/* The simulator runs blocks one after another, and each must come round to seeing the flag. */
#define SIM_STOP_PATIENCE (30 * NSEC_PER_SEC)

bool stream_check_fault(struct stream *stream)
{
	struct lane *lane = stream->lane;
	struct detail why;

	if (!worker.ops->queue_status(lane->queue, &why))
		return false;
	if (worker.be->shared_fate)
		context_fail(&why);
	worker.ops->queue_recover(lane->queue);

	pthread_mutex_lock(&stream->guest->lock);
	stream_collect(stream);
	why.abi.stream = stream_handle(stream);
	why.abi.fence = why.abi.fence ?: stream->fence + 1;
	guest_fail(stream->guest, &why);
	while (lane->count)
		free(lane_pop(lane).trace);
	free(stream->batch.trace);
	stream->batch.trace = NULL;
	stream->issued = false;
	pthread_mutex_unlock(&stream->guest->lock);
	return true;
}

static _Noreturn void give_up(struct stream *stream, const struct detail *why)
{
	pthread_mutex_unlock(&stream->guest->lock);
	context_fail(why);
}

void stream_check_time(struct stream *stream, uint64_t now)
{
	uint64_t limit = relaxed_get(&stream->turn.slot->orders.watchdog);
	bool stopped = worker_guarded() && stream->stopped_at;
	struct lane *lane = stream->lane;
	uint64_t since;
	struct detail why;

	if ((!limit && !stopped) || !lane->count || !lane->batches[lane->first].threads)
		return;
	/* Time spent waiting for another's kernel to leave the GPU is not this one's. */
	if (lane_overshadowed(lane))
		stream->shadowed_at = now;
	since = max_u64(lane->busy_since, stream->shadowed_at);

	if (stopped) {
		limit = worker.setup.simulate ? SIM_STOP_PATIENCE : STOP_PATIENCE;
		if (now < max_u64(since, stream->stopped_at) + limit)
			return;
		detail_format(&why, ETIMEDOUT,
			      "a guarded kernel went on after it was told to stop");
	} else {
		if (now < since + limit)
			return;
		detail_format(&why, ETIMEDOUT,
			      "the watchdog stopped a kernel that ran for more than %" PRIu64 " ms",
			      limit / NSEC_PER_MSEC);
	}
	why.abi.curesult = CUDA_ERROR_LAUNCH_TIMEOUT;
	if (stopped || (worker.be->shared_fate && !worker_guarded()))
		give_up(stream, &why);
	why.abi.stream = stream_handle(stream);
	why.abi.fence = stream->fence + 1;
	guest_fail(stream->guest, &why);
}
