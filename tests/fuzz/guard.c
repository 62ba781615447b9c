// SPDX-License-Identifier: MIT
/*
 * PTX for the guard. What it accepts is launched in a context that a fault would end, as on a
 * GPU, so the simulator's own checks judge whether anything got past the guard's.
 */
#include "ptx/guard/guard.h"

#include "fuzz/fuzz.h"
#include "fuzz/served.h"
#include "util/embed.h"

EMBED(services_ptx, "libruntime/backend/guard/services.ptx");

#define MEMORY_SIZE (64 * KIB)
#define STACK 2048
#define THREADS 64
#define SHARED_SIZE 256
/* A kernel that has not ended by then is stopped by its client's close. */
#define RUN_TIME (20 * NSEC_PER_MSEC)

static bool is_guardable(const char *text)
{
	static const struct guard_options options = { .services = services_ptx, .stack = STACK };
	struct ptx_module *module;
	struct guarded *guarded;
	struct detail why;
	int err = guard_ptx(text, &options, &guarded, &why);

	if (err) {
		fuzz_refusal(err, &why);
		return false;
	}
	/* The driver would refuse this, so it is no danger; but nor is it worth a launch. */
	err = ptx_parse(guarded->text, guarded->size, &module, &why);
	if (!err)
		ptx_free(module);
	guarded_free(guarded);
	return !err;
}

/* Each parameter of a pointer's size points to @memory, and each other byte is 3. */
static bool launch(struct raw *raw, const struct gpuplex_ioc_kernel *kernel, uint64_t memory)
{
	struct gpuplex_ioc_params layout = { .kernel = kernel->handle };
	static uint8_t args[GPUPLEX_MAX_ARGS];
	static struct batch batch;
	uint64_t fence;

	assert_ok(raw_ioctl(raw, GPUPLEX_IOC_PARAMS, &layout));
	ck_assert_uint_le(kernel->info.args_size, sizeof(args));
	memset(args, 3, kernel->info.args_size);
	for (uint32_t i = 0; i < layout.count; i++)
		if (layout.params[i].size == sizeof(memory))
			memcpy(args + layout.params[i].offset, &memory, sizeof(memory));
	batch_launch(&batch, kernel->handle, 2, THREADS, args, kernel->info.args_size)->shared =
		SHARED_SIZE;
	if (raw_submit(raw, raw->stream, &batch, 0, &fence))
		return false;
	IOCTL(raw, STREAM_WAIT, stream_wait, .stream = raw->stream, .fence = fence,
	      .deadline = now_ns() + RUN_TIME);
	return true;
}

static bool load_and_launch(const char *text)
{
	struct gpuplex_ioc_kernel kernel = { .flags = GPUPLEX_KERNEL_BY_INDEX };
	struct raw raw;
	bool launched;

	served_configure("[sim]\nmimic_driver = yes\nthreads = 2\n[user *]\nguard = yes\n");
	raw_connect(&raw, served_daemon());
	ck_assert(raw.attach.context_flags & GPUPLEX_CONTEXT_GUARDED);
	launched = !raw_try_load(&raw, (struct image){ text, strlen(text) }, &kernel.module) &&
		   !raw_ioctl(&raw, GPUPLEX_IOC_KERNEL, &kernel) &&
		   launch(&raw, &kernel, raw_alloc(&raw, MEMORY_SIZE));
	raw_close(&raw);
	served_check(false);
	served_bystander();
	return launched;
}

static bool run(const void *data, size_t size)
{
	char *text = strndup(data, size);
	bool accepted;

	if (!text)
		abort();
	accepted = is_guardable(text) && load_and_launch(text);
	free(text);
	return accepted;
}

static fuzz_sink *seed_sink;

static void seed_if_guardable(const void *data, size_t size)
{
	char *text = strndup(data, size);

	if (text && is_guardable(text))
		seed_sink(data, size);
	free(text);
}

static void seed(fuzz_sink *sink)
{
	seed_sink = sink;
	fuzz_ptx_seeds(seed_if_guardable);
}

const struct fuzz_target fuzz_guard = { "guard", seed, 134, run };
