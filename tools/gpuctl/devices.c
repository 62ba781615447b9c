// SPDX-License-Identifier: MIT
/*
 * The machine's GPUs, as three parties know them: libdrm, the CUDA driver and the daemon.
 * Any of them may be absent. The driver is asked directly, since the list is wanted most
 * when no daemon will start.
 */
#include <ctype.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "listing.h"
#include "nvidia/driver.h"
#include "util/uuid.h"

/* Taken from each party. It is libdrm's own limit, and above those of the others. */
#define MAX_DRM_DEVICES 256
#define MAX_DEVICES (3 * MAX_DRM_DEVICES)

#define VENDOR_NVIDIA 0x10de

/**
 * struct device - one GPU
 * @gpu: what the driver or the daemon says of it; from libdrm alone, only its PCI address
 * @drm: what libdrm says, or NULL
 * @in_driver: the CUDA driver lists it
 * @can_map: and offers the virtual memory calls for it
 * @served: the daemon lists it
 */
struct device {
	struct gpuplex_ioc_gpu gpu;
	const drmDevice *drm;
	bool in_driver;
	bool can_map;
	bool served;
};

/**
 * struct survey - all that is known
 * @devices: in the order in which they were found
 * @count: how many
 * @driver_failure: why the driver's list is missing or short, if it is
 * @daemon_answers: its list is complete
 * @states: its list_gpus()
 * @processes: its list_processes()
 */
struct survey {
	struct device devices[MAX_DEVICES];
	size_t count;
	struct detail driver_failure;
	bool daemon_answers;
	json_t *states;
	json_t *processes;
};

static const struct column columns[] = {
	{ "GPU", "index", COLUMN_NUMBER },
	{ "PCI", "pci", COLUMN_TEXT },
	{ "VENDOR", "vendor", COLUMN_TEXT },
	{ "DRIVER", "driver", COLUMN_TEXT },
	{ "CARD", "card", COLUMN_TEXT },
	{ "RENDER", "render", COLUMN_TEXT },
	{ "NAME", "name", COLUMN_TEXT },
	{ "UUID", "uuid", COLUMN_TEXT },
	{ "MEMORY", "memory", COLUMN_BYTES },
	{ "SMS", "sms", COLUMN_NUMBER },
	{ "FREE", "free", COLUMN_BYTES },
	{ "GPU%", "gpu_percent", COLUMN_NUMBER },
	{ "DRAINING", "draining", COLUMN_TEXT },
	{ "WHY NOT SERVED", "reason", COLUMN_TEXT },
	{ 0 },
};

static const struct column process_columns[] = {
	{ "GPU", "gpu", COLUMN_NUMBER },       { "PID", "pid", COLUMN_NUMBER },
	{ "USER", "user", COLUMN_TEXT },       { "MEMORY", "memory", COLUMN_BYTES },
	{ "COMMAND", "command", COLUMN_TEXT }, { 0 },
};

static bool is_same_gpu(const struct gpuplex_ioc_gpu *a, const struct gpuplex_ioc_gpu *b)
{
	/* The instances of a partitioned GPU share its address. */
	if (*a->name && *b->name)
		return !memcmp(a->uuid, b->uuid, sizeof(a->uuid));
	return *a->pci && !strncmp(a->pci, b->pci, sizeof(a->pci));
}

/* Returns the entry for @gpu, which replaces what it held if it says more. */
static struct device *survey_join(struct survey *survey, const struct gpuplex_ioc_gpu *gpu)
{
	struct device *device = survey->devices;

	while (device < survey->devices + survey->count && !is_same_gpu(&device->gpu, gpu))
		device++;
	if (device == survey->devices + survey->count)
		survey->count++;
	if (!device->served && !device->in_driver)
		device->gpu = *gpu;
	return device;
}

static void survey_daemon(struct survey *survey)
{
	struct gpuplex_ioc_version version = { 0 };

	if (request(GPUPLEX_IOC_VERSION, &version))
		return;
	for (uint32_t i = 0; i < version.gpus && i < MAX_DRM_DEVICES; i++) {
		struct gpuplex_ioc_gpu gpu = { .index = i };

		if (request(GPUPLEX_IOC_GPU, &gpu))
			return;
		survey->devices[survey->count++] = (struct device){ .gpu = gpu, .served = true };
	}
	survey->daemon_answers = true;
	survey->states = list_gpus();
	survey->processes = list_processes();
}

static int survey_driver_gpu(struct survey *survey, int ordinal)
{
	struct detail *why = &survey->driver_failure;
	struct gpuplex_ioc_gpu gpu = { 0 };
	int multiprocessors, can_map;
	struct device *device;
	CUdevice handle;
	size_t memory;

	if (CUDA_CALL(why, cuDeviceGet, &handle, ordinal) ||
	    CUDA_CALL(why, cuDeviceGetName, gpu.name, sizeof(gpu.name), handle) ||
	    CUDA_CALL(why, cuDeviceGetUuid_v2, (CUuuid *)gpu.uuid, handle) ||
	    CUDA_CALL(why, cuDeviceGetPCIBusId, gpu.pci, sizeof(gpu.pci), handle) ||
	    CUDA_CALL(why, cuDeviceTotalMem_v2, &memory, handle) ||
	    CUDA_CALL(why, cuDeviceGetAttribute, &multiprocessors,
		      CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle) ||
	    CUDA_CALL(why, cuDeviceGetAttribute, &can_map,
		      CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, handle))
		return detail_errno(why);
	for (size_t i = 0; i < sizeof(gpu.pci); i++)
		gpu.pci[i] = (char)tolower((unsigned char)gpu.pci[i]);
	gpu.memory = memory;
	gpu.multiprocessors = multiprocessors;

	device = survey_join(survey, &gpu);
	device->in_driver = true;
	device->can_map = can_map;
	return 0;
}

static void survey_driver(struct survey *survey)
{
	struct detail *why = &survey->driver_failure;
	int count;

	if (cuda_driver_load(why) || CUDA_CALL(why, cuDeviceGetCount, &count))
		return;
	/* One that has fallen off the bus must not hide the rest. */
	for (int i = 0; i < count && i < MAX_DRM_DEVICES; i++)
		survey_driver_gpu(survey, i);
}

static void survey_drm(struct survey *survey, const drmDevice *drm)
{
	struct gpuplex_ioc_gpu gpu = { 0 };

	if (drm->bustype == DRM_BUS_PCI) {
		const drmPciBusInfo *pci = drm->businfo.pci;

		snprintf(gpu.pci, sizeof(gpu.pci), "%04x:%02x:%02x.%x", pci->domain, pci->bus,
			 pci->dev, pci->func);
	}
	survey_join(survey, &gpu)->drm = drm;
}

static unsigned int device_vendor(const struct device *device)
{
	if (device->drm)
		return device->drm->bustype == DRM_BUS_PCI ? device->drm->deviceinfo.pci->vendor_id
							   : 0;
	return device->gpu.flags & GPUPLEX_GPU_SIMULATED ? 0 : VENDOR_NVIDIA;
}

static json_t *json_vendor(unsigned int id)
{
	static const struct {
		unsigned int id;
		const char *name;
	} vendors[] = {
		{ 0x1002, "AMD" },    { 0x102b, "Matrox" }, { VENDOR_NVIDIA, "NVIDIA" },
		{ 0x1234, "QEMU" },   { 0x15ad, "VMware" }, { 0x1a03, "ASPEED" },
		{ 0x1af4, "virtio" }, { 0x8086, "Intel" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
		if (vendors[i].id == id)
			return json_string(vendors[i].name);
	return id ? json_sprintf("%#06x", id) : json_null();
}

static const char *device_node(const struct device *device, int type)
{
	const drmDevice *drm = device->drm;

	return drm && drm->available_nodes & (1 << type) ? drm->nodes[type] : "";
}

/* From sysfs, since opening a node takes rights and may wake the GPU. */
static const char *device_driver(const struct device *device, char target[PATH_MAX])
{
	const char *card = device_node(device, DRM_NODE_PRIMARY);
	const char *node = *card ? card : device_node(device, DRM_NODE_RENDER);
	char link[PATH_MAX];
	ssize_t length;

	if (*node)
		snprintf(link, sizeof(link), "/sys/class/drm/%s/device/driver", basename(node));
	else
		snprintf(link, sizeof(link), "/sys/bus/pci/devices/%.16s/driver", device->gpu.pci);
	length = readlink(link, target, PATH_MAX - 1);
	if (length > 0) {
		target[length] = '\0';
		return basename(target);
	}
	/* A driver with no hardware, such as vgem, makes a device in its own name. */
	if (device->drm && device->drm->bustype == DRM_BUS_PLATFORM)
		return device->drm->businfo.platform->fullname;
	return "";
}

static json_t *json_reason(const struct survey *survey, const struct device *device,
			   const char *driver)
{
	if (device->served)
		return json_null();
	if (!device->in_driver && device_vendor(device) != VENDOR_NVIDIA)
		return json_string("not an NVIDIA GPU");
	if (!device->in_driver && *driver && strcmp(driver, "nvidia"))
		return json_string("its kernel driver is not NVIDIA's");
	if (!device->in_driver && survey->driver_failure.abi.error)
		return JSON_FIELD(survey->driver_failure.abi.message);
	if (!device->in_driver)
		return json_string("the CUDA driver hides it; see CUDA_VISIBLE_DEVICES");
	if (!device->can_map)
		return json_string("it lacks CUDA's virtual memory management");
	return json_string(survey->daemon_answers ? "the daemon was started without it"
						  : "no daemon answers");
}

static void put_state(json_t *row, const struct survey *survey, uint32_t index)
{
	json_t *processes = json_array();

	json_object_update_missing(row, json_array_get(survey->states, index));
	for (size_t i = 0; i < json_array_size(survey->processes); i++) {
		json_t *process = json_array_get(survey->processes, i);

		if (integer_of(process, "gpu") == index)
			json_array_append(processes, process);
	}
	json_object_set_new(row, "processes", processes);
}

static json_t *json_device(const struct survey *survey, const struct device *device)
{
	const struct gpuplex_ioc_gpu *gpu = &device->gpu;
	char uuid[UUID_TEXT_SIZE] = "", target[PATH_MAX];
	const char *driver = device_driver(device, target);
	json_t *row = json_object();

	if (device->served || device->in_driver)
		uuid_format(uuid, gpu->uuid);
	json_object_set_new(row, "index", device->served ? json_integer(gpu->index) : json_null());
	json_object_set_new(row, "pci", JSON_FIELD(gpu->pci));
	json_object_set_new(row, "vendor", json_vendor(device_vendor(device)));
	json_object_set_new(row, "driver", json_text(driver, PATH_MAX));
	json_object_set_new(row, "card",
			    json_text(device_node(device, DRM_NODE_PRIMARY), PATH_MAX));
	json_object_set_new(row, "render",
			    json_text(device_node(device, DRM_NODE_RENDER), PATH_MAX));
	json_object_set_new(row, "name", JSON_FIELD(gpu->name));
	json_object_set_new(row, "uuid", JSON_FIELD(uuid));
	put_nonzero(row, "memory", gpu->memory);
	put_nonzero(row, "sms", gpu->multiprocessors);
	json_object_set_new(row, "simulated", json_boolean(gpu->flags & GPUPLEX_GPU_SIMULATED));
	json_object_set_new(row, "served", json_boolean(device->served));
	json_object_set_new(row, "reason", json_reason(survey, device, driver));
	if (device->served)
		put_state(row, survey, gpu->index);
	return row;
}

int devices_main(int argc, char **argv)
{
	bool json = options_parse_listing(
		"List the GPUs that libdrm, the CUDA driver and the daemon know, and say why any is "
		"not served. Needs no daemon; with one, also lists the processes that use a GPU "
		"directly.",
		argc, argv);
	static struct survey survey;
	drmDevice *drm[MAX_DRM_DEVICES];
	json_t *rows = json_array();
	int drm_count, status;

	/* The daemon first: its requests fork, which a loaded driver does not survive. */
	survey_daemon(&survey);
	survey_driver(&survey);
	drm_count = drmGetDevices2(0, drm, MAX_DRM_DEVICES);
	/* ENOENT is a machine with no DRM driver. */
	if (drm_count < 0 && drm_count != -ENOENT)
		ctl_say("cannot list the DRM devices: %s", strerror(-drm_count));
	for (int i = 0; i < drm_count; i++)
		survey_drm(&survey, drm[i]);

	for (size_t i = 0; i < survey.count; i++)
		json_array_append_new(rows, json_device(&survey, &survey.devices[i]));
	if (drm_count > 0)
		drmFreeDevices(drm, drm_count);
	if (!survey.count && survey.driver_failure.abi.error)
		ctl_say("found no GPU; %s", survey.driver_failure.abi.message);
	status = output_table(rows, columns, json);
	if (status || json || !json_array_size(survey.processes))
		return status;
	puts("\nProcesses that use a GPU directly, outside every quota:");
	return output_table(survey.processes, process_columns, false);
}
