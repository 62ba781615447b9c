// SPDX-License-Identifier: MIT
#include "broker/nvml.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/packet.h"
#include "util/uuid.h"
#include "worker/protocol.h"

#define NVML_VALUE_NOT_AVAILABLE UINT64_MAX
#define MAX_ASKED 4096

/* nvmlMemory_v2_t, which unlike the first version leaves the driver's own share out of @used. */
struct nvml_memory {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

/* nvmlProcessInfo_t */
struct nvml_process {
	unsigned int pid;
	unsigned long long memory;
	unsigned int gpu_instance, compute_instance;
};

static struct {
	int (*init)(void);
	const char *(*error_string)(int result);
	int (*find)(const char *uuid, void **device);
	int (*memory)(void *device, struct nvml_memory *memory);
	int (*processes[2])(void *device, unsigned int *count, struct nvml_process *processes);
} nvml;

static void tell(uint32_t type, const void *payload, size_t size)
{
	if (packet_send(WORKER_FD, &(struct gpuplex_msg){ .type = type }, payload, size, -1, 0))
		_exit(EXIT_FAILURE);
}

static int nvml_load(const char *name, struct detail *why)
{
	void *library = dlopen(name, RTLD_NOW);
	int result;

	if (!library)
		return detail_fail(why, ENODEV, "%s", dlerror());
	nvml.init = dlsym(library, "nvmlInit_v2");
	nvml.error_string = dlsym(library, "nvmlErrorString");
	nvml.find = dlsym(library, "nvmlDeviceGetHandleByUUID");
	nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo_v2");
	nvml.processes[0] = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3");
	nvml.processes[1] = dlsym(library, "nvmlDeviceGetGraphicsRunningProcesses_v3");
	if (!nvml.init || !nvml.error_string || !nvml.find || !nvml.memory || !nvml.processes[0])
		return detail_fail(why, ENODEV, "%s lacks a function that is needed", name);
	result = nvml.init();
	return result ? detail_fail(why, ENODEV, "nvmlInit: %s", nvml.error_string(result)) : 0;
}

static void *find_device(const uint8_t *uuid)
{
	char name[UUID_TEXT_SIZE];
	void *device = NULL;

	return nvml.find(uuid_format(name, uuid), &device) ? NULL : device;
}

/* A process that both computes and draws is in both lists, with the same memory. */
static void add_process(struct monitor_gpu *gpu, const struct nvml_process *process, size_t listed)
{
	for (size_t i = 0; i < listed; i++)
		if (gpu->processes[i].pid == process->pid)
			return;
	if (gpu->count < MONITOR_MAX_PROCESSES)
		gpu->processes[gpu->count++] = (struct monitor_process){
			process->pid,
			process->memory == NVML_VALUE_NOT_AVAILABLE ? 0 : process->memory
		};
}

static void look_at(uint32_t index, void *device)
{
	static struct nvml_process processes[MAX_ASKED];
	struct nvml_memory memory = { .version = sizeof(memory) | 2U << 24 };
	struct monitor_gpu gpu = { .index = index };

	if (!device || nvml.memory(device, &memory))
		return;
	gpu.used = memory.used;
	for (size_t kind = 0; kind < ARRAY_SIZE(nvml.processes); kind++) {
		unsigned int count = MAX_ASKED, listed = gpu.count;

		if (!nvml.processes[kind] || nvml.processes[kind](device, &count, processes))
			continue;
		for (unsigned int i = 0; i < min_u64(count, MAX_ASKED); i++)
			add_process(&gpu, &processes[i], listed);
	}
	tell(MONITOR_GPU, &gpu, sizeof(gpu));
}

void monitor_main(void)
{
	static struct packet packet;
	void *devices[GPUPLEX_MAX_GPUS];
	struct monitor_setup setup;
	struct detail why;

	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_NAME, "gpuplex-monitor");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (packet_receive(WORKER_FD, &packet, 0) || packet.size != sizeof(setup))
		_exit(EXIT_FAILURE);
	memcpy(&setup, packet.payload, sizeof(setup));
	if (nvml_load(setup.library, &why)) {
		tell(MONITOR_EXITING, &why, sizeof(why));
		_exit(EXIT_FAILURE);
	}
	for (uint32_t i = 0; i < setup.gpus; i++)
		devices[i] = find_device(setup.uuids[i]);

	while (!packet_receive(WORKER_FD, &packet, 0)) {
		for (uint32_t i = 0; i < setup.gpus; i++)
			look_at(i, devices[i]);
		tell(MONITOR_DONE, NULL, 0);
	}
	_exit(EXIT_SUCCESS);
}
