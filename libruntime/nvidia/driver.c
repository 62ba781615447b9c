// SPDX-License-Identifier: MIT
#include "nvidia/driver.h"

#include <dlfcn.h>

struct cuda_driver cu;
static void *library;

void *cuda_driver_symbol(const char *name)
{
	return dlsym(library, name);
}

int cuda_driver_load(struct detail *why)
{
	static const struct {
		const char *name;
		void **slot;
	} functions[] = {
#define X(symbol, params) { #symbol, (void **)&cu.symbol },
		CUDA_FUNCTIONS(X)
#undef X
	};

	library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return detail_fail(why, ENODEV, "cannot load NVIDIA's driver: %s", dlerror());
	if (cuda_driver_symbol(STAND_IN_MARK))
		return detail_fail(why, ENODEV,
				   "libcuda.so.1 is gpuplex's own stand-in; take its folder out of "
				   "the daemon's LD_LIBRARY_PATH");

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		*functions[i].slot = cuda_driver_symbol(functions[i].name);
		if (!*functions[i].slot)
			return detail_fail(why, ENODEV,
					   "NVIDIA's driver lacks %s; gpuplex needs release 550 "
					   "(CUDA 12.4) or later",
					   functions[i].name);
	}
	return CUDA_CALL(why, cuInit, 0);
}
