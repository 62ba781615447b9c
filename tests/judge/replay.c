// SPDX-License-Identifier: MIT
/* Runs the recorded kernels on the simulator, and holds it to the GPU's answers. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "judge/families.h"
#include "judge/recording.h"
#include "support/sim.h"
#include "support/test.h"

/**
 * struct replay - a recording being played
 * @client: runs its kernels
 * @module: the one that its cases now refer to
 * @input: device memory that they read
 * @output: device memory that they write
 * @output_size: bytes in that
 */
struct replay {
	struct sim_client *client;
	struct backend_module *module;
	uint8_t *input;
	uint8_t *output;
	size_t output_size;
};

static bool run_case(struct replay *r, const struct record *record)
{
	struct sim_launch launch = { .kernel = record_text(record, "kernel"),
				     .grid = { record_number(record, "blocks") },
				     .block = { record_number(record, "threads") } };
	size_t size = record_number(record, "output_size");

	if (!r->output || size > r->output_size) {
		r->output = sim_test_alloc(r->client, size);
		r->output_size = size;
	}
	memset(r->output, 0, size);
	if (!sim_test_run(r->client, r->module, &launch,
			  SIM_ARGS(ptr_to_u64(r->input), ptr_to_u64(r->output))))
		return record_judge(record, r->input, r->output);
	fprintf(stderr, "%s\n  %s\n", record_text(record, "name"), r->client->why.abi.message);
	sim_backend.queue_recover(r->client->queue);
	return false;
}

static void load_module(struct replay *r, const struct record *record)
{
	ck_assert(record->size && record->data[record->size - 1] == '\n');
	record->data[record->size - 1] = '\0';
	r->module = sim_test_load(r->client, (const char *)record->data);
}

/* Plays all of a recording, so that one run shows every form that is wrong. */
static void replay(const struct sim_config *config, const void *packed, size_t size)
{
	struct replay r = { .client = sim_test_open(config) };
	struct record record = { 0 };
	struct recording recording;
	unsigned int cases = 0, wrong = 0;

	recording_open(&recording, packed, size);
	ck_assert(recording_next(&recording, &record) && json_object_get(record.head, "input"));
	r.input = sim_test_alloc(r.client, record.size);
	ck_assert_int_eq(sim_backend.transfer(r.client->space, ptr_to_u64(r.input), record.data,
					      record.size, true, &r.client->why),
			 0);
	while (recording_next(&recording, &record)) {
		if (json_object_get(record.head, "module")) {
			load_module(&r, &record);
		} else {
			cases++;
			wrong += !run_case(&r, &record);
		}
	}
	free(recording.bytes);
	ck_assert_msg(cases && !wrong, "%u of %u kernels differ from the GPU", wrong, cases);
}

/* GPUPLEX_RECORDINGS may name a folder of recordings to play instead of the built-in ones. */
static void replay_family(const struct sim_config *config, const char *name)
{
	const struct family *family = family_named(name);
	const char *folder = getenv("GPUPLEX_RECORDINGS");
	char path[PATH_MAX];
	struct stat status;
	void *mapped;
	int fd;

	if (!folder) {
		replay(config, family->packed, family->end - family->packed);
		return;
	}
	snprintf(path, sizeof(path), "%s/%s.zst", folder, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		test_skip("%s: %s", path, strerror(errno));
	mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	ck_assert_ptr_ne(mapped, MAP_FAILED);
	close(fd);
	replay(config, mapped, status.st_size);
}

#define REPLAY(test, name, config)           \
	TEST(test)                           \
	{                                    \
		replay_family(config, name); \
	}

/* The kernels are free of races and read nothing unwritten, so strict mode must not object. */
static const struct sim_config strict = { .strict = true, .seed = 1 };

/* clang-format off */
REPLAY(integer_forms_match_the_gpu, "integer", NULL)
REPLAY(comparison_forms_match_the_gpu, "comparison", NULL)
REPLAY(float_forms_match_the_gpu, "float", NULL)
REPLAY(conversion_forms_match_the_gpu, "conversion", NULL)
REPLAY(video_forms_match_the_gpu, "video", NULL)
REPLAY(memory_forms_match_the_gpu, "memory", NULL)
REPLAY(warp_forms_match_the_gpu, "warp", NULL)
REPLAY(control_forms_match_the_gpu, "control", NULL)
REPLAY(matrix_forms_match_the_gpu, "matrix", NULL)
REPLAY(random_programs_match_the_gpu, "programs", NULL)
REPLAY(warp_forms_pass_strict_mode, "warp", &strict)
REPLAY(random_programs_pass_strict_mode, "programs", &strict)
/* clang-format on */

/* The same handlers, as a host without AVX2 runs them. */
TEST(portable_code_matches_the_gpu)
{
	ck_assert_int_eq(setenv("GPUPLEX_SIM_ISA", "base", 1), 0);
	replay_family(NULL, "integer");
	replay_family(NULL, "comparison");
	replay_family(NULL, "float");
	replay_family(NULL, "conversion");
}
