// SPDX-License-Identifier: MIT
/* Libraries: an image that becomes a module in each context that uses it. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "compat/driver/module.h"

/**
 * struct library - a CUlibrary
 * @object: its handle
 * @image: its code
 * @copy: of the program's bytes, which @image then points to; NULL if the program keeps them
 * @kernels: those looked up so far, as a tsearch() tree by name
 */
struct library {
	struct object object;
	struct image image;
	void *copy;
	void *kernels;
};

/* What cuKernelSetAttribute() has set, for the functions that are yet to be made. */
struct setting {
	struct setting *next;
	const struct device *device;
	CUfunction_attribute attribute;
	int value;
};

/**
 * struct kernel - a CUkernel
 * @object: its handle
 * @library: its owner
 * @name: its key in @library
 * @settings: oldest first
 * @last: its function in the context that last used it; may be stale
 */
struct kernel {
	struct object object;
	struct library *library;
	char *name;
	struct setting *settings;
	struct function *_Atomic last;
};

static bool is_load_of(const void *module, const void *library)
{
	return ((const struct module *)module)->library ==
	       ((const struct library *)library)->object.id;
}

static void library_release(void *object)
{
	struct library *library = object;

	for_each_context(context) {
		struct module *module = object_find(context, &module_type, is_load_of, library);

		if (module)
			object_destroy(module);
	}
	tdestroy(library->kernels, object_destroy);
	free(library->copy);
}

static void kernel_release(void *object)
{
	struct kernel *kernel = object;
	struct setting *setting;

	while ((setting = kernel->settings)) {
		kernel->settings = setting->next;
		free(setting);
	}
	free(kernel->name);
}

static OBJECT_TYPE(library_type, struct library, library_release);
static OBJECT_TYPE(kernel_type, struct kernel, kernel_release);

static CUresult library_get(CUlibrary handle, struct library **out)
{
	*out = object_of(handle, &library_type);
	return driver_check() ?: (*out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}

static CUresult kernel_get(CUkernel handle, struct kernel **out)
{
	*out = object_of(handle, &kernel_type);
	return driver_check() ?: (*out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}

/*
 * Only a loaded module can be asked what is in it. So a thread with no context on the device
 * uses the primary one, which then stays open. A negative @ordinal means any device.
 */
static CUresult context_on(CUdevice ordinal, struct context **out)
{
	CUcontext primary;

	if (!context_current(out) && (ordinal < 0 || (*out)->device->ordinal == ordinal))
		return CUDA_SUCCESS;
	return gpuplex_cu_primary(&primary, ordinal < 0 ? 0 : ordinal) ?: context_get(primary, out);
}

static CUresult library_module(struct library *library, struct context *context,
			       const struct jit *jit, struct module **out)
{
	CUresult result = CUDA_SUCCESS;

	pthread_mutex_lock(&modules_lock);
	*out = object_find(context, &module_type, is_load_of, library);
	if (!*out)
		result = module_load(context, library->image, jit ?: &(struct jit){ 0 }, out);
	if (!result)
		(*out)->library = library->object.id;
	pthread_mutex_unlock(&modules_lock);
	return result;
}

/* The library's module in some context, for questions whose answer is the same in all. */
static CUresult library_any_module(CUlibrary handle, CUmodule *out)
{
	struct context *context;
	struct library *library;
	struct module *module;

	return library_get(handle, &library) ?: context_on(-1, &context) ?:
		       library_module(library, context, NULL, &module) ?:
		       answer(out, (CUmodule)module);
}

/* Takes over @copy. Loading waits for the first use, unless the program wants its log. */
static CUresult library_create(CUlibrary *out, struct image image, void *copy,
			       const struct jit *jit)
{
	struct library *library = object_create(&library_type, NULL);
	CUresult result = driver_check() ?: jit_check(jit);
	struct context *context;
	struct module *module;

	if (!library) {
		free(copy);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	library->image = image;
	library->copy = copy;
	if (!result && (jit->count || image_is_text(image)) && !context_current(&context))
		result = library_module(library, context, jit, &module);
	if (!result)
		result = answer(out, (CUlibrary)library);
	if (result)
		object_destroy(library);
	return result;
}

/* The only other option serves unified function pointers. */
static bool is_preserved(const CUlibraryOption *options, void *const *values, unsigned int count)
{
	for (unsigned int i = 0; options && values && i < count; i++)
		if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i])
			return true;
	return false;
}

CUresult cuLibraryLoadData(CUlibrary *out, const void *data, CUjit_option *options, void **values,
			   unsigned int count, CUlibraryOption *own_options, void **own_values,
			   unsigned int own_count)
{
	struct image image;
	CUresult result = image_measure(data, &image);
	void *copy = NULL;

	if (result)
		return result;
	if (!is_preserved(own_options, own_values, own_count)) {
		copy = malloc(image.size);
		if (!copy)
			return CUDA_ERROR_OUT_OF_MEMORY;
		image.data = memcpy(copy, image.data, image.size);
	}
	return library_create(out, image, copy, &(struct jit){ count, options, values });
}

CUresult cuLibraryLoadFromFile(CUlibrary *out, const char *path, CUjit_option *options,
			       void **values, unsigned int count, CUlibraryOption *own_options,
			       void **own_values, unsigned int own_count)
{
	struct image image;

	return image_read(path, &image)
		       ?: library_create(out, image, (void *)image.data,
					 &(struct jit){ count, options, values });
}

CUresult cuLibraryUnload(CUlibrary handle)
{
	struct library *library;
	CUresult result = library_get(handle, &library);

	if (!result)
		object_destroy(library);
	return result;
}

CUresult cuLibraryGetModule(CUmodule *out, CUlibrary handle)
{
	struct context *context;

	return context_current(&context) ?: library_any_module(handle, out);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary handle, const char *name)
{
	CUmodule module;

	return cuLibraryGetModule(&module, handle)
		       ?: cuModuleGetGlobal_v2(address, size, module, name);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct kernel *)a)->name, ((const struct kernel *)b)->name);
}

static struct kernel *kernel_intern(struct library *library, const char *name)
{
	struct kernel **found = NULL, *kernel = object_create(&kernel_type, NULL);

	if (!kernel)
		return NULL;
	kernel->library = library;
	kernel->name = strdup(name);
	pthread_mutex_lock(&modules_lock);
	if (kernel->name)
		found = tsearch(kernel, &library->kernels, by_name);
	if (!found || *found != kernel)
		object_destroy(kernel);
	kernel = found ? *found : NULL;
	pthread_mutex_unlock(&modules_lock);
	return kernel;
}

CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary handle, const char *name)
{
	struct kernel *kernel;
	CUfunction function;
	CUmodule module;
	CUresult result =
		library_any_module(handle, &module) ?: cuModuleGetFunction(&function, module, name);

	if (result)
		return result;
	kernel = kernel_intern((struct library *)handle, name);
	return kernel ? answer(out, (CUkernel)kernel) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLibraryGetKernelCount(unsigned int *count, CUlibrary handle)
{
	CUmodule module;

	return library_any_module(handle, &module) ?: cuModuleGetFunctionCount(count, module);
}

CUresult cuLibraryEnumerateKernels(CUkernel *out, unsigned int most, CUlibrary handle)
{
	CUfunction *functions = calloc(most + (size_t)1, sizeof(CUfunction));
	CUmodule module;
	CUresult result;

	if (!functions)
		return CUDA_ERROR_OUT_OF_MEMORY;
	result = (out ? library_any_module(handle, &module) : CUDA_ERROR_INVALID_VALUE)
			 ?: cuModuleEnumerateFunctions(functions, most, module);
	for (size_t i = 0; functions[i] && !result; i++)
		result = cuLibraryGetKernel(&out[i], handle,
					    ((struct function *)functions[i])->name);
	free(functions);
	return result;
}

/* The caller holds modules_lock. A function takes its kernel's settings once. */
static CUresult kernel_bind(struct kernel *kernel, struct module *module, struct function **out)
{
	CUresult result = module_function(module, kernel->name, out);

	if (result || (*out)->bound == kernel)
		return result;
	for (const struct setting *setting = kernel->settings; setting; setting = setting->next)
		if (setting->device == module->object.context->device)
			function_set_attribute(*out, setting->attribute, setting->value);
	(*out)->bound = kernel;
	return CUDA_SUCCESS;
}

CUresult kernel_function(CUkernel handle, struct context *context, struct function **out)
{
	struct module *module;
	struct kernel *kernel;
	CUresult result =
		kernel_get(handle, &kernel) ?: (context ? CUDA_SUCCESS : context_on(-1, &context));

	if (result)
		return result;
	*out = object_of(kernel->last, &function_type);
	if (likely(*out && (*out)->bound == kernel && (*out)->object.context == context))
		return CUDA_SUCCESS;
	result = library_module(kernel->library, context, NULL, &module);
	if (result)
		return result;
	pthread_mutex_lock(&modules_lock);
	result = kernel_bind(kernel, module, out);
	pthread_mutex_unlock(&modules_lock);
	if (!result)
		kernel->last = *out;
	return result;
}

static CUresult kernel_on(CUkernel handle, CUdevice ordinal, struct function **out)
{
	struct context *context;
	struct device *device;

	return device_get(ordinal, &device) ?: context_on(ordinal, &context) ?:
		       kernel_function(handle, context, out);
}

CUresult cuKernelGetFunction(CUfunction *out, CUkernel handle)
{
	struct function *function;
	struct context *context;

	return context_current(&context) ?: kernel_function(handle, context, &function) ?:
		       answer(out, (CUfunction)function);
}

CUresult cuKernelGetLibrary(CUlibrary *out, CUkernel handle)
{
	struct kernel *kernel;

	return kernel_get(handle, &kernel) ?: answer(out, (CUlibrary)kernel->library);
}

CUresult cuKernelGetName(const char **name, CUkernel handle)
{
	struct kernel *kernel;

	return kernel_get(handle, &kernel) ?: answer(name, kernel->name);
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size)
{
	return cuFuncGetParamInfo((CUfunction)handle, index, offset, size);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel handle,
			      CUdevice ordinal)
{
	struct function *function;

	return kernel_on(handle, ordinal, &function)
		       ?: cuFuncGetAttribute(value, attribute, (CUfunction)function);
}

/* The caller holds modules_lock. */
static CUresult kernel_remember(struct kernel *kernel, struct setting wanted)
{
	struct setting **at = &kernel->settings;

	while (*at && ((*at)->device != wanted.device || (*at)->attribute != wanted.attribute))
		at = &(*at)->next;
	if (*at)
		wanted.next = (*at)->next;
	else
		*at = malloc(sizeof(wanted));
	if (!*at)
		return CUDA_ERROR_OUT_OF_MEMORY;
	**at = wanted;
	return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle,
			      CUdevice ordinal)
{
	struct kernel *kernel = (struct kernel *)handle;
	struct function *function;
	struct device *device;
	CUresult result = kernel_on(handle, ordinal, &function)
				  ?: function_set_attribute(function, attribute, value);

	if (result)
		return result;
	device = function->object.context->device;
	pthread_mutex_lock(&modules_lock);
	result = kernel_remember(kernel, (struct setting){ NULL, device, attribute, value });
	for_each_context(context) {
		struct module *module =
			object_find(context, &module_type, is_load_of, kernel->library);

		if (module && context->device == device && !kernel_bind(kernel, module, &function))
			function_set_attribute(function, attribute, value);
	}
	pthread_mutex_unlock(&modules_lock);
	return result;
}

CUresult cuKernelSetCacheConfig(CUkernel handle, CUfunc_cache config, CUdevice ordinal)
{
	struct function *function;

	return kernel_on(handle, ordinal, &function)
		       ?: cuFuncSetCacheConfig((CUfunction)function, config);
}
