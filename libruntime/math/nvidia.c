// SPDX-License-Identifier: MIT
/* Loading NVIDIA's math libraries. Only the configuration has a say in where they come from. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "math/engine.h"
#include "nvidia/driver.h"
#include "util/os.h"

#define TOOLKIT_FOLDER "/usr/local/cuda/lib64"

/* Each comes after those that it needs, so that all are from the one folder. */
static const char *const sonames[] = { "libcublasLt.so.13", "libcublas.so.13" };
static void *libraries[ARRAY_SIZE(sonames)];

struct nvidia nvidia;

static void *find(const char *name)
{
	void *symbol = NULL;

	for (size_t i = 0; !symbol && i < ARRAY_SIZE(libraries); i++)
		symbol = dlsym(libraries[i], name);
	return symbol;
}

static int open_library(const char *folder, const char *soname, void **out, struct detail *why)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s%s", folder, *folder ? "/" : "", soname);
	*out = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!*out)
		return detail_fail(why, EOPNOTSUPP, "%s", dlerror());
	/* Our stand-ins need our libcuda.so.1, so dlsym() finds its mark through them. */
	if (!dlsym(*out, STAND_IN_MARK))
		return 0;
	dlclose(*out);
	return detail_fail(why, EOPNOTSUPP, "%s is gpuplex's own stand-in", path);
}

static int open_libraries(const char *folder, struct detail *why)
{
	for (size_t i = 0; i < ARRAY_SIZE(sonames); i++) {
		int err = open_library(folder, sonames[i], &libraries[i], why);

		if (!err)
			continue;
		while (i--)
			dlclose(libraries[i]);
		return err;
	}
	return 0;
}

static int find_functions(struct detail *why)
{
	static const struct {
		const char *name;
		void **slot;
	} functions[] = {
#define X(symbol, params) { #symbol, (void **)&nvidia.symbol },
		MATH_FUNCTIONS(X)
#undef X
	};
	uint32_t count = MATH_CALL_FIRST;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		*functions[i].slot = find(functions[i].name);
		if (!*functions[i].slot)
			return detail_fail(why, EOPNOTSUPP, "they lack %s", functions[i].name);
	}
	while (math_call_find(count))
		count++;
	nvidia.calls = calloc(count, sizeof(*nvidia.calls));
	if (!nvidia.calls)
		return os_fail(why, ENOMEM, "cannot list their functions");
	while (--count)
		nvidia.calls[count] = find(math_call_find(count)->name);
	return 0;
}

int nvidia_load(const char *folder, struct detail *why)
{
	int err;

	if (nvidia.calls)
		return 0;
	err = open_libraries(folder, why);
	if (err && !*folder)
		err = open_libraries(TOOLKIT_FOLDER, why);
	err = err ?: find_functions(why);
	if (err)
		detail_prefix(why, "the daemon cannot load NVIDIA's math libraries; \"path\" under "
				   "[libraries] in its configuration says where they are");
	return err;
}
