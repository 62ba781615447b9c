// SPDX-License-Identifier: MIT
/* Where the worker finds NVIDIA's libraries and when it refuses to, and the stand-ins' symbols. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "compat/math/cudnn/cudnn.h"
#include "rig.h"

static int load(const struct daemon *daemon, uint32_t flags)
{
	struct raw raw;

	raw_open(&raw, daemon);
	assert_ok(raw_attach(&raw, flags, ""));
	return IOCTL(&raw, LIBRARY, library, 0);
}

TEST(the_simulator_says_that_it_has_no_libraries)
{
	rig_load(daemon_own_sim(NULL));
	stderr_catch();
	EXPECT(CUBLAS_STATUS_NOT_SUPPORTED, cublasCreate_v2, &handle);
	ck_assert_str_eq(stderr_caught(),
			 "gpuplex: NVIDIA's math libraries need a real GPU, and this "
			 "one is simulated\n");
}

TEST_LOOP(a_guarded_context_has_libraries_only_if_the_admin_says_so, 2)
{
	assert_errno(load(mock_daemon(_i ? "[libraries]\nin_guarded = yes\n" : NULL),
			  GPUPLEX_ATTACH_GUARD),
		     _i ? 0 : EPERM);
	if (!_i)
		assert_contains(raw_why.abi.message, "in_guarded");
}

static const struct daemon *daemon_with_path(const char *folder)
{
	static char config[PATH_MAX + 32];

	snprintf(config, sizeof(config), "[libraries]\npath = %s\n", folder);
	return mock_daemon(config);
}

TEST(a_configured_folder_is_the_only_place_and_may_be_mended)
{
	const struct daemon *daemon = daemon_with_path("/proc/self/cwd/later");
	char path[PATH_MAX];

	assert_errno(load(daemon, 0), EOPNOTSUPP);
	assert_contains(raw_why.abi.message, "later/libcublasLt.so.13");
	assert_contains(raw_why.abi.message, "[libraries]");
	snprintf(path, sizeof(path), "%s/later", daemon->dir);
	ck_assert_int_eq(symlink(".", path), 0);
	assert_ok(load(daemon, 0));
}

TEST(the_worker_never_takes_a_stand_in_for_a_library)
{
	char folder[PATH_MAX];

	ck_assert(realpath(test_product("lib/gpuplex"), folder));
	assert_errno(load(daemon_with_path(folder), 0), EOPNOTSUPP);
}

static void *open_stand_in(const char *soname)
{
	char path[PATH_MAX];
	void *library;

	snprintf(path, sizeof(path), "lib/gpuplex/%s", soname);
	library = dlopen(test_product(path), RTLD_NOW);
	ck_assert_msg(library, "%s", dlerror());
	return library;
}

TEST_LOOP(a_call_that_is_not_covered_has_nvidias_version_and_names_itself_once, 3)
{
	static const struct {
		const char *soname, *symbol;
		unsigned int status;
	} cases[] = {
		{ "libcublas.so.13", "cublasSgbmv_v2_64", CUBLAS_STATUS_NOT_SUPPORTED },
		{ "libcublasLt.so.13", "cublasLtMatrixTransform", CUBLAS_STATUS_NOT_SUPPORTED },
		{ "libcudnn.so.9", "cudnnCreate", CUDNN_STATUS_NOT_SUPPORTED },
	};
	unsigned int (*call)(void) =
		dlvsym(open_stand_in(cases[_i].soname), cases[_i].symbol, cases[_i].soname);
	char line[128];

	stderr_catch();
	ck_assert(call && call() == cases[_i].status && call() == cases[_i].status);
	snprintf(line, sizeof(line), "gpuplex: %s is not supported\n", cases[_i].symbol);
	ck_assert_str_eq(stderr_caught(), line);
}

TEST(the_cudnn_stand_in_gives_a_version_and_turns_pytorch_away)
{
	void *cudnn = open_stand_in("libcudnn.so.9");
	typeof(cudnnGetProperty) *property = dlsym(cudnn, "cudnnGetProperty");
	typeof(cudnnGetVersion) *version = dlsym(cudnn, "cudnnGetVersion");
	bool (*enabled)(const void *) = dlsym(cudnn, "_ZNK2at7Context16userEnabledCuDNNEv");
	int major, minor;

	ck_assert(!property(MAJOR_VERSION, &major) && !property(MINOR_VERSION, &minor));
	ck_assert_uint_eq(version(), major * 10000 + minor * 100);
	ck_assert(enabled && !enabled(NULL));
}
