// SPDX-License-Identifier: MIT
#include "math/trial.h"

#include "backend/cuda/capture.h"
#include "math/engine.h"
#include "worker/lane.h"
#include "worker/worker.h"

/* A false hit costs one stall at most, so a bit for each fact will do. */
#define FACT_BITS (1U << 22)

static _Atomic uint64_t facts[FACT_BITS / 64];

/* The most kernels that a trial has shown, by bit_of(LIKE_RAN). Too many only slow a call down. */
static _Atomic uint8_t lengths[1U << 16];

static int start(struct detail *why)
{
	int err = nvidia_load(worker.setup.library_path, why);

	if (err)
		return err;
	pause_begin();
	err = engines_create(worker.setup.submit_threads, why);
	pause_end();
	return err;
}

int trials_start(struct detail *why)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool started;
	int err;

	pthread_mutex_lock(&lock);
	err = started ? 0 : start(why);
	started = !err;
	pthread_mutex_unlock(&lock);
	return err;
}

/* What a bit can stand for. */
enum fact {
	LIKE_RAN,
	LIKE_WAS_QUERIED,
	LIKE_IS_UNSUPPORTED,
	SAME_FAILED,
};

static uint32_t bit_of(const struct math_view *view, enum fact fact)
{
	union math_buffer shape;

	return (math_shape(view, fact != SAME_FAILED, &shape) + fact) % FACT_BITS;
}

static bool is_set(uint32_t bit)
{
	return facts[bit / 64] >> bit % 64 & 1;
}

static bool is_known(const struct math_view *view, enum fact fact)
{
	return is_set(bit_of(view, fact));
}

static void note(const struct math_view *view, enum fact fact)
{
	uint32_t bit = bit_of(view, fact);

	facts[bit / 64] |= UINT64_C(1) << bit % 64;
}

unsigned int trial_kernels(const struct math_view *view)
{
	uint32_t bit = bit_of(view, LIKE_RAN);

	/* Whoever sees a bit also sees the engines, which were made before it was set. */
	return is_set(bit) ? max_u64(lengths[bit % ARRAY_SIZE(lengths)], 1) : 0;
}

static int rehearse(struct engine *engine, const struct math_view *view, bool load,
		    struct gpuplex_ioc_library *ioc, struct detail *why)
{
	_Atomic uint8_t *length = &lengths[bit_of(view, LIKE_RAN) % ARRAY_SIZE(lengths)];
	int info = 0, err = capture_begin(engine->queue, why);
	size_t nodes;

	if (err)
		return err;
	ioc->status = engine_run(engine, view, engine->queue, &info);
	ioc->value = info;
	err = capture_discard(engine->queue, load && !ioc->status, &nodes, why);
	/* The engine's lock keeps other writers out. */
	*length = clamp_u64(nodes, *length, UINT8_MAX);
	return ioc->status ? 0 : err;
}

int trial_run(const struct math_view *view, struct gpuplex_ioc_library *ioc, struct detail *why)
{
	bool query = ioc->flags & GPUPLEX_LIBRARY_QUERY;
	enum fact passed = query ? LIKE_WAS_QUERIED : LIKE_RAN;
	/*
	 * Neither sizes that grow step by step, as a sequence's do, nor a call that a program keeps
	 * trying in vain may cost everybody a pause each time.
	 */
	bool first = !is_known(view, passed) && !is_known(view, LIKE_IS_UNSUPPORTED) &&
		     !is_known(view, SAME_FAILED);
	uint64_t workspace = 0;
	struct engine *engine;
	int err = 0;

	if (first)
		pause_begin();
	engine = engine_take_for_trial();
	if (query) {
		ioc->status = plan_query(engine, view, &workspace);
		ioc->value = (int64_t)workspace;
	} else {
		err = rehearse(engine, view, first, ioc, why);
	}
	engine_put(engine);
	if (first)
		pause_end();
	if (ioc->status == CUBLAS_STATUS_NOT_SUPPORTED)
		note(view, LIKE_IS_UNSUPPORTED);
	else
		note(view, err || ioc->status ? SAME_FAILED : passed);
	return err;
}
