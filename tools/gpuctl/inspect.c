// SPDX-License-Identifier: MIT
#include <string.h>

#include "module.h"

struct inspection {
	const char *path;
	bool json;
};

static const struct column columns[] = {
	{ "KERNEL", "name", COLUMN_TEXT },
	{ "THREADS", "max_threads", COLUMN_NUMBER },
	{ "REGISTERS", "registers", COLUMN_NUMBER },
	{ "SHARED", "shared", COLUMN_BYTES },
	{ "LOCAL", "local", COLUMN_BYTES },
	{ "PARAMETERS (SIZE@OFFSET)", "parameters", COLUMN_TEXT },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct inspection *inspection = state->input;

	if (key == OPTION_JSON)
		inspection->json = true;
	else if (key == ARGP_KEY_ARG && !inspection->path)
		inspection->path = arg;
	else if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "no module given");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static json_t *json_kernel(const struct gpuplex_kernel *kernel, bool json)
{
	const struct gpuplex_kernel_info *info = gpuplex_kernel_describe(kernel);
	const struct gpuplex_param *params = gpuplex_kernel_params(kernel);
	const char *name = gpuplex_kernel_name(kernel);
	json_t *list = json_array();

	for (uint32_t i = 0; i < info->params; i++)
		json_array_append_new(
			list, json ? json_pack("{si si}", "size", params[i].size, "offset",
					       params[i].offset)
				   : json_sprintf("%u@%u", params[i].size, params[i].offset));
	return json_pack("{so si si si si so}", "name", json_text(name, strlen(name)),
			 "max_threads", info->max_threads, "registers", info->registers, "shared",
			 info->static_shared, "local", info->local_size, "parameters", list);
}

static int list_kernels(struct gpuplex_module *module, bool json)
{
	json_t *rows = json_array();

	for (unsigned int i = 0; i < gpuplex_module_kernel_count(module); i++) {
		struct gpuplex_kernel *kernel;

		if (gpuplex_module_kernel_at(module, i, &kernel)) {
			json_decref(rows);
			return library_fail();
		}
		json_array_append_new(rows, json_kernel(kernel, json));
	}
	return output_table(rows, columns, json);
}

int inspect_main(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "json", OPTION_JSON, NULL, 0, "Print JSON", 0 },
		{ 0 },
	};
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.args_doc = "MODULE",
		.doc = "List the kernels of a module and their parameters, as the daemon loads it. "
		       "MODULE is PTX, a cubin, a fatbin or, with NVRTC installed, a .cu file.",
	};
	struct inspection inspection = { 0 };
	struct gpuplex_module *module;
	struct gpuplex *client;
	int status;

	options_parse(&argp, argc, argv, &inspection);
	status = module_open(inspection.path, &client, &module);
	if (!status)
		status = list_kernels(module, inspection.json);
	gpuplex_close(client);
	return status;
}
