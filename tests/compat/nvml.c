// SPDX-License-Identifier: MIT
/* The stand-in for NVML. On a GPU, what is the same for any client is asked of NVIDIA's too. */
#include "compat/nvml/nvml.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rig.h"
#include "util/uuid.h"

static void *library;

static void *find(const char *name)
{
	void *function = dlsym(library, name);

	ck_assert_msg(function, "%s", dlerror());
	return function;
}

#define NVML(result, call, ...) \
	ck_assert_int_eq(((__typeof__(call) *)find(#call))(__VA_ARGS__), NVML_##result)

/* After driver_load(), which names the daemon. */
static void nvml_load(bool nvidia)
{
	library =
		dlopen(nvidia ? "libnvidia-ml.so.1" : test_product("lib/gpuplex/libnvidia-ml.so.1"),
		       RTLD_NOW);
	if (!library && nvidia)
		test_skip("NVIDIA's libnvidia-ml.so.1 is not installed");
	ck_assert_msg(library, "%s", dlerror());
}

TEST_LOOP(nvml_and_the_driver_name_a_gpu_alike, backend_is("cuda") ? 2 : 1)
{
	char wanted[96], got[96];
	struct nvml_device *device, *same;
	struct nvml_pci pci;
	unsigned int count;
	CUdevice ordinal;
	CUuuid uuid;

	driver_load(_i, daemon_shared());
	nvml_load(_i);
	NVML(ERROR_UNINITIALIZED, nvmlDeviceGetCount_v2, &count);
	NVML(SUCCESS, nvmlInit_v2);
	NVML(SUCCESS, nvmlDeviceGetCount_v2, &count);
	NVML(ERROR_INVALID_ARGUMENT, nvmlDeviceGetHandleByIndex_v2, count, &device);

	OK(cuInit, 0);
	OK(cuDeviceGetUuid_v2, &uuid, 0);
	NVML(SUCCESS, nvmlDeviceGetHandleByUUID, uuid_format(wanted, (uint8_t *)uuid.bytes),
	     &device);
	NVML(SUCCESS, nvmlDeviceGetUUID, device, got, sizeof(got));
	ck_assert_str_eq(got, wanted);
	OK(cuDeviceGetName, wanted, sizeof(wanted), 0);
	NVML(ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetName, device, got, 2);
	NVML(SUCCESS, nvmlDeviceGetName, device, got, sizeof(got));
	ck_assert_str_eq(got, wanted);
	NVML(SUCCESS, nvmlDeviceGetPciInfo_v3, device, &pci);
	OK(cuDeviceGetByPCIBusId, &ordinal, pci.short_text);
	NVML(SUCCESS, nvmlDeviceGetHandleByPciBusId_v2, pci.text, &same);
	ck_assert(ordinal == 0 && same == device);
	NVML(SUCCESS, nvmlShutdown);
	NVML(ERROR_UNINITIALIZED, nvmlShutdown);
}

static struct nvml_device *nvml_start(void)
{
	struct nvml_device *device;

	nvml_load(false);
	NVML(SUCCESS, nvmlInit_v2);
	NVML(SUCCESS, nvmlDeviceGetHandleByIndex_v2, 0, &device);
	return device;
}

static bool has_used(struct nvml_device *device, uint64_t used)
{
	struct nvml_memory memory;

	NVML(SUCCESS, nvmlDeviceGetMemoryInfo, device, &memory);
	ck_assert(memory.total == 64 * MIB && memory.free == memory.total - memory.used);
	return memory.used == used;
}

TEST(nvml_shows_a_job_its_quota_and_its_own_processes)
{
	struct nvml_memory_v2 unversioned = { 0 };
	struct nvml_process processes[2];
	struct nvml_device *device;
	struct gpuplex *outsider;
	unsigned int count = 0;
	CUdeviceptr address;
	uint64_t elsewhere;
	CUcontext second;

	driver_load(false, daemon_shared());
	ck_assert(!gpuplex_open(&outsider) && !gpuplex_alloc(outsider, 8 * MIB, &elsewhere));
	job_enter(0, 64 * MIB);
	device = nvml_start();
	ck_assert(has_used(device, 0));
	driver_start();
	OK(cuMemAlloc_v2, &address, 16 * MIB);
	OK(cuCtxCreate_v2, &second, 0, 0);
	OK(cuMemAlloc_v2, &address, 4 * MIB);
	EVENTUALLY(has_used(device, 20 * MIB));
	NVML(ERROR_ARGUMENT_VERSION_MISMATCH, nvmlDeviceGetMemoryInfo_v2, device, &unversioned);

	NVML(ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetComputeRunningProcesses_v3, device, &count,
	     NULL);
	ck_assert_uint_eq(count, 1);
	NVML(SUCCESS, nvmlDeviceGetComputeRunningProcesses_v3, device, &count, processes);
	ck_assert(processes[0].pid == (uint32_t)getpid() && processes[0].memory == 20 * MIB);
	gpuplex_close(outsider);
}

TEST(a_child_can_use_cuda_and_nvml_after_its_parent_has_counted_the_gpus)
{
	struct nvml_utilization load;
	struct nvml_device *device;
	pid_t child;

	driver_load(false, daemon_shared());
	device = nvml_start();
	child = child_fork();
	if (!child) {
		NVML(SUCCESS, nvmlDeviceGetUtilizationRates, device, &load);
		ck_assert_uint_eq(load.gpu, 0);
		driver_start();
		expect_mixed(new_words(), "");
		_exit(0);
	}
	ck_assert_int_eq(child_wait(child), 0);
}

TEST(nvml_says_what_it_lacks)
{
	enum nvml_result (*temperature)(void);

	driver_load(false, daemon_shared());
	nvml_load(false);
	temperature = find("nvmlDeviceGetTemperature");
	stderr_catch();
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(temperature(), NVML_ERROR_NOT_SUPPORTED);
	ck_assert_str_eq(stderr_caught(), "gpuplex: nvmlDeviceGetTemperature is not supported\n");
	setenv("GPUPLEX_DEVICE", "/nonexistent", 1);
	NVML(ERROR_DRIVER_NOT_LOADED, nvmlInit_v2);
	assert_contains(stderr_caught(), "/nonexistent");
}
