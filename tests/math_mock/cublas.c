// SPDX-License-Identifier: MIT
/*
 * A cuBLAS and a cuBLASLt that report every call of the table, and compute a few in single
 * precision, with no transposes. A leading dimension of 0 is the one thing that they refuse.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "math/table/cublas.h"
#include "report.h"

struct cublasContext {
	struct math_modes modes;
	char *workspace;
	size_t workspace_size;
};

static _Atomic uint32_t calls, captured, queries, handles;

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
	handles++;
	*handle = calloc(1, sizeof(**handle));
	return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
	return cublasSetWorkspace_v2(handle, NULL, 0);
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size)
{
	handle->workspace = workspace;
	handle->workspace_size = size;
	return CUBLAS_STATUS_SUCCESS;
}

#define SETTER(symbol, type, field)                              \
	cublasStatus_t symbol(cublasHandle_t handle, type value) \
	{                                                        \
		handle->modes.field = value;                     \
		return CUBLAS_STATUS_SUCCESS;                    \
	}
SETTER(cublasSetPointerMode_v2, cublasPointerMode_t, on_device)
SETTER(cublasSetMathMode, cublasMath_t, math)
SETTER(cublasSetAtomicsMode, cublasAtomicsMode_t, atomics)
SETTER(cublasSetSmCountTarget, int, sm_count)

static void report_write(struct report *report, char *workspace, size_t size)
{
	report->calls = ++calls;
	report->captured = captured;
	report->instantiated = mock_instantiated;
	report->queries = queries;
	report->handles = handles;
	report->signals = mock_signals;
	if (size >= sizeof(*report))
		memcpy(workspace + size - sizeof(*report), report, sizeof(*report));
}

static void multiply(uint64_t m, uint64_t n, uint64_t k, float alpha, const float *a, uint64_t lda,
		     const float *b, uint64_t ldb, float beta, const float *c, float *d,
		     uint64_t ldd)
{
	for (uint64_t col = 0; col < n; col++) {
		for (uint64_t row = 0; row < m; row++) {
			float sum = 0;

			for (uint64_t i = 0; i < k; i++)
				sum += a[i * lda + row] * b[col * ldb + i];
			d[col * ldd + row] = alpha * sum + (beta ? beta * c[col * ldd + row] : 0);
		}
	}
}

static void compute(const char *name, const uint64_t *args)
{
#define FLOATS(i) ((float *)u64_to_ptr(args[i]))
#define NTH(i, n) (((float **)u64_to_ptr(args[i]))[n])
	if (!strcmp(name, "cublasSgemm_v2") && !(args[0] | args[1]))
		multiply(args[2], args[3], args[4], *FLOATS(5), FLOATS(6), args[7], FLOATS(8),
			 args[9], *FLOATS(10), FLOATS(11), FLOATS(11), args[12]);
	if (!strcmp(name, "cublasSgemmBatched") && !(args[0] | args[1]))
		for (uint64_t i = 0; i < args[13]; i++)
			multiply(args[2], args[3], args[4], *FLOATS(5), NTH(6, i), args[7],
				 NTH(8, i), args[9], *FLOATS(10), NTH(11, i), NTH(11, i), args[12]);
	if (!strcmp(name, "cublasSdot_v2") && args[2] == 1 && args[4] == 1)
		multiply(1, 1, args[0], 1, FLOATS(1), 1, FLOATS(3), 1, 0, NULL, FLOATS(5), 1);
	if (!strcmp(name, "cublasSgetrfBatched"))
		for (uint64_t i = 0; i < args[5]; i++)
			FLOATS(4)[i] = *NTH(1, i);
	/* A long kernel: it says in the second word of x that it runs, until the first is set. */
	if (!strcmp(name, "cublasSscal_v2") && args[0] == MOCK_LONG_SCAL && args[3] == 1) {
		_Atomic uint32_t *flags = u64_to_ptr(args[2]);

		mock_linger(&flags[0]);
		flags[1] = 1;
	}
}

static void add_kernel(const struct mock_args *args)
{
	*args->y += args->alpha * *args->x;
}

/* This one is made of kernels, one for each element, and so is the only one with a script. */
static void axpy(const uint64_t *args)
{
	for (uint64_t i = 0; i < args[0]; i++)
		mock_launch(add_kernel, &(struct mock_args){ *FLOATS(1), FLOATS(2) + i * args[3],
							     FLOATS(4) + i * args[5] });
}

struct argument {
	const char *name;
	enum math_kind kind;
	uint64_t word;
};

static cublasStatus_t run(cublasHandle_t handle, const char *name, const struct argument *args,
			  size_t count)
{
	struct report report = { .modes = handle->modes };
	cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
	bool empty = false;
	int info = 0;

	for (size_t i = 0; i < count; i++) {
		report.args[i] = args[i].word;
		if (!strncmp(args[i].name, "ld", 2) && !args[i].word) {
			status = CUBLAS_STATUS_INVALID_VALUE;
			info = -(int)i - 1;
		}
		empty |= args[i].kind <= MATH_BATCH && (int64_t)args[i].word < 0;
		if (args[i].kind == MATH_INFO)
			*(int *)u64_to_ptr(args[i].word) = info;
	}
	captured += mock_capturing;
	if (!status && !empty && !strcmp(name, "cublasSaxpy_v2") && !handle->modes.on_device)
		axpy(report.args);
	if (status || mock_capturing)
		return status;

	if (!empty)
		compute(name, report.args);
	for (size_t i = 0; i < count; i++)
		if (args[i].kind == MATH_SCALAR && !handle->modes.on_device)
			report.args[i] = *(const uint64_t *)u64_to_ptr(args[i].word);
	snprintf(report.name, sizeof(report.name), "%s", name);
	report_write(&report, handle->workspace, handle->workspace_size);
	return CUBLAS_STATUS_SUCCESS;
}

#define AS_ARGUMENT_STRUCT(kind, type, name, ...) { #name, kind, (uintptr_t)name },
#define CALL(symbol, ...)                                                                 \
	cublasStatus_t symbol(cublasHandle_t handle EACH(AS_PARAMETER, __VA_ARGS__))      \
	{                                                                                 \
		const struct argument args[] = { EACH(AS_ARGUMENT_STRUCT, __VA_ARGS__) }; \
                                                                                          \
		return run(handle, #symbol, args, ARRAY_SIZE(args));                      \
	}
CUBLAS_CALLS

/* A descriptor holds each attribute that has a low enough number in the word of that number. */
#define DESCRIPTOR(name, id_type)                                                             \
	cublasStatus_t name##SetAttribute(name##_t descriptor, id_type id, const void *value, \
					  size_t size)                                        \
	{                                                                                     \
		if (id < ARRAY_SIZE(descriptor->data))                                        \
			memcpy(&descriptor->data[id], value, size);                           \
		return CUBLAS_STATUS_SUCCESS;                                                 \
	}
DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t)
DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t)
DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t)

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t size,
						 cudaDataType type, uint64_t rows, uint64_t cols,
						 int64_t ld)
{
	*layout = (typeof(*layout)){ { type, 0, rows, cols, ld } };
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t operation, size_t size,
					       cublasComputeType_t compute_type, cudaDataType scale)
{
	memset(operation, 0, size);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference,
						     size_t size)
{
	memset(preference, 0, size);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
					      cublasLtMatmulDesc_t operation,
					      cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
					      cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
					      cublasLtMatmulPreference_t preference, int wanted,
					      cublasLtMatmulHeuristicResult_t *results, int *count)
{
	uint64_t most = preference->data[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES];

	queries++;
	for (*count = 0; *count < wanted && *count < MOCK_RANKS && *count * 256U <= most; ++*count)
		results[*count] =
			(cublasLtMatmulHeuristicResult_t){ .algo.data = { *count },
							   .workspaceSize = *count * 256 };
	return CUBLAS_STATUS_SUCCESS;
}

static bool is_plain(cublasLtMatrixLayout_t layout)
{
	return layout->data[CUBLASLT_MATRIX_LAYOUT_TYPE] == CUDA_R_32F &&
	       layout->data[CUBLASLT_MATRIX_LAYOUT_ORDER] == CUBLASLT_ORDER_COL;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
			      const void *alpha, const void *A, cublasLtMatrixLayout_t a,
			      const void *B, cublasLtMatrixLayout_t b, const void *beta,
			      const void *C, cublasLtMatrixLayout_t c, void *D,
			      cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *algorithm,
			      void *workspace, size_t workspace_size, cudaStream_t stream)
{
	enum {
		ROWS = CUBLASLT_MATRIX_LAYOUT_ROWS,
		COLS,
		LD
	};
	const float *bias = u64_to_ptr(operation->data[CUBLASLT_MATMUL_DESC_BIAS_POINTER]);
	struct report report = { .name = "cublasLtMatmul", .rank = algorithm->data[0] };

	captured += mock_capturing;
	if (operation->data[CUBLASLT_MATMUL_DESC_SCALE_TYPE] ||
	    operation->data[CUBLASLT_MATMUL_DESC_TRANSA] ||
	    operation->data[CUBLASLT_MATMUL_DESC_TRANSB] ||
	    operation->data[CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE] || !is_plain(a) || !is_plain(b) ||
	    !is_plain(c) || !is_plain(d) || c->data[LD] != d->data[LD])
		return CUBLAS_STATUS_NOT_SUPPORTED;
	if (mock_capturing)
		return CUBLAS_STATUS_SUCCESS;
	if (!(operation->data[CUBLASLT_MATMUL_DESC_EPILOGUE] & CUBLASLT_EPILOGUE_BIAS))
		bias = NULL;
	multiply(d->data[ROWS], d->data[COLS], a->data[COLS], *(const float *)alpha, A, a->data[LD],
		 B, b->data[LD], *(const float *)beta, C, D, d->data[LD]);
	for (uint64_t col = 0; bias && col < d->data[COLS]; col++)
		for (uint64_t row = 0; row < d->data[ROWS]; row++)
			((float *)D)[col * d->data[LD] + row] += bias[row];
	report_write(&report, workspace, workspace_size);
	return CUBLAS_STATUS_SUCCESS;
}
