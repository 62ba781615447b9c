// SPDX-License-Identifier: MIT
/* The accounts: totals, and the load of the last second. */
#include "sched/internal.h"

#define BUCKET_TIME (NSEC_PER_SEC / (LOAD_BUCKETS - 1))
#define FRESH_TIME (10 * NSEC_PER_MSEC)

static void load_advance(struct load *load, uint64_t now)
{
	uint64_t bucket = now / BUCKET_TIME;

	load->bucket = max_u64(load->bucket, less_or_zero(bucket, LOAD_BUCKETS));
	while (load->bucket < bucket)
		load->time[++load->bucket % LOAD_BUCKETS] = 0;
}

/* The time was used since @start, so the buckets since then share it. */
static void load_add(struct load *load, uint64_t time, uint64_t start, uint64_t now)
{
	load_advance(load, now);
	if (!load->since)
		load->since = start;
	for (uint64_t i = 0, end = now; i < LOAD_BUCKETS && time; i++) {
		uint64_t begin = max_u64((load->bucket - i) * BUCKET_TIME, start);
		uint64_t part = time;

		if (begin > start)
			part = (uint64_t)((double)time * (double)(end - begin) /
					  (double)(end - start));
		load->time[(load->bucket - i) % LOAD_BUCKETS] += part;
		time -= part;
		end = begin;
	}
}

static uint32_t load_read(struct load *load, uint64_t now)
{
	uint64_t span = clamp_u64(now - load->since, BUCKET_TIME, NSEC_PER_SEC + now % BUCKET_TIME);
	uint64_t sum = 0;

	load_advance(load, now);
	for (int i = 0; i < LOAD_BUCKETS; i++)
		sum += load->time[i];
	return (uint32_t)(sum * GPUPLEX_FULL_LOAD / span);
}

static void enter(struct tenant *tenant, const struct time_stats *news, uint64_t start,
		  uint64_t now)
{
	tenant->totals.gpu_time += news->gpu_time;
	tenant->totals.launches += news->launches;
	tenant->totals.copies += news->copies;
	tenant->totals.copied += news->copied;
	if (news->gpu_time)
		load_add(&tenant->load, news->gpu_time, start, now);
}

/* A worker runs its clients' code, so it may lie: but no counter goes back. */
static uint64_t take_growth(uint64_t shown, uint64_t *seen)
{
	uint64_t more = less_or_zero(shown, *seen);

	*seen += more;
	return more;
}

uint64_t seat_unsampled_time(const struct seat *seat, uint64_t now)
{
	/* What a late worker reports all at once is taken in over the next samples. */
	return min_u64(less_or_zero(relaxed_get(&seat->slot->report.gpu_time), seat->seen.gpu_time),
		       now - seat->venue->arbiter->sampled_at + NSEC_PER_SEC / 10);
}

void seat_settle(struct seat *seat, uint64_t shown, uint64_t time, uint64_t now)
{
	const struct board_report *report = &seat->slot->report;
	struct arbiter *arbiter = seat->venue->arbiter;
	const struct time_stats news = {
		.gpu_time = time,
		.launches = take_growth(relaxed_get(&report->launches), &seat->seen.launches),
		.copies = take_growth(relaxed_get(&report->copies), &seat->seen.copies),
		.copied = take_growth(relaxed_get(&report->copied), &seat->seen.copied),
	};

	seat->seen.gpu_time += shown;
	fair_charge(&seat->stake->entity, time);
	for (struct tenant *tenant = seat->stake->tenant; tenant; tenant = tenant->parent)
		enter(tenant, &news, arbiter->sampled_at, now);
	enter(&seat->venue->account, &news, arbiter->sampled_at, now);
	enter(&arbiter->account, &news, arbiter->sampled_at, now);
}

void tenant_stats(struct tenant *tenant, struct time_stats *stats)
{
	struct seat *seat = tenant->seat;
	uint64_t now = now_ns();

	/* One sample serves a whole listing. */
	if (seat && now > seat->venue->arbiter->sampled_at + FRESH_TIME)
		arbiter_sample(seat->venue->arbiter, now);
	if (seat)
		seat_settle(seat, 0, 0, now);
	*stats = tenant->totals;
	stats->queued = seat ? relaxed_get(&seat->slot->report.queued) : 0;
	stats->load = load_read(&tenant->load, now);
}

void venue_stats(struct venue *venue, struct time_stats *stats)
{
	tenant_stats(&venue->account, stats);
}

void arbiter_stats(struct arbiter *arbiter, struct time_stats *stats)
{
	tenant_stats(&arbiter->account, stats);
}
