// SPDX-License-Identifier: MIT
/*
 * Loading a cubin. This runs in a pause, so it also does now whatever the driver would put off
 * until a kernel's first launch and then stall the context for: loading it, and growing the stack.
 */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/internal.h"
#include "ptx/cubin.h"
#include "util/os.h"

struct cuda_module {
	struct backend_module module;
	struct cuda *cuda;
	CUmodule handle;
	struct backend_kernel *kernels;
};

static int read_params(CUfunction function, struct backend_kernel *kernel, struct detail *why)
{
	struct gpuplex_kernel_info *info = &kernel->info;
	struct gpuplex_param *params;
	size_t offset, size;
	CUresult result;

	/* The only way to their number is to ask until there is no more. */
	while (!(result = cu.cuFuncGetParamInfo(function, info->params, &offset, &size))) {
		params = reallocarray((void *)kernel->params, info->params + 1, sizeof(*params));
		if (!params)
			return os_fail(why, ENOMEM, "cannot load the module");
		params[info->params++] = (struct gpuplex_param){ offset, size };
		kernel->params = params;
		info->args_size = max_u64(info->args_size, offset + size);
	}
	return result == CUDA_ERROR_INVALID_VALUE
		       ? 0
		       : cuda_check(why, (int)result, "cuFuncGetParamInfo");
}

static int read_clusters(CUfunction function, bool *fixed, struct detail *why)
{
	int needed = 0, width = 0;
	int err = CUDA_CALL(why, cuFuncGetAttribute, &needed,
			    CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, function)
			  ?: CUDA_CALL(why, cuFuncGetAttribute, &width,
				       CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, function);

	*fixed = needed || width;
	return err;
}

static int kernel_prepare(struct cuda *cuda, CUfunction function, struct backend_kernel *kernel,
			  struct detail *why)
{
	struct gpuplex_kernel_info *info = &kernel->info;
	const struct {
		CUfunction_attribute attribute;
		uint32_t *value;
	} facts[] = {
		{ CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->max_threads },
		{ CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &info->static_shared },
		{ CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, &info->const_size },
		{ CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &info->local_size },
		{ CU_FUNC_ATTRIBUTE_NUM_REGS, &info->registers },
		{ CU_FUNC_ATTRIBUTE_PTX_VERSION, &info->ptx_arch },
		{ CU_FUNC_ATTRIBUTE_BINARY_VERSION, &info->binary_arch },
	};
	int err = CUDA_CALL(why, cuFuncLoad, function) ?:
			  CUDA_CALL(why, cuFuncGetName, &kernel->name, function) ?:
			  read_params(function, kernel, why);

	kernel->impl = function;
	for (size_t i = 0; !err && i < ARRAY_SIZE(facts); i++)
		err = CUDA_CALL(why, cuFuncGetAttribute, (int *)facts[i].value, facts[i].attribute,
				function);
	err = err ?: read_clusters(function, &kernel->solitary, why);
	/* Clients share the function, so none of them may own this limit. */
	return err
		       ?: CUDA_CALL(why, cuFuncSetAttribute, function,
				    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
				    (int)(cuda->config.gpu.max_shared - info->static_shared));
}

static int grow_stack(struct cuda *cuda, size_t size, struct detail *why)
{
	int err = 0;

	pthread_mutex_lock(&cuda->stack_lock);
	if (size > cuda->stack_size) {
		err = CUDA_CALL(why, cuCtxSetLimit, CU_LIMIT_STACK_SIZE, size);
		if (err)
			detail_prefix(why, "no room for %zu bytes of local memory for each thread",
				      size);
		else
			cuda->stack_size = size;
	}
	pthread_mutex_unlock(&cuda->stack_lock);
	return err;
}

/*
 * The driver gives no local size for a kernel that recurses, not even its own frame. And the guard
 * finds a call too deep only once its frame is on the stack, and perhaps a helper's of the compiler.
 */
static size_t deep_stack(const struct cuda_program *program)
{
	const struct cubin_frames *frames = &program->frames;
	size_t calls = program->program.stack;

	return calls ? frames->kernel + calls + 2 * (size_t)frames->function : 0;
}

/* The device runtime brings kernels of its own, for copies and fills. */
static void hide_runtime_kernels(struct cuda_module *module)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < module->module.kernel_count; i++) {
		if (strstr(module->kernels[i].name, "_cuda_device_runtime_"))
			free((void *)module->kernels[i].params);
		else
			module->kernels[kept++] = module->kernels[i];
	}
	module->module.kernel_count = kept;
}

/* Each wait after such a kernel costs a request, and few in a library's module ever print. */
static bool kernel_prints(const struct cuda_program *program, const char *name)
{
	return program->traits.prints &&
	       (!program->cubin_size ||
		cubin_kernel_prints(program->cubin, program->cubin_size, name));
}

static int load_kernels(struct cuda_module *module, const struct cuda_program *program,
			struct detail *why)
{
	unsigned int count = 0;
	CUfunction *functions;
	size_t stack = 0;
	int err = CUDA_CALL(why, cuModuleGetFunctionCount, &count, module->handle);

	if (err || !count)
		return err;
	functions = calloc(count, sizeof(*functions));
	module->module.kernels = module->kernels = calloc(count, sizeof(*module->kernels));
	if (!functions || !module->kernels) {
		free(functions);
		return os_fail(why, ENOMEM, "cannot load the module");
	}
	module->module.kernel_count = count;
	err = CUDA_CALL(why, cuModuleEnumerateFunctions, functions, count, module->handle);
	for (unsigned int i = 0; !err && i < count; i++) {
		err = kernel_prepare(module->cuda, functions[i], &module->kernels[i], why);
		if (!err && kernel_prints(program, module->kernels[i].name))
			module->kernels[i].info.flags = GPUPLEX_KERNEL_PRINTS;
		module->kernels[i].solitary |= program->traits.launches;
		stack = max_u64(stack, module->kernels[i].info.local_size);
	}
	free(functions);
	if (!err && program->traits.launches)
		hide_runtime_kernels(module);
	return err ?: grow_stack(module->cuda, max_u64(stack, deep_stack(program)), why);
}

int cuda_load(struct backend_program *head, struct backend_space *space,
	      struct backend_module **out, struct detail *why)
{
	struct cuda_program *program = container_of(head, struct cuda_program, program);
	struct cuda_module *module = calloc(1, sizeof(*module));
	int err;

	if (!module)
		return os_fail(why, ENOMEM, "cannot load the module");
	module->cuda = program->cuda;
	err = CUDA_CALL(why, cuModuleLoadData, &module->handle, program->cubin);
	if (err) {
		free(module);
		if (err != -ENOMEM)
			why->abi.error = ENOEXEC;
		return detail_errno(why);
	}
	err = load_kernels(module, program, why);
	if (!err && !program->linked && program->traits.prints)
		err = console_open(space, why);
	if (!err && program->linked && services_wanted(&program->traits))
		err = services_bind(space, module->handle, &program->traits, why);
	if (err)
		cuda_unload(&module->module);
	else
		*out = &module->module;
	return err;
}

void cuda_unload(struct backend_module *head)
{
	struct cuda_module *module = container_of(head, struct cuda_module, module);

	chains_forget();
	CUDA_RELEASE(module->cuda, cuModuleUnload, module->handle);
	for (uint32_t i = 0; i < head->kernel_count; i++)
		free((void *)module->kernels[i].params);
	free(module->kernels);
	free(module);
}

int cuda_global(struct backend_module *head, const char *name, uint64_t *address, uint64_t *size,
		struct detail *why)
{
	CUdeviceptr start = 0;
	size_t bytes = 0;
	int err = CUDA_CALL(why, cuModuleGetGlobal_v2, &start, &bytes,
			    container_of(head, struct cuda_module, module)->handle, name);

	*address = start;
	*size = bytes;
	/* The driver calls an empty name an invalid value. */
	return err == -EINVAL ? -ENOENT : err;
}
