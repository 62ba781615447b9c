// SPDX-License-Identifier: MIT
/* "gpuctl devices" among the machine's DRM devices: a Bochs display, a virtio GPU and vgem. */
#include <fcntl.h>
#include <jansson.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "vm/guest.h"

#define BOCHS "0000:00:04.0"
#define VIRTIO "0000:00:0a.0"
#define OUTPUT "/tmp/devices-output"

static void run(const char *const *argv)
{
	pid_t pid = child_fork();

	if (!pid) {
		dup2(open(OUTPUT, O_WRONLY | O_CREAT | O_TRUNC, 0644), STDOUT_FILENO);
		dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		execv(argv[0], (char **)argv);
		_exit(127);
	}
	ck_assert_int_eq(child_wait(pid), 0);
}

static void load_drivers(void)
{
	run((const char *[]){ "/bin/modprobe", "-a", "bochs", "virtio_pci", "virtio-gpu", "vgem",
			      NULL });
}

static void own_mounts(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
}

static json_t *list_devices(size_t count)
{
	json_t *rows;

	run((const char *[]){ test_product("bin/gpuctl"), "devices", "--json", NULL });
	rows = json_load_file(OUTPUT, 0, NULL);
	ck_assert(json_is_array(rows));
	ck_assert_msg(json_array_size(rows) == count, "%s", json_dumps(rows, 0));
	return rows;
}

static const char *text_of(const json_t *row, const char *key)
{
	return json_string_value(json_object_get(row, key)) ?: "(null)";
}

static const json_t *row_with(const json_t *rows, const char *key, const char *value)
{
	for (size_t i = 0; i < json_array_size(rows); i++)
		if (!strcmp(text_of(json_array_get(rows, i), key), value))
			return json_array_get(rows, i);
	ck_abort_msg("no %s is %s in %s", key, value, json_dumps(rows, 0));
	return NULL;
}

static void check_node(const json_t *row, const char *key, const char *prefix)
{
	ck_assert_msg(!strncmp(text_of(row, key), prefix, strlen(prefix)), "%s", text_of(row, key));
	ck_assert_int_eq(access(text_of(row, key), F_OK), 0);
}

TEST(devices_lists_what_libdrm_finds)
{
	const json_t *rows, *row;
	char *table;

	load_drivers();
	rows = list_devices(3);
	row = row_with(rows, "pci", BOCHS);
	ck_assert_str_eq(text_of(row, "vendor"), "QEMU");
	ck_assert_str_eq(text_of(row, "driver"), "bochs-drm");
	check_node(row, "card", "/dev/dri/card");
	ck_assert(json_is_null(json_object_get(row, "render")));
	ck_assert(json_is_false(json_object_get(row, "served")));
	ck_assert_str_eq(text_of(row, "reason"), "not an NVIDIA GPU");

	row = row_with(rows, "pci", VIRTIO);
	ck_assert_str_eq(text_of(row, "vendor"), "virtio");
	check_node(row, "render", "/dev/dri/renderD");
	row = row_with(rows, "driver", "vgem");
	ck_assert(json_is_null(json_object_get(row, "pci")));

	run((const char *[]){ test_product("bin/gpuctl"), "devices", NULL });
	table = file_read(OUTPUT);
	ck_assert_msg(strstr(table, BOCHS) && strstr(table, "not an NVIDIA GPU"), "%s", table);
	free(table);
}

TEST(devices_works_with_no_drm)
{
	load_drivers();
	own_mounts();
	ck_assert_int_eq(mount("tmp", "/dev", "tmpfs", 0, NULL), 0);
	list_devices(0);
}

TEST(devices_joins_the_cuda_drivers_list_by_address)
{
	const json_t *rows, *row;

	load_drivers();
	setenv("LD_LIBRARY_PATH", test_product("vm/fake"), 1);
	rows = list_devices(4);
	row = row_with(rows, "pci", VIRTIO);
	check_node(row, "render", "/dev/dri/renderD");
	ck_assert_str_eq(text_of(row, "name"), "Fake 0");
	ck_assert_str_eq(text_of(row, "uuid"), "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf");
	ck_assert_int_eq(json_integer_value(json_object_get(row, "memory")), 80 * GIB);
	ck_assert_int_eq(json_integer_value(json_object_get(row, "sms")), 132);
	ck_assert_str_eq(text_of(row, "reason"), "no daemon answers");

	row = row_with(rows, "pci", "0000:3b:00.0");
	ck_assert_str_eq(text_of(row, "vendor"), "NVIDIA");
	ck_assert(json_is_null(json_object_get(row, "card")));
	ck_assert_str_eq(text_of(row, "reason"), "it lacks CUDA's virtual memory management");
}

TEST(devices_names_a_wrong_kernel_driver)
{
	load_drivers();
	own_mounts();
	file_write("/tmp/vendor", "0x10de\n", 7);
	ck_assert_int_eq(
		mount("/tmp/vendor", "/sys/bus/pci/devices/" BOCHS "/vendor", NULL, MS_BIND, NULL),
		0);
	ck_assert_str_eq(text_of(row_with(list_devices(3), "vendor", "NVIDIA"), "reason"),
			 "its kernel driver is not NVIDIA's");
}

TEST(devices_shows_what_the_daemon_serves)
{
	const json_t *rows, *row;
	struct daemon daemon;

	load_drivers();
	daemon_start(&daemon, NULL);
	setenv("LD_LIBRARY_PATH", test_product("vm/fake"), 1);
	rows = list_devices(5);
	row = json_array_get(rows, 0);
	ck_assert(json_is_true(json_object_get(row, "simulated")));
	ck_assert(json_is_true(json_object_get(row, "served")));
	ck_assert(json_is_integer(json_object_get(row, "index")));
	ck_assert(json_is_null(json_object_get(row, "reason")));
	ck_assert_str_eq(text_of(row_with(rows, "name", "Fake 0"), "reason"),
			 "the daemon was started without it");
	daemon_stop(&daemon);
}
