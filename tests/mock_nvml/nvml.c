// SPDX-License-Identifier: MIT
/*
 * NVML for simulated GPUs. The file "nvml-processes" in the working folder has a line
 * "GPU PID BYTES" for each process, and the queries of processes and memory hang while there
 * is a file "nvml-hangs".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NVML_ERROR_NOT_FOUND 6
#define NVML_ERROR_ARGUMENT_VERSION_MISMATCH 25
#define MAX_PROCESSES 16

struct memory {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

struct process {
	unsigned int pid;
	unsigned long long memory;
	unsigned int gpu_instance, compute_instance;
};

int nvmlInit_v2(void);
const char *nvmlErrorString(int result);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetMemoryInfo_v2(void *device, struct memory *memory);
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned int *count,
					    struct process *processes);

static char devices[256];

int nvmlInit_v2(void)
{
	return 0;
}

const char *nvmlErrorString(int result)
{
	return "the mock failed";
}

/* A simulated GPU's UUID is "gpuplex-sim", and ends in its index. */
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device)
{
	static const char start[] = "GPU-67707570-6c65-782d-7369-6d000000";

	if (strlen(uuid) != strlen(start) + 4 || strncmp(uuid, start, strlen(start)))
		return NVML_ERROR_NOT_FOUND;
	*device = &devices[strtoul(uuid + strlen(uuid) - 2, NULL, 16)];
	return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned int *count,
					    struct process *processes)
{
	unsigned int room = *count;
	char line[80], *at;
	FILE *file;

	while (!access("nvml-hangs", F_OK))
		usleep(10000);
	*count = 0;
	file = fopen("nvml-processes", "re");
	if (!file)
		return 0;
	while (*count < room && fgets(line, sizeof(line), file)) {
		if (strtol(line, &at, 10) != (char *)device - devices)
			continue;
		processes[*count].pid = (unsigned int)strtoul(at, &at, 10);
		processes[(*count)++].memory = strtoull(at, NULL, 10);
	}
	fclose(file);
	return 0;
}

int nvmlDeviceGetMemoryInfo_v2(void *device, struct memory *memory)
{
	struct process processes[MAX_PROCESSES];
	unsigned int count = MAX_PROCESSES;

	if (memory->version != (sizeof(*memory) | 2U << 24))
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes);
	memory->used = 0;
	for (unsigned int i = 0; i < count; i++)
		memory->used += processes[i].memory;
	return 0;
}
