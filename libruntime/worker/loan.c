// SPDX-License-Identifier: MIT
#include "worker/loan.h"

#include "worker/rack.h"
#include "worker/stream.h"

/* So that one client's long kernels cannot keep all the others off the GPU. */
#define GUEST_MAX_LANES 64

/* With fewer lanes out, a submitter has time for a second call, and that way is the prompter. */
#define LANES_TO_FUSE 3

/* Whatever follows on an express lane waits for it to drain, so it is for those who wait anyway. */
#define LONE_BATCHES_TO_PREFER_EXPRESS 2

/* A kernel that writes the fence would wait for a place on a GPU that is full. */
static bool leaves_room(uint64_t threads)
{
	return !turns_wide() && turn_width(threads) < WIDTH_WIDE;
}

bool worth_fusing(uint64_t threads)
{
	return worker.setup.batching && lanes_lent() >= LANES_TO_FUSE && leaves_room(threads);
}

/* Its size was chosen for the whole GPU, or a library has chosen it. */
static bool needs_all_sms(const struct command *command)
{
	return command->kernel ? command->record->launch.flags & GPUPLEX_LAUNCH_COOPERATIVE
			       : command->runs_kernels;
}

static bool fits_express(const struct command *command)
{
	const struct ring *ring = &command->stream->ring;

	return worker.be->channels && worker.setup.batching && command->kernel &&
	       command_joins_runs(command) &&
	       ring->head + command->record->cmd.size == ring->tail &&
	       command->record->launch.args_size <= BACKEND_MAX_RUN_ARGS;
}

static unsigned int guest_max_channels(void)
{
	return 2 * worker.be->channels / 3;
}

/* The other lanes are better kept for work that cannot do without: the last always. */
static bool prefers_express(const struct command *command)
{
	const struct stream *stream = command->stream;

	if (stream->lone_batches >= LONE_BATCHES_TO_PREFER_EXPRESS &&
	    worth_fusing(command->threads))
		return true;
	if (!stream->lane && relaxed_get(&stream->guest->channels) + 1 >= guest_max_channels())
		return true;
	return lanes_lent() > worker.be->channels / 3 && leaves_room(command->threads);
}

static bool should_change_lanes(const struct command *command, const struct loan_terms *terms)
{
	const struct stream *stream = command->stream;

	if (stream->lane->kind.bank)
		return !fits_express(command);
	return terms->waited && !stream->batch.load && kind_is_plain(&terms->kind) &&
	       fits_express(command) && prefers_express(command);
}

static bool guest_has_room(const struct guest *guest, bool express)
{
	return relaxed_get(&guest->lanes) < GUEST_MAX_LANES &&
	       (!worker.be->channels || express ||
		relaxed_get(&guest->channels) < guest_max_channels());
}

static enum feed_stop borrow(struct stream *stream, const struct backend_queue_kind *kind,
			     uint64_t now)
{
	struct guest *guest = stream->guest;
	bool all_out = true;

	if (guest_has_room(guest, kind->bank))
		stream->lane = lane_take(kind, &stream->borrower, now, &all_out);
	if (!stream->lane)
		return all_out ? FEED_NO_LANE : FEED_HELD;
	relaxed_add(&guest->lanes, 1);
	relaxed_add(&guest->channels, !kind->bank);
	__atomic_store_n(stream->lane->word, stream->fence, __ATOMIC_RELAXED);
	stream->watch.word = stream->fence;
	return FEED_MORE;
}

enum feed_stop loan_begin(const struct command *command, const struct loan_terms *terms)
{
	struct backend_queue_kind kind = terms->kind;
	struct stream *stream = command->stream;
	enum feed_stop stop = FEED_NO_LANE;
	bool held, express;

	if (unlikely(needs_all_sms(command)))
		kind.groups = ALL_GROUPS;
	if (stream->lane && should_change_lanes(command, terms)) {
		if (stream->lane->count)
			return FEED_HELD;
		loan_end(stream, terms->now);
	}
	if (likely(stream->lane))
		return kind.groups == ALL_GROUPS && stream->lane->kind.groups != ALL_GROUPS
			       ? FEED_HELD
			       : FEED_MORE;

	held = turn_held(&stream->turn);
	turn_want(&stream->turn, held ? turn_width(command->threads) : 0);
	if (held || stream->paused)
		return FEED_HELD;
	if (kind_is_plain(&kind) && !terms->may_start)
		return FEED_DEFERRED;
	express = kind_is_plain(&kind) && fits_express(command);
	if (!express || !prefers_express(command))
		stop = borrow(stream, &kind, terms->now);
	if (express && stop == FEED_NO_LANE) {
		kind.bank = terms->bank;
		stop = borrow(stream, &kind, terms->now);
	}
	if (stop != FEED_NO_LANE) {
		rack_leave_line(&stream->borrower);
		return stop;
	}
	/* Only a line where the guest's other streams belong makes them give way. */
	if (!kind.bank && !guest_has_room(stream->guest, false))
		kind = terms->kind;
	rack_join_line(&kind, &stream->borrower, terms->now);
	return stop;
}

bool loan_is_over(const struct stream *stream, const struct loan_terms *terms)
{
	const struct lane *lane = stream->lane;

	return (terms->waited ? !terms->may_start || rack_has_line(lane) : lane->kind.bank) ||
	       turn_held(&stream->turn) || stream->paused || lane_recalled(lane, terms->now) ||
	       !rack_suits(lane, &terms->kind);
}

void loan_end(struct stream *stream, uint64_t now)
{
	relaxed_add(&stream->guest->lanes, -1);
	relaxed_add(&stream->guest->channels, -!stream->lane->kind.bank);
	turn_charge(&stream->turn, 0, now);
	lane_return(stream->lane, &stream->borrower, now);
	stream->lane = NULL;
}

bool loan_is_near(const struct stream *stream, bool hopeful)
{
	const struct rack *rack = stream->borrower.line;

	return (hopeful || rack_has_offer(rack)) &&
	       guest_has_room(stream->guest, rack_is_express(rack));
}
