// SPDX-License-Identifier: MIT
/* The device runtime's calls other than launches. */
#include "sim/snippet.h"

#define I32 ".param .b32 _"
#define I64 ".param .b64 _"
#define DECLARE(name, params) ".extern .func (" I32 ") __cudaCDP2" name "(" params ");"
#define CALL(status, name, args) "call (" status "), __cudaCDP2" name ", (" args ");"

#define COPY_2D \
	DECLARE("Memcpy2DAsync", I64 "," I64 "," I64 "," I64 "," I64 "," I64 "," I32 "," I64)
#define FILL_2D DECLARE("Memset2DAsync", I64 "," I64 "," I32 "," I64 "," I64 "," I64)
#define HEAP DECLARE("Malloc", I64 "," I64) DECLARE("Free", I64)
#define ATTRIBUTE DECLARE("DeviceGetAttribute", I64 "," I32 "," I32)
#define ERRORS DECLARE("GetLastError", "") DECLARE("PeekAtLastError", "")

/* %rd9 points to eight bytes for a call's result. */
#define RESULT ".local .b64 result; cvta.local.u64 %rd9, result;"

/* clang-format off */

TEST_LOOP(a_fill_and_a_copy_keep_to_their_rows, SNIPPET_MODES)
{
	struct snippet snippet = { .mode = _i, .threads = 1, .top = COPY_2D FILL_2D, .body =
		CALL("%r1", "Memset2DAsync", "%mem, 16, 0x1ab, 5, 3, 0")
		"add.u64 %rd1, %mem, 256;"
		CALL("%r2", "Memcpy2DAsync", "%rd1, 32, %mem, 16, 7, 2, 3, 0")
		"st.u8 [%mem + 6], 9; st.u8 [%mem + 7], 9; or.b32 %r, %r1, %r2;" };
	uint8_t expected[SNIPPET_MEMORY] = { [6] = 9, [7] = 9, [256 + 6] = 9 };
	int err = snippet_run(&snippet);

	for (int column = 0; column < 5; column++) {
		expected[column] = expected[16 + column] = expected[32 + column] = 0xab;
		expected[256 + column] = expected[256 + 32 + column] = 0xab;
	}
	expect_success(snippet.client, err);
	ck_assert_uint_eq(snippet.results[0], 0);
	ck_assert_mem_eq(snippet.memory, expected, sizeof(expected));
}

FAULT_TEST(each_row_of_a_copy_is_checked, EFAULT, 700, "*past the end*", .threads = 1, .top = COPY_2D,
	.body = CALL("%r", "Memcpy2DAsync", "%mem, 4096, %mem, 16, 8, 2, 3, 0"))

SNIPPET_TEST(cuda_malloc_gives_each_thread_its_own, t, .top = HEAP, .body = RESULT
	CALL("%r1", "Malloc", "%rd9, 12")
	"ld.u64 %rd1, [%rd9]; st.u32 [%rd1 + 8], %t; bar.sync 0; ld.u32 %r, [%rd1 + 8];"
	CALL("%r2", "Free", "%rd1") "add.u32 %r, %r, %r1; add.u32 %r, %r, %r2;")

FAULT_TEST(cuda_free_ends_a_block, EFAULT, 700, "*illegal write*", .threads = 1, .top = HEAP, .body = RESULT
	CALL("%r1", "Malloc", "%rd9, 12") "ld.u64 %rd1, [%rd9];"
	CALL("%r2", "Free", "%rd1") "st.u32 [%rd1], 1;")

/* The digits are what cudaMalloc(), a peek, a get and another get return. */
SNIPPET_TEST(an_error_stays_with_its_thread_until_taken, t % 2 ? 0x2220 : 0, .top = HEAP ERRORS, .body = RESULT
	"and.b32 %r1, %t, 1; cvt.u64.u32 %rd1, %r1; mad.lo.u64 %rd1, %rd1, 0x10000000000, 8;"
	CALL("%r", "Malloc", "%rd9, %rd1")
	CALL("%r1", "PeekAtLastError", "") "mad.lo.u32 %r, %r, 16, %r1;"
	CALL("%r1", "GetLastError", "") "mad.lo.u32 %r, %r, 16, %r1;"
	CALL("%r1", "GetLastError", "") "mad.lo.u32 %r, %r, 16, %r1;")

TEST(an_event_orders_two_streams)
{
	struct snippet snippet = { .threads = 1, .top = FILL_2D COPY_2D
		DECLARE("StreamCreateWithFlags", I64 "," I32) DECLARE("StreamDestroy", I64)
		DECLARE("EventCreateWithFlags", I64 "," I32) DECLARE("EventDestroy", I64)
		DECLARE("EventRecord", I64 "," I64) DECLARE("StreamWaitEvent", I64 "," I64 "," I32),
		.body = RESULT
		CALL("%r1", "StreamCreateWithFlags", "%rd9, 1") "ld.u64 %rd1, [%rd9];"
		CALL("%r2", "EventCreateWithFlags", "%rd9, 2") "ld.u64 %rd2, [%rd9];"
		CALL("%r3", "Memset2DAsync", "%mem, 4, 7, 4, 1, 0")
		CALL("%r4", "EventRecord", "%rd2, 0")
		CALL("%r5", "StreamWaitEvent", "%rd1, %rd2, 0") "add.u64 %rd3, %mem, 4;"
		CALL("%r6", "Memcpy2DAsync", "%rd3, 4, %mem, 4, 4, 1, 3, %rd1")
		CALL("%r7", "EventDestroy", "%rd2")
		CALL("%r8", "StreamDestroy", "%rd1") PTX(
		lop3.b32 %r, %r1, %r2, %r3, 0xfe; lop3.b32 %r, %r, %r4, %r5, 0xfe;
		lop3.b32 %r, %r, %r6, %r7, 0xfe; or.b32 %r, %r, %r8;) };
	int err = snippet_run(&snippet);

	expect_success(snippet.client, err);
	ck_assert_uint_eq(snippet.results[0], 0);
	ck_assert_uint_eq(snippet.memory[1], 0x07070707);
}

/* Attribute 1 is the most threads in a block, and 10 the size of a warp. */
SNIPPET_TEST(attributes_describe_the_gpu, t % 2 ? 32 : 1024, .top = ATTRIBUTE, .body = RESULT
	"and.b32 %r1, %t, 1; mad.lo.u32 %r1, %r1, 9, 1;"
	CALL("%r2", "DeviceGetAttribute", "%rd9, %r1, 0") "ld.u32 %r, [%rd9]; add.u32 %r, %r, %r2;")

SNIPPET_TEST(an_unknown_attribute_is_an_invalid_value, 1, .top = ATTRIBUTE, .body = RESULT
	CALL("%r", "DeviceGetAttribute", "%rd9, 100000, 0"))

SNIPPET_TEST(another_gpu_is_an_invalid_device, 101, .top = ATTRIBUTE, .body = RESULT
	CALL("%r", "DeviceGetAttribute", "%rd9, 1, 1"))

SNIPPET_TEST(the_heaps_limit_can_be_read, 64 * MIB, .top = DECLARE("DeviceGetLimit", I64 "," I32),
	.body = RESULT CALL("%r1", "DeviceGetLimit", "%rd9, 2") "ld.u32 %r, [%rd9];")

/* The name of an error is the host's own text, which lies where it happens to. */
TEST(a_misaligned_string_is_not_read_as_a_vector)
{
	struct snippet snippet = { .top = ".extern .func (" I64 ") cudaGetErrorName(" I32 ");", .body = PTX(
		call (%rd1), cudaGetErrorName, (2); st.u64 [%mem], %rd1; ld.v4.u32 {%r, %r1, %r2, %r3}, [%rd1];) };
	int err = snippet_run(&snippet);

	if (snippet.memory[0] % 16)
		expect_failure(snippet.client, err, EFAULT, 716, "*misaligned read of 16 bytes*");
	else
		ck_assert_mem_eq(snippet.results, "cuda", 4);
}

SNIPPET_TEST(rows_that_overlap_are_an_invalid_pitch, 0x0c0c, .threads = 1, .top = COPY_2D FILL_2D, .body =
	CALL("%r1", "Memset2DAsync", "%mem, 0, 1, 4096, 0xffffffff, 0")
	CALL("%r2", "Memcpy2DAsync", "%mem, 8, %mem, 7, 8, 2, 3, 0") "mad.lo.u32 %r, %r1, 256, %r2;")

/* clang-format on */
