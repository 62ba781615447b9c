// SPDX-License-Identifier: MIT
/* The examples against wc and sort, gpuctl run and inspect, and the trace. */
#include <limits.h>
#include <stdio.h>

#include "library/rig.h"

#define GPUCTL "\"$BUILD/bin/gpuctl\" "
#define RUN GPUCTL "run kernels.ptx "

static const struct daemon *place;

static void put(const char *name, const void *data, size_t size)
{
	file_write(daemon_file(place, name), data, size);
}

static void place_use(const struct daemon *daemon)
{
	place = daemon;
	put("kernels.ptx", library_ptx().data, library_ptx().size);
}

/* Runs @command, which must exit with @status and say @part. */
static void assert_says(int status, const char *command, const char *part)
{
	char *output = shell(place, status, "%s", command);

	assert_contains(output, part);
	free(output);
}

static void assert_prints(const char *command, const char *text)
{
	char *output = shell(place, 0, "%s", command);

	ck_assert_str_eq(output, text);
	free(output);
}

/* Each leaves its input in the file "text". */
static const char *const texts[] = {
	": >text",
	"printf '\\n' >text",
	"printf ' b\\tb\\va\\fa\\rc\\n\\n b\\nb\\n\\nno newline' >text",
	"cp kernels.ptx text",
	"cat /etc/passwd /proc/cpuinfo >text",
};

static void assert_counts_as_wc(void)
{
	assert_prints("\"$BUILD/examples/wordcount\" text >ours; echo $(wc <text) | diff - ours",
		      "");
}

static void assert_sorts_as_sort(void)
{
	assert_prints("\"$BUILD/examples/bitonic_sort\" text >ours; sort text | cmp - ours", "");
}

TEST_LOOP(the_examples_match_wc_and_sort, node_is("socket") ? ARRAY_SIZE(texts) : 0)
{
	place_use(daemon_shared());
	assert_prints(texts[_i], "");
	assert_counts_as_wc();
	assert_sorts_as_sort();
}

TEST_ONCE(the_examples_take_any_bytes_and_pipes)
{
	char *noise = pattern_make(40000, 1);

	place_use(daemon_shared());
	put("text", noise, 40000);
	free(noise);
	assert_sorts_as_sort();
	assert_prints("printf '\\0 \\377\\1\\n\\200' | \"$BUILD/examples/wordcount\" /dev/stdin",
		      "1 3 6\n");
	assert_says(1, "\"$BUILD/examples/wordcount\" absent", "absent: No such file");
	assert_says(1, "\"$BUILD/examples/bitonic_sort\" .", "Is a directory");
}

/* The simulator is made small. On a GPU, a neighbour takes nearly all the memory instead. */
TEST_ONCE(wordcount_takes_a_file_larger_than_device_memory)
{
	bool simulated = backend_is("sim");
	uint64_t spare = simulated ? 4 * MIB : 64 * MIB, size = spare + spare / 4, address;
	struct rig neighbour;
	char command[256];

	if (!simulated && !getenv("GPUPLEX_TEST_LONG"))
		test_skip("it fills the GPU's memory, so it waits for GPUPLEX_TEST_LONG");
	place_use(simulated ? daemon_own_sim("[sim]\nmemory = 4M\n") : daemon_shared());
	rig_open(&neighbour, place);
	if (!simulated) {
		uint64_t kept = rig_alloc(&neighbour, spare);

		for (uint64_t step = GIB; step >= 2 * MIB; step /= 2)
			while (!gpuplex_alloc(neighbour.client, step, &address))
				;
		assert_done(gpuplex_free(neighbour.client, kept));
	}
	assert_fails(gpuplex_alloc(neighbour.client, size, &address), ENOMEM, "");
	snprintf(command, sizeof(command), "yes \"$(cat kernels.ptx)\" | head -c %llu >text",
		 (unsigned long long)size);
	assert_prints(command, "");
	assert_counts_as_wc();
	gpuplex_close(neighbour.client);
}

TEST_ONCE(gpuctl_runs_a_kernel_on_scalars)
{
	place_use(daemon_shared());
	assert_prints(RUN "same_int --range 1 --result int i32:-2147483648", "-2147483648\n");
	assert_prints(RUN "same_long --range 1 --result u64 u64:0xffffffffffffffff",
		      "18446744073709551615\n");
	assert_prints(RUN "same_float --range 1 --result float float:0.1", "0.1\n");
	assert_prints(RUN "same_bool --range 1 --result bool bool:true", "true\n");
	assert_prints(RUN "halve --range 1 --result double double:-1e300", "-5e+299\n");
	assert_prints(RUN "count_threads --range 7,5,3 --result int", "105\n");
	assert_prints(RUN "count_threads --range 1K --block 100 --pad --result int", "1100\n");

	assert_says(1, RUN "same_int --range 1 --result int long:1", "argument 1 (long)");
	assert_says(1, RUN "absent --range 1", "no kernel named absent");
	assert_says(2, RUN "same_int --range 1 i32:2147483648", "not an integer of that type");
	assert_says(2, RUN "same_int --range 1 u8:-1", "not an integer of that type");
	assert_says(2, RUN "same_int --range 1 float:1e39", "not a number of that type");
	assert_says(2, RUN "same_int --range 1 5", "not TYPE:VALUE");
	assert_says(2, RUN "same_int --range 1,0", "is not X");
	assert_says(2, RUN "same_int", "--range is needed");
}

TEST_ONCE(gpuctl_runs_a_kernel_on_files)
{
	place_use(daemon_shared());
	put("ones", "\1\1\1\1\2\2\2\2", 8);
	assert_prints("printf aaaabbbb >sums; chmod 640 sums; ln -sf sums link;" RUN
		      "add_into --range 2 in:ones inout:link; cat sums; stat -c ' %a' sums",
		      "bbbbdddd 640\n");
	assert_prints(RUN "add_into --range 1 in:sums out:a:b:4; cat a:b", "bbbb");
	assert_prints(RUN "add_into --range 2 in:sums out:/dev/stdout:8 | cat", "bbbbdddd");
	assert_prints(RUN "distance --range 1 --result long in:sums inout:link", "0\n");

	assert_says(1, RUN "add_into --range 2 --shared 1G in:ones inout:sums", "E2BIG");
	assert_says(1, RUN "add_into --range 2 in:absent inout:sums", "absent: No such file");
	assert_says(1, RUN "add_into --range 2 out:absent/x:8 inout:sums", "cannot write absent/x");
	assert_says(2, RUN "add_into --range 2 out:sums:8 inout:sums", "two different arrays");
	assert_prints("cat sums*", "bbbbdddd");
}

TEST_ONCE(gpuctl_takes_every_kind_of_module)
{
	place_use(daemon_shared());
	put("basic.fatbin", basic_fatbin().data, basic_fatbin().size);
	put("basic.cubin", basic_cubin().data, basic_cubin().size);
	assert_prints(GPUCTL "run basic.fatbin store -r 1 out:word:4 u32:0x0a6b6f21; cat word",
		      "!ok\n");
	if (backend_is("sim"))
		assert_says(1, GPUCTL "inspect basic.cubin", "ENOEXEC");
	assert_says(0, GPUCTL "inspect basic.fatbin | grep widen", "1@0, 8@8, 2@16, 8@24, 4@32");
	assert_says(0, GPUCTL "inspect --json kernels.ptx | tr -d ' \\n'",
		    "\"parameters\":[{\"size\":1,\"offset\":0},{\"size\":16,\"offset\":8},");
	assert_says(1,
		    "sed 's/trap;/bra frobnicate;/' kernels.ptx >bad.ptx;" GPUCTL "inspect bad.ptx",
		    "frobnicate");
	assert_says(3, GPUCTL "inspect --device absent kernels.ptx", "no daemon");
}

TEST_ONCE(gpuctl_compiles_a_cu_file)
{
	char *output;

	place_use(daemon_shared());
	output = shell(
		place, 0,
		"echo '#define TWICE(x) (2 * (x))' >twice.h;"
		"printf '#include \"twice.h\"\\n__global__ void twice(int x, int *r) { *r = TWICE(x); }' >k.cu;" GPUCTL
		"run k.cu twice -r 1 --result int int:21 || true");
	if (strstr(output, "needs NVRTC"))
		test_skip("NVRTC is not installed");
	ck_assert_str_eq(output, "42\n");
	free(output);
	assert_says(1, "echo 'nonsense here' >bad.cu;" GPUCTL "inspect bad.cu", "bad.cu(1): error");
}

TEST_ONCE(the_trace_shows_each_argument_copy_and_launch)
{
	static const char untimed[] = " 2>&1 | sed -E 's/[0-9.]+ us/T/g; s/at 0x[0-9a-f]+/at A/'";
	char command[512];

	place_use(daemon_shared());
	snprintf(command, sizeof(command), "head -c 16 /dev/zero >self; GPUPLEX_TRACE=1 %s%s",
		 RUN "deposit -r 2 --result long this:self int:0", untimed);
	assert_prints(command,
		      "gpuplex: deposit: +T: upload of 16 bytes took T\n"
		      "gpuplex: deposit: +T: argument 1: this, 16 bytes at A\n"
		      "gpuplex: deposit: +T: argument 2: int, 4 bytes = 0x0\n"
		      "gpuplex: deposit: +T: argument 3: result, 8 bytes at A\n"
		      "gpuplex: deposit: +T: launch of 1x1x1 blocks of 2x1x1 threads took T\n"
		      "gpuplex: deposit: +T: download of 16 bytes took T\n"
		      "gpuplex: deposit: +T: download of 8 bytes took T\n0\n");
	assert_says(0, "GPUPLEX_TRACE=1 \"$BUILD/examples/wordcount\" self",
		    "gpuplex: task 0, count: +");
}
