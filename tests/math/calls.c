// SPDX-License-Identifier: MIT
/* cuBLAS as a program sees it. Tests on any_daemon() also run on a GPU. */
#include "compat/extension.h"
#include "sample.h"
#include "support/work.h"

static const float one = 1, zero = 0;

/* 2 x 2, column by column. */
static cublasStatus_t multiply(const float *a, const float *b, const float *beta, float *c)
{
	return api.cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, a, 2, b, 2, beta,
				  c, 2);
}

TEST(calls_run_in_order_with_copies_and_take_their_scalars_at_once)
{
	float *a, *c, beta = 10;

	rig_start(any_daemon());
	a = DEVICE_FLOATS(1, 2, 3, 4);
	c = DEVICE_FLOATS(1, 1, 1, 1);
	ck_assert_uint_eq(multiply(a, a, &beta, c), 0);
	beta = 1;
	OK(cublasSetVectorAsync, 4, sizeof(float), (float[]){ 1, 0, 0, 1 }, 1, a, 1, NULL);
	ck_assert_uint_eq(multiply(a, a, &beta, c), 0);
	EXPECT_FLOATS(c, 18, 20, 25, 33);
	OK(cublasDestroy_v2, handle);
}

TEST(a_new_handle_works_after_a_reset_of_the_device)
{
	float *a, *c;

	rig_start(any_daemon());
	OK(cublasDestroy_v2, handle);
	OK(cuDevicePrimaryCtxReset_v2, 0);
	OK(cublasCreate_v2, &handle);
	a = DEVICE_FLOATS(1, 2, 3, 4);
	c = DEVICE_FLOATS(0, 0, 0, 0);
	ck_assert_uint_eq(multiply(a, a, &zero, c), 0);
	EXPECT_FLOATS(c, 7, 10, 15, 22);
	OK(cublasDestroy_v2, handle);
}

TEST(a_result_goes_where_the_pointer_mode_says)
{
	float *x, *on_device, on_host = 0;

	rig_start(any_daemon());
	x = DEVICE_FLOATS(1, 2, 3);
	on_device = DEVICE_FLOATS(0);
	OK(cublasSdot_v2, handle, 3, x, 1, x, 1, &on_host);
	ck_assert_float_eq(on_host, 14);
	OK(cublasSdot_v2, handle, 0, x, 1, x, 1, &on_host);
	ck_assert_float_eq(on_host, 0);
	OK(cublasSetPointerMode_v2, handle, CUBLAS_POINTER_MODE_DEVICE);
	OK(cublasSdot_v2, handle, 2, x, 1, x, 1, on_device);
	EXPECT_FLOATS(on_device, 5);
}

TEST(matrices_and_vectors_are_copied_with_their_strides)
{
	float *device, back[4] = { 0 };

	rig_start(any_daemon());
	device = DEVICE_FLOATS(0, 0, 0, 0, 0, 0);
	OK(cublasSetMatrix, 2, 2, sizeof(float), (float[]){ 1, 2, 3, 4 }, 2, device, 3);
	EXPECT_FLOATS(device, 1, 2, 0, 3, 4, 0);
	OK(cublasGetVector, 2, sizeof(float), device + 1, 3, back, 2);
	ck_assert(back[0] == 2 && back[1] == 0 && back[2] == 4);
	EXPECT(CUBLAS_STATUS_INVALID_VALUE, cublasGetVector, 2, 4, device, 0, back, 1);
}

TEST(a_graph_repeats_a_captured_call_and_a_result_on_the_host_is_refused)
{
	CUgraphExec exec;
	CUstream stream;
	float *a, *c, dot;
	CUgraph graph;

	rig_start(any_daemon());
	a = DEVICE_FLOATS(1, 0, 0, 1);
	c = DEVICE_FLOATS(0, 0, 0, 0);
	OK(cuStreamCreate, &stream, 0);
	OK(cublasSetStream_v2, handle, stream);
	OK(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
	ck_assert_uint_eq(multiply(a, a, &one, c), 0);
	stderr_catch();
	EXPECT(CUBLAS_STATUS_NOT_SUPPORTED, cublasSdot_v2, handle, 1, a, 1, a, 1, &dot);
	assert_contains(stderr_caught(), "capturing a cuBLAS call that returns a result");
	OK(cuStreamEndCapture, stream, &graph);
	OK(cublasDestroy_v2, handle);
	EXPECT_FLOATS(c, 0, 0, 0, 0);

	OK(cuGraphInstantiateWithFlags, &exec, graph, 0);
	for (int i = 0; i < 3; i++)
		OK(cuGraphLaunch, exec, stream);
	EXPECT_FLOATS(c, 3, 0, 0, 3);
	OK(cuGraphExecDestroy, exec);
	OK(cuGraphDestroy, graph);
}

#define LONG_BATCH (2 * MATH_MAX_BATCH + 5)

/* Return: an array of pointers to 1 x 1 matrices that count up from 1, at *@matrices. */
static float **long_batch(float **matrices)
{
	static float numbers[LONG_BATCH], *pointers[LONG_BATCH];

	for (int i = 0; i < LONG_BATCH; i++)
		numbers[i] = (float)i + 1;
	*matrices = device_new(numbers, sizeof(numbers));
	for (int i = 0; i < LONG_BATCH; i++)
		pointers[i] = *matrices + i;
	return device_new(pointers, sizeof(pointers));
}

TEST(a_batch_too_long_for_a_record_is_split)
{
	static float squares[LONG_BATCH];
	float *a, *c, **as, **cs;

	rig_start(any_daemon());
	as = long_batch(&a);
	cs = long_batch(&c);
	OK(cublasSgemmBatched, handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, (const float **)as,
	   1, (const float **)as, 1, &zero, cs, 1, LONG_BATCH);
	for (int i = 0; i < LONG_BATCH; i++)
		squares[i] = (float)(i + 1) * (float)(i + 1);
	expect_floats(c, squares, LONG_BATCH);
}

/* The mock's LU gives each matrix's first element as its info. */
TEST(each_part_of_a_split_batch_has_its_own_part_of_the_other_operands)
{
	static float wanted[LONG_BATCH];
	float *a, **as;
	int *infos;

	rig_start(mock_daemon(NULL));
	as = long_batch(&a);
	infos = device_new(NULL, sizeof(wanted));
	OK(cublasSgetrfBatched, handle, 1, as, 1, NULL, infos, LONG_BATCH);
	device_read(wanted, a, sizeof(wanted));
	expect_floats(infos, wanted, LONG_BATCH);
}

TEST(the_librarys_own_refusal_comes_back_at_once_and_harms_nothing)
{
	float *a, *c, **as;
	int info = 0;

	rig_start(any_daemon());
	a = DEVICE_FLOATS(1, 2, 3, 4);
	c = DEVICE_FLOATS(0, 0, 0, 0);
	as = device_new(&a, sizeof(a));
	for (int i = 0; i < 2; i++)
		EXPECT(CUBLAS_STATUS_INVALID_VALUE, cublasSgemm_v2, handle, CUBLAS_OP_N,
		       CUBLAS_OP_N, 2, 2, 2, &one, a, 0, a, 2, &one, c, 2);
	EXPECT(CUBLAS_STATUS_INVALID_VALUE, cublasSgeqrfBatched, handle, 2, 2, as, 0, as, &info, 1);
	ck_assert_int_eq(info, -4);
	EXPECT(CUBLAS_STATUS_INVALID_VALUE, cublasSscal_v2, handle, 1, NULL, a, 1);
	EXPECT(CUBLAS_STATUS_NOT_INITIALIZED, cublasSscal_v2, NULL, 1, &one, a, 1);
	ck_assert_uint_eq(multiply(a, a, &zero, c), 0);
	EXPECT_FLOATS(c, 7, 10, 15, 22);
}

TEST(every_argument_of_every_call_reaches_the_library)
{
	_Alignas(16) uint64_t scalar[2] = { 0x1234 }, result[2], pointers[SAMPLE_BATCH];
	uint64_t memory, array;

	rig_start(mock_daemon(NULL));
	memory = ptr_to_u64(device_new(NULL, MIB));
	for (int i = 0; i < SAMPLE_BATCH; i++)
		pointers[i] = memory;
	array = ptr_to_u64(device_new(pointers, sizeof(pointers)));
	for (uint32_t number = MATH_CALL_FIRST; math_call_find(number); number++) {
		struct sample sample;
		struct report report;
		uint64_t *args = sample.buffer.record.args;

		sample_init(&sample, number, number % SAMPLE_VARIANTS);
		for (unsigned int i = 0; i < sample.view.call->args; i++) {
			enum math_kind kind = sample.view.params[i].kind;

			if (sample_on_device(&sample, i))
				args[i] = kind == MATH_ARRAY ? array : memory + 16 * i;
			else if (kind > MATH_BATCH)
				args[i] = ptr_to_u64(kind == MATH_SCALAR ? scalar : result);
		}
		ck_assert_msg(!sample_call(&sample), "%s", sample.view.call->name);
		report = last_report();
		ck_assert_str_eq(report.name, sample.view.call->name);
		for (unsigned int i = 0; i < sample.view.call->args; i++) {
			enum math_kind kind = sample.view.params[i].kind;

			if (kind <= MATH_BATCH ||
			    (sample_on_device(&sample, i) && kind != MATH_ARRAY))
				ck_assert_uint_eq(report.args[i], args[i]);
			else if (kind == MATH_SCALAR)
				ck_assert_uint_eq(report.args[i], scalar[0]);
		}
	}
}

static struct report scale(cublasHandle_t which, int n, float *x)
{
	OK(cublasSetWorkspace_v2, which, workspace, WORKSPACE_SIZE);
	OK(cublasSscal_v2, which, n, &one, x, 1);
	return last_report();
}

TEST(each_handle_keeps_its_modes_though_the_worker_has_few)
{
	const struct math_modes set = { CUBLAS_TF32_TENSOR_OP_MATH, CUBLAS_ATOMICS_ALLOWED, 4, 0 };
	cublasHandle_t others[8];
	cublasMath_t math;
	struct report report;
	float *x;

	rig_start(mock_daemon("[daemon]\nsubmit_threads = 1\n"));
	x = DEVICE_FLOATS(1);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		OK(cublasCreate_v2, &others[i]);
	OK(cublasSetMathMode, handle, set.math);
	OK(cublasSetAtomicsMode, handle, set.atomics);
	OK(cublasSetSmCountTarget, handle, (int)set.sm_count);
	EXPECT(CUBLAS_STATUS_INVALID_VALUE, cublasSetAtomicsMode, handle, 2);
	EXPECT(CUBLAS_STATUS_NOT_SUPPORTED, cublasSetMathMode, handle, 8);
	OK(cublasGetMathMode, handle, &math);
	ck_assert_uint_eq(math, set.math);

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		report = scale(handle, 1, x);
		ck_assert_mem_eq(&report.modes, &set, sizeof(set));
		report = scale(others[i], 1, x);
		ck_assert(mem_is_zero(&report.modes, sizeof(report.modes)));
		ck_assert_uint_eq(report.handles, 2);
		OK(cublasDestroy_v2, others[i]);
	}
}

TEST(a_shape_is_tried_once_and_only_an_unlike_one_is_loaded_in_a_pause)
{
	struct report before, after;
	float *x;

	rig_start(mock_daemon(NULL));
	x = device_new(NULL, 64 * KIB);
	before = scale(handle, 1024, x);
	after = scale(handle, 1024, x + 64);
	ck_assert_uint_eq(after.captured, before.captured);
	after = scale(handle, 1040, x);
	ck_assert_uint_eq(after.captured, before.captured + 1);
	ck_assert_uint_eq(after.instantiated, before.instantiated);
	after = scale(handle, 1024, x + 1);
	ck_assert_uint_eq(after.instantiated, before.instantiated + 1);
}

/* The mock's axpy has a kernel for each element, and a script holds four. */
TEST_LOOP(a_call_that_keeps_coming_runs_without_the_library_if_it_has_few_kernels, 2)
{
	const float two = 2;
	int n = 4 + _i;
	float *x, *y;

	rig_start(mock_daemon("[daemon]\nsubmit_threads = 1\n"));
	x = DEVICE_FLOATS(1, 2, 3, 4, 0);
	y = DEVICE_FLOATS(0, 0, 0, 0, 0);
	for (int i = 0; i < 100; i++)
		OK(cublasSaxpy_v2, handle, n, &one, x, 1, y, 1);
	/* The worker's main thread feeds a stream that it wakes, and learns for itself. */
	ck_assert(_i ? last_report().calls == 100 : last_report().calls <= 2 * 3);
	EXPECT_FLOATS(y, 100, 200, 300, 400, 0);

	OK(cublasSaxpy_v2, handle, n, &two, x, 1, y, 1);
	OK(cublasSaxpy_v2, handle, n, &one, y, 1, x, 1);
	EXPECT_FLOATS(x, 103, 206, 309, 412, 0);

	/* A script is no way round the checks. */
	OK(cuMemFree_v2, ptr_to_u64(x));
	OK(cublasSaxpy_v2, handle, n, &one, x, 1, y, 1);
	stderr_catch();
	ck_assert_uint_ne(api.cuCtxSynchronize(), CUDA_SUCCESS);
	assert_contains(stderr_caught(), "cublasSaxpy_v2: x: address");
}

/* A batch has room for 64 launches, and the mock's axpy has a kernel for each element. */
TEST(a_call_counts_as_all_its_kernels_in_what_a_stream_has_in_flight)
{
	const int calls = 100, n = MOCK_MAX_NODES;
	CUgraphExec exec;
	CUstream stream;
	uint32_t before;
	CUgraph graph;
	float *x;

	rig_start(mock_daemon(NULL));
	x = device_new(NULL, n * sizeof(*x));
	OK(cuStreamCreate, &stream, 0);
	OK(cublasSetStream_v2, handle, stream);
	OK(cublasSetWorkspace_v2, handle, workspace, WORKSPACE_SIZE);
	before = scale(handle, 1, x).signals;
	/* A graph queues them much faster than the worker takes them. */
	OK(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
	for (int i = 0; i < calls; i++)
		OK(cublasSaxpy_v2, handle, n, &zero, x, 1, x, 1);
	OK(cuStreamEndCapture, stream, &graph);
	OK(cuGraphInstantiateWithFlags, &exec, graph, 0);
	OK(cuGraphLaunch, exec, stream);
	ck_assert_uint_ge(last_report().signals - before, calls);
	OK(cuGraphExecDestroy, exec);
	OK(cuGraphDestroy, graph);
}

TEST(a_neighbours_long_kernel_holds_up_neither_a_like_shape_nor_its_capture)
{
	struct hold hold;
	struct raw raw;
	float *x, *y;

	if (!backend_is("cuda"))
		test_skip("needs GPUPLEX_TEST_BACKEND=cuda");
	rig_start(daemon_shared());
	x = DEVICE_FLOATS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
	y = DEVICE_FLOATS(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
	OK(cublasSaxpy_v2, handle, 9, &one, x, 1, y, 1);
	EXPECT_FLOATS(y, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0);

	raw_connect(&raw, daemon_shared());
	hold_start(&hold, &raw);
	for (int i = 0; i < 10; i++)
		OK(cublasSaxpy_v2, handle, 11, &one, x, 1, y, 1);
	EXPECT_FLOATS(y, 11, 22, 33, 44, 55, 66, 77, 88, 99, 100, 110);
	hold_release(&hold);
}

TEST(a_guarded_context_that_allows_libraries_runs_their_calls_but_those_with_arrays)
{
	const char *config = "[libraries]\nin_guarded = yes\n";
	struct gpuplex_ioc_job job = { .flags = GPUPLEX_JOB_BEGIN | GPUPLEX_JOB_GUARD };
	const struct daemon *daemon =
		backend_is("cuda") ? daemon_own(&(struct daemon_options){ .config = config })
				   : mock_daemon(config);
	float *x, *y, **ys;
	struct raw raw;

	raw_open(&raw, daemon);
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_JOB, &job));
	rig_start(daemon);
	ck_assert(raw_find_context(&raw, 1).flags & GPUPLEX_CONTEXT_GUARDED);
	x = DEVICE_FLOATS(1, 2);
	y = DEVICE_FLOATS(0, 0);
	for (int i = 0; i < 10; i++)
		OK(cublasSaxpy_v2, handle, 2, &one, x, 1, y, 1);
	EXPECT_FLOATS(y, 10, 20);

	ys = device_new(&y, sizeof(y));
	stderr_catch();
	EXPECT(CUBLAS_STATUS_NOT_SUPPORTED, cublasSgemmBatched, handle, CUBLAS_OP_N, CUBLAS_OP_N, 1,
	       1, 1, &one, (const float **)ys, 1, (const float **)ys, 1, &zero, ys, 1, 1);
	assert_contains(stderr_caught(), "a guarded context takes no arrays of pointers");
	EXPECT_FLOATS(y, 10, 20);
}

static uint64_t memory_used(void)
{
	struct gpuplex_ioc_mem_info info = { 0 };
	typeof(gpuplex_cu_client) *find_client = rig_symbol("gpuplex_cu_client");
	typeof(gpuplex_ioctl) *ask = rig_symbol("gpuplex_ioctl");
	struct gpuplex *client;

	ck_assert(!find_client(&client, NULL) && !ask(client, GPUPLEX_IOC_MEM_INFO, &info));
	return info.used;
}

TEST(a_handle_with_no_workspace_takes_a_bounded_amount_of_the_clients_memory)
{
	CUcontext other;
	uint64_t before;
	CUstream stream;
	float *x;

	rig_start(mock_daemon(NULL));
	x = DEVICE_FLOATS(1);
	before = memory_used();
	for (int i = 0; i < 20; i++) {
		OK(cuStreamCreate, &stream, 0);
		OK(cublasSetStream_v2, handle, stream);
		OK(cublasSscal_v2, handle, 1, &one, x, 1);
		OK(cublasSscal_v2, handle, 1, &one, x, 1);
		EVENTUALLY(memory_used() == before + min_u64(i + 1, 16) * 4 * MIB);
	}
	/* They go whichever context is current. */
	OK(cuCtxCreate_v2, &other, 0, 0);
	OK(cublasDestroy_v2, handle);
	OK(cuCtxPopCurrent_v2, NULL);
	EVENTUALLY(memory_used() == before);
}

/* Return: a graph of two calls, which is gone but for this. */
static CUgraphExec capture_scaling(CUstream stream, float *x)
{
	CUgraphExec exec;
	CUgraph graph;

	OK(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
	OK(cublasSscal_v2, handle, 1, &one, x, 1);
	OK(cublasSscal_v2, handle, 1, &one, x, 1);
	OK(cuStreamEndCapture, stream, &graph);
	OK(cuGraphInstantiateWithFlags, &exec, graph, 0);
	OK(cuGraphDestroy, graph);
	return exec;
}

/* The driver lets go of a graph's resources a little after the graph. */
static bool graph_takes_no_more_memory(CUstream stream, float *x)
{
	uint64_t before = memory_used();
	CUgraphExec exec = capture_scaling(stream, x);

	OK(cuGraphLaunch, exec, stream);
	OK(cuStreamSynchronize, stream);
	OK(cuGraphExecDestroy, exec);
	return memory_used() == before;
}

TEST(each_graph_has_a_workspace_of_its_own_and_leaves_it_to_a_later_one)
{
	CUgraphExec graphs[3];
	uint64_t before;
	CUstream stream;
	float *x;

	rig_start(mock_daemon(NULL));
	x = DEVICE_FLOATS(1);
	OK(cuStreamCreate, &stream, 0);
	OK(cublasSetStream_v2, handle, stream);
	before = memory_used();
	for (uint64_t i = 0; i < ARRAY_SIZE(graphs); i++) {
		graphs[i] = capture_scaling(stream, x);
		ck_assert_uint_eq(memory_used(), before + (i + 1) * 4 * MIB);
	}
	EVENTUALLY(graph_takes_no_more_memory(stream, x));
	for (size_t i = 0; i < ARRAY_SIZE(graphs); i++)
		OK(cuGraphExecDestroy, graphs[i]);
}
