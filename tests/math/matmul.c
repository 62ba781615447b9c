// SPDX-License-Identifier: MIT
/* cuBLASLt as a program sees it. */
#include <signal.h>

#include "rig.h"

static const float one = 1, zero = 0;

static cublasLtHandle_t lt;
static cublasLtMatmulDesc_t operation;
static cublasLtMatrixLayout_t square;
static cublasLtMatmulPreference_t preference;
static float *a, *d;

static void set_operation(cublasLtMatmulDescAttributes_t id, uint64_t value, size_t size)
{
	OK(cublasLtMatmulDescSetAttribute, operation, id, &value, size);
}

static void begin(const struct daemon *daemon)
{
	rig_start(daemon);
	a = DEVICE_FLOATS(1, 2, 3, 4);
	d = DEVICE_FLOATS(0, 0, 0, 0);
	OK(cublasLtCreate, &lt);
	OK(cublasLtMatmulDescCreate, &operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
	OK(cublasLtMatrixLayoutCreate, &square, CUDA_R_32F, 2, 2, 2);
	OK(cublasLtMatmulPreferenceCreate, &preference);
	OK(cublasLtMatmulPreferenceSetAttribute, preference,
	   CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &(uint64_t){ WORKSPACE_SIZE },
	   sizeof(uint64_t));
}

static int query(int wanted, cublasLtMatmulHeuristicResult_t *results)
{
	int count;

	OK(cublasLtMatmulAlgoGetHeuristic, lt, operation, square, square, square, square,
	   preference, wanted, results, &count);
	return count;
}

static cublasStatus_t square_a(const cublasLtMatmulAlgo_t *algorithm)
{
	return api.cublasLtMatmul(lt, operation, &one, a, square, a, square, &zero, d, square, d,
				  square, algorithm, workspace, WORKSPACE_SIZE, NULL);
}

TEST(each_matmul_has_its_own_bias_and_outlives_its_descriptors)
{
	cublasLtMatmulHeuristicResult_t found;

	begin(any_daemon());
	set_operation(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS, 4);
	set_operation(CUBLASLT_MATMUL_DESC_BIAS_POINTER, ptr_to_u64(DEVICE_FLOATS(100, 200)), 8);
	ck_assert_int_eq(query(1, &found), 1);
	ck_assert_uint_eq(square_a(&found.algo), 0);
	EXPECT_FLOATS(d, 107, 210, 115, 222);

	set_operation(CUBLASLT_MATMUL_DESC_BIAS_POINTER, ptr_to_u64(DEVICE_FLOATS(-7, -10)), 8);
	ck_assert_uint_eq(square_a(&found.algo), 0);
	OK(cublasLtMatmulDescDestroy, operation);
	OK(cublasLtMatrixLayoutDestroy, square);
	OK(cublasLtMatmulPreferenceDestroy, preference);
	OK(cublasLtDestroy, lt);
	EXPECT_FLOATS(d, 0, 0, 8, 12);
}

TEST(the_worker_runs_the_algorithm_that_was_picked_and_is_asked_only_once)
{
	cublasLtMatmulHeuristicResult_t found[8];
	const struct daemon *daemon = mock_daemon("[daemon]\nsubmit_threads = 1\n");
	struct report before, after;
	struct raw raw;
	pid_t worker;

	begin(daemon);
	raw_connect(&raw, daemon);
	worker = raw_worker(&raw);
	ck_assert_int_eq(query(ARRAY_SIZE(found), found), MOCK_RANKS);
	for (int rank = 0; rank < MOCK_RANKS; rank++) {
		ck_assert_uint_eq(found[rank].workspaceSize, rank * 256);
		ck_assert_uint_eq(square_a(&found[rank].algo), 0);
		before = last_report();
		ck_assert_uint_eq(before.rank, rank);
	}
	/* With the worker stopped, any round trip would hang. */
	process_stop(worker);
	ck_assert_int_eq(query(ARRAY_SIZE(found), found), MOCK_RANKS);
	ck_assert_uint_eq(square_a(&found[1].algo), 0);
	ck_assert_int_eq(kill(worker, SIGCONT), 0);
	after = last_report();
	ck_assert_uint_eq(after.rank, 1);
	ck_assert_uint_eq(after.queries, before.queries);
}

TEST(what_is_not_covered_is_named_and_runs_nothing)
{
	cublasLtMatmulAlgo_t foreign = { { 21, 15 } };

	begin(any_daemon());
	stderr_catch();
	ck_assert_uint_eq(square_a(&foreign), CUBLAS_STATUS_NOT_SUPPORTED);
	assert_contains(stderr_caught(),
			"an algorithm that cublasLtMatmulAlgoGetHeuristic did not");
	EXPECT(CUBLAS_STATUS_NOT_SUPPORTED, cublasLtMatmulDescSetAttribute, operation, 11, &a, 8);
	assert_contains(stderr_caught(), "cublasLtMatmulDescSetAttribute: attribute 11 is not");

	set_operation(CUBLASLT_MATMUL_DESC_EPILOGUE, 256, 4);
	ck_assert_uint_eq(square_a(NULL), CUBLAS_STATUS_NOT_SUPPORTED);
	assert_contains(stderr_caught(), "CUBLASLT_MATMUL_DESC_EPILOGUE = 256 is not supported");
	set_operation(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT, 4);
	set_operation(CUBLASLT_MATMUL_DESC_POINTER_MODE, 2, 4);
	ck_assert_uint_eq(square_a(NULL), CUBLAS_STATUS_NOT_SUPPORTED);
	EXPECT_FLOATS(d, 0, 0, 0, 0);
}

TEST(attributes_read_back_and_have_their_sizes)
{
	uint32_t value = 0;
	size_t size = 0;

	begin(any_daemon());
	OK(cublasLtMatrixLayoutGetAttribute, square, CUBLASLT_MATRIX_LAYOUT_LD, NULL, 0, &size);
	ck_assert_uint_eq(size, 8);
	OK(cublasLtMatrixLayoutGetAttribute, square, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &value, 4,
	   NULL);
	ck_assert_uint_eq(value, 1);
	set_operation(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_C, 4);
	OK(cublasLtMatmulDescGetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSB, &value, 4,
	   &size);
	ck_assert(value == CUBLAS_OP_C && size == 4);
	EXPECT(CUBLAS_STATUS_INVALID_VALUE, cublasLtMatmulDescSetAttribute, operation,
	       CUBLASLT_MATMUL_DESC_TRANSB, &size, 8);
}
