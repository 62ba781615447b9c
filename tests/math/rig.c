// SPDX-License-Identifier: MIT
#include "rig.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/embed.h"

EMBED(mock_library, MOCK_MATH);

struct math_api api;
cublasHandle_t handle;
void *workspace;

static const char *const sonames[] = { "libcuda.so.1", "libcublasLt.so.13", "libcublas.so.13" };
static void *libraries[ARRAY_SIZE(sonames)];

const struct daemon *mock_daemon(const char *config)
{
	static char setting[160];
	struct daemon daemon;

	daemon_prepare(&daemon, &(struct daemon_options){
					.config = config, .backend = "cuda", .env = setting });
	snprintf(setting, sizeof(setting), "LD_LIBRARY_PATH=%s", daemon.dir);
	/* One file is all three, so that the libraries know when the driver captures. */
	for (size_t i = 0; i < ARRAY_SIZE(sonames); i++) {
		const char *path = daemon_file(&daemon, sonames[i]);

		if (i)
			ck_assert_int_eq(symlink(sonames[0], path), 0);
		else
			file_write(path, mock_library, EMBED_SIZE(mock_library));
	}
	return daemon_adopt(&daemon);
}

const struct daemon *any_daemon(void)
{
	return backend_is("cuda") ? daemon_shared() : mock_daemon(NULL);
}

void *rig_symbol(const char *name)
{
	void *symbol = NULL;

	for (size_t i = 0; !symbol && i < ARRAY_SIZE(libraries); i++)
		symbol = dlsym(libraries[i], name);
	return symbol;
}

static void *open_nvidias(const char *soname)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/usr/local/cuda/lib64/%s", soname);
	return dlopen(soname, RTLD_NOW) ?: dlopen(path, RTLD_NOW);
}

static void *open_ours(const char *soname)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "lib/gpuplex/%s", soname);
	return dlopen(test_product(path), RTLD_NOW);
}

static void *need_symbol(const char *name)
{
	void *symbol = rig_symbol(name);

	ck_assert_msg(symbol, "the libraries lack %s", name);
	return symbol;
}

void rig_load(const struct daemon *daemon)
{
	if (daemon)
		setenv("GPUPLEX_DEVICE", daemon->path, 1);
	for (size_t i = 0; i < ARRAY_SIZE(sonames); i++) {
		libraries[i] = daemon ? open_ours(sonames[i]) : open_nvidias(sonames[i]);
		ck_assert_msg(libraries[i], "%s", dlerror());
	}
	ck_assert(!daemon == !rig_symbol("gpuplex_stand_in"));
#define X(symbol, ...) api.symbol = need_symbol(#symbol);
#define CALL X
	DRIVER_FUNCTIONS(X)
	MATH_FUNCTIONS(X)
	MATH_CLIENT_FUNCTIONS(X)
	CUBLAS_CALLS
}

void rig_start(const struct daemon *daemon)
{
	rig_load(daemon);
	OK(cublasCreate_v2, &handle);
	workspace = device_new(NULL, WORKSPACE_SIZE);
	OK(cublasSetWorkspace_v2, handle, workspace, WORKSPACE_SIZE);
}

void *device_new(const void *data, size_t size)
{
	CUdeviceptr address;

	OK(cuMemAlloc_v2, &address, size);
	if (data)
		OK(cuMemcpyHtoD_v2, address, data, size);
	return u64_to_ptr(address);
}

void device_read(void *host, const void *device, size_t size)
{
	OK(cuMemcpyDtoH_v2, host, ptr_to_u64(device), size);
}

void expect_floats(const void *device, const float *wanted, size_t count)
{
	float *got = calloc(count, sizeof(*got));

	device_read(got, device, count * sizeof(*got));
	for (size_t i = 0; i < count; i++)
		ck_assert_msg(got[i] == wanted[i], "number %zu is %g, not %g", i, got[i],
			      wanted[i]);
	free(got);
}

struct report last_report(void)
{
	struct report report;

	device_read(&report, (char *)workspace + WORKSPACE_SIZE - sizeof(report), sizeof(report));
	return report;
}
