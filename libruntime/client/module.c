// SPDX-License-Identifier: MIT
/* Modules, their kernels and their variables. */
#include "client/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/**
 * struct gpuplex_module - a loaded module
 * @node: in its client's list
 * @client: its owner
 * @handle: the daemon's name for it
 * @kernel_count: entries in @kernels
 * @kernels: by index; NULL until somebody looks for one
 */
struct gpuplex_module {
	struct list node;
	struct gpuplex *client;
	uint32_t handle;
	uint32_t kernel_count;
	struct gpuplex_kernel *_Atomic kernels[];
};

int gpuplex_module_load(struct gpuplex *client, const void *image, size_t size,
			struct gpuplex_module **out)
{
	struct gpuplex_ioc_module_load load = { .size = size };
	struct gpuplex_module *module;
	int ret = gx_check(client);

	if (ret)
		return ret;
	if (size > GPUPLEX_MAX_MODULE)
		return gx_fail(E2BIG, "a module has at most %u bytes, and this one has %zu",
			       GPUPLEX_MAX_MODULE, size);
	load.fd = gx_memfd("gpuplex-module", image, size);
	if (load.fd < 0)
		return load.fd;
	ret = gx_ioctl(client, GPUPLEX_IOC_MODULE_LOAD, &load);
	close(load.fd);
	if (ret)
		return ret;

	module = calloc(1, sizeof(*module) + load.kernels * sizeof(module->kernels[0]));
	if (!module) {
		gx_discard(client, GPUPLEX_IOC_MODULE_UNLOAD, load.handle);
		return gx_no_memory();
	}
	module->client = client;
	module->handle = load.handle;
	module->kernel_count = load.kernels;
	gx_list_add(client, &client->modules, &module->node);
	*out = module;
	return 0;
}

int gpuplex_module_log(struct gpuplex *client, char **log)
{
	struct gpuplex_ioc_text text = { .source = GPUPLEX_TEXT_LOG };
	char *all = NULL;
	size_t size = 0;

	do {
		char *grown;
		int ret;

		text.offset = size;
		ret = gx_ioctl(client, GPUPLEX_IOC_TEXT, &text);
		grown = ret ? NULL : realloc(all, size + text.size + 1);
		if (!grown) {
			free(all);
			return ret ? ret : gx_no_memory();
		}
		all = grown;
		memcpy(all + size, text.data, text.size);
		size += text.size;
	} while (text.size);
	all[size] = '\0';
	*log = all;
	return 0;
}

static void module_free(struct gpuplex_module *module)
{
	gx_list_del(module->client, &module->node);
	for (uint32_t i = 0; i < module->kernel_count; i++)
		free(module->kernels[i]);
	free(module);
}

int gpuplex_module_unload(struct gpuplex_module *module)
{
	struct gpuplex_ioc_destroy unload = { .handle = module->handle };
	struct gpuplex *client = module->client;
	int ret = gx_check(client);

	if (ret)
		return ret;
	module_free(module);
	return gx_insist(client, GPUPLEX_IOC_MODULE_UNLOAD, &unload);
}

void gx_modules_release(struct gpuplex *client)
{
	list_for_each(struct gpuplex_module, module, &client->modules, node)
		module_free(module);
}

static int kernel_read_params(struct gpuplex_kernel *kernel)
{
	for (uint32_t first = 0; first < kernel->info.params; first += GPUPLEX_PARAMS_CHUNK) {
		struct gpuplex_ioc_params chunk = { .kernel = kernel->handle, .first = first };
		size_t count = min_u64(kernel->info.params - first, GPUPLEX_PARAMS_CHUNK);
		int ret = gx_ioctl(kernel->client, GPUPLEX_IOC_PARAMS, &chunk);

		if (ret)
			return ret;
		memcpy(&kernel->params[first], chunk.params, count * sizeof(chunk.params[0]));
	}
	return 0;
}

static int kernel_create(struct gpuplex *client, const struct gpuplex_ioc_kernel *found,
			 struct gpuplex_kernel **out)
{
	size_t params_size = found->info.params * sizeof(struct gpuplex_param);
	size_t length = strnlen(found->name, sizeof(found->name));
	struct gpuplex_kernel *kernel = calloc(1, sizeof(*kernel) + params_size + length + 1);
	int ret;

	if (!kernel)
		return gx_no_memory();
	kernel->client = client;
	kernel->handle = found->handle;
	kernel->info = found->info;
	kernel->name = memcpy((char *)kernel->params + params_size, found->name, length);
	ret = kernel_read_params(kernel);
	if (ret) {
		free(kernel);
		return ret;
	}
	*out = kernel;
	return 0;
}

static int kernel_find(struct gpuplex_module *module, struct gpuplex_ioc_kernel *request,
		       struct gpuplex_kernel **out)
{
	struct gpuplex_kernel *known, *fresh;
	int ret;

	request->module = module->handle;
	ret = gx_ioctl(module->client, GPUPLEX_IOC_KERNEL, request);
	if (ret)
		return ret;
	known = module->kernels[request->index];
	if (!known) {
		ret = kernel_create(module->client, request, &fresh);
		if (ret)
			return ret;
		if (atomic_compare_exchange_strong(&module->kernels[request->index], &known, fresh))
			known = fresh;
		else
			free(fresh);
	}
	*out = known;
	return 0;
}

static int symbol_copy(char symbol[GPUPLEX_MAX_SYMBOL], const char *name)
{
	size_t size = strlen(name) + 1;

	if (size > GPUPLEX_MAX_SYMBOL)
		return gx_fail(E2BIG, "a symbol's name has at most %d bytes",
			       GPUPLEX_MAX_SYMBOL - 1);
	memcpy(symbol, name, size);
	return 0;
}

int gpuplex_module_kernel(struct gpuplex_module *module, const char *name,
			  struct gpuplex_kernel **out)
{
	struct gpuplex_ioc_kernel request = { 0 };
	int ret = symbol_copy(request.name, name);

	return ret ? ret : kernel_find(module, &request, out);
}

unsigned int gpuplex_module_kernel_count(const struct gpuplex_module *module)
{
	return module->kernel_count;
}

int gpuplex_module_kernel_at(struct gpuplex_module *module, unsigned int index,
			     struct gpuplex_kernel **out)
{
	struct gpuplex_ioc_kernel request = { .flags = GPUPLEX_KERNEL_BY_INDEX, .index = index };

	return kernel_find(module, &request, out);
}

int gpuplex_module_global(struct gpuplex_module *module, const char *name, uint64_t *address,
			  uint64_t *size)
{
	struct gpuplex_ioc_global global = { .module = module->handle };
	int ret = symbol_copy(global.name, name);

	if (!ret)
		ret = gx_ioctl(module->client, GPUPLEX_IOC_GLOBAL, &global);
	if (ret)
		return ret;
	*address = global.address;
	if (size)
		*size = global.size;
	return 0;
}

const char *gpuplex_kernel_name(const struct gpuplex_kernel *kernel)
{
	return kernel->name;
}

const struct gpuplex_kernel_info *gpuplex_kernel_describe(const struct gpuplex_kernel *kernel)
{
	return &kernel->info;
}

const struct gpuplex_param *gpuplex_kernel_params(const struct gpuplex_kernel *kernel)
{
	return kernel->params;
}
