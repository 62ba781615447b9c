// SPDX-License-Identifier: MIT
/* PTX text: the parser, the printer, and the simulator behind them. */
#include "ptx/ptx.h"

#include <unistd.h>

#include "backend/backend.h"
#include "fuzz/fuzz.h"
#include "judge/recording.h"
#include "support/sim.h"
#include "util/embed.h"

#define MAX_SEED (6 * KIB)
#define SEEDS_PER_MODULE 12
#define MEMORY_SIZE (64 * KIB)
#define THREADS 40 /* a whole warp, and a part of one */
#define RUN_TIME (20 * NSEC_PER_MSEC)

EMBED(grammar, "tests/ptx/data/grammar.ptx");
EMBED(globals, "tests/kernels/globals.ptx");
EMBED(groups, "tests/kernels/groups.ptx");
EMBED(nested, "tests/kernels/nested.ptx");
EMBED(prints, "tests/library/prints.ptx");
EMBED(control, "tests/judge/recordings/control.zst");
EMBED(matrix, "tests/judge/recordings/matrix.zst");
EMBED(accesses, "tests/judge/recordings/memory.zst");
EMBED(warp, "tests/judge/recordings/warp.zst");

static const char *next_kernel(const char *text)
{
	return strstr(text + 1, "\n.entry") ?: text + strlen(text);
}

/* A recorded module has many kernels, and a small input is mutated to better effect. */
static void seed_kernels(const char *text, fuzz_sink *sink)
{
	const char *kernel = next_kernel(text);
	size_t head = kernel - text;
	char seed[MAX_SEED];

	for (int i = 0; *kernel && i < SEEDS_PER_MODULE; i++, kernel = next_kernel(kernel)) {
		size_t size = next_kernel(kernel) - kernel;
		struct ptx_module *module;
		struct detail why;

		if (head + size > sizeof(seed))
			continue;
		memcpy(mempcpy(seed, text, head), kernel, size);
		/* It may need what stands between two others. */
		if (ptx_parse(seed, head + size, &module, &why))
			continue;
		ptx_free(module);
		sink(seed, head + size);
	}
}

static void seed_recording(const void *packed, size_t size, fuzz_sink *sink)
{
	struct recording recording;
	struct record record = { 0 };

	recording_open(&recording, packed, size);
	while (recording_next(&recording, &record)) {
		char *text = strndup((const char *)record.data, record.size);

		if (text && strstr(text, ".version"))
			seed_kernels(text, sink);
		free(text);
	}
	free(recording.bytes);
}

void fuzz_ptx_seeds(fuzz_sink *sink)
{
	sink(grammar, EMBED_SIZE(grammar));
	sink(globals, EMBED_SIZE(globals));
	sink(groups, EMBED_SIZE(groups));
	sink(nested, EMBED_SIZE(nested));
	sink(prints, EMBED_SIZE(prints));
	seed_recording(control, EMBED_SIZE(control), sink);
	seed_recording(matrix, EMBED_SIZE(matrix), sink);
	seed_recording(accesses, EMBED_SIZE(accesses), sink);
	seed_recording(warp, EMBED_SIZE(warp), sink);
}

/* Frees @module. */
static char *print(struct ptx_module *module)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	ck_assert_ptr_nonnull(out);
	ptx_print(module, out);
	ck_assert_int_eq(fclose(out), 0);
	ptx_free(module);
	return text;
}

/* Each parameter of a pointer's size points to @memory. The kernel may fault, or never end. */
static void launch(struct sim_client *client, const struct backend_kernel *kernel, void *memory)
{
	static char args[GPUPLEX_MAX_ARGS];
	struct gpuplex_cmd_launch cmd = { .grid = { 2, 1, 1 },
					  .block = { THREADS, 1, 1 },
					  .shared = 256 };
	struct backend_launch launch = { client->space, kernel, &cmd, args, ++client->fence };
	struct backend_store done = { &client->reached, ++client->fence };
	uint64_t deadline = now_ns() + RUN_TIME;

	memset(args, 3, kernel->info.args_size);
	for (uint32_t i = 0; i < kernel->info.params; i++)
		if (kernel->params[i].size == sizeof(memory))
			memcpy(args + kernel->params[i].offset, &memory, sizeof(memory));
	if (sim_backend.launch(client->queue, &launch, &client->why))
		return;
	ck_assert(!sim_backend.signal(client->queue, &done, 1, &client->why));
	while (__atomic_load_n(done.word, __ATOMIC_ACQUIRE) != done.value &&
	       !sim_backend.queue_status(client->queue, &client->why) && now_ns() < deadline)
		usleep(50);
	sim_backend.queue_cancel(client->queue);
	if (sim_test_wait(client))
		sim_backend.queue_recover(client->queue);
}

static void simulate(const void *data, size_t size)
{
	static struct sim_client *client;
	static void *memory;
	struct backend_program *program;
	struct backend_module *module;
	char *log = NULL;
	int err;

	if (!client) {
		client = sim_test_open(&(struct sim_config){ .memory = 64 * MIB, .threads = 1 });
		memory = sim_test_alloc(client, MEMORY_SIZE);
	}
	err = sim_backend.compile(client->be, data, size, &program, &log, &client->why);
	free(log);
	if (err) {
		fuzz_refusal(err, &client->why);
		return;
	}
	err = sim_backend.load(program, client->space, &module, &client->why);
	if (err) {
		fuzz_refusal(err, &client->why);
	} else {
		if (module->kernel_count)
			launch(client, module->kernels, memset(memory, 0, MEMORY_SIZE));
		sim_backend.unload(module);
	}
	sim_backend.program_free(program);
}

/* What is printed must parse, and must say the same. */
static bool run(const void *data, size_t size)
{
	struct ptx_module *module;
	char *first, *second;
	struct detail why;
	int err = ptx_parse(data, size, &module, &why);

	if (err) {
		fuzz_refusal(err, &why);
		return false;
	}
	ptx_module_traits(module);
	first = print(module);
	err = ptx_parse(first, strlen(first), &module, &why);
	ck_assert_msg(!err, "%s, in\n%.3000s", why.abi.message, first);
	second = print(module);
	ck_assert(!strcmp(first, second));
	free(first);
	free(second);
	simulate(data, size);
	return true;
}

const struct fuzz_target fuzz_ptx = { "ptx", fuzz_ptx_seeds, 137, run };
