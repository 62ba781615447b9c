// SPDX-License-Identifier: MIT
/*
 * With tests/mock, a libcuda.so.1 that treats its device files as NVIDIA's does: it makes those
 * that are missing, as the module's parameters say, and holds them open. boot.sh has the modules.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The number that starts the first line with @end in it. */
static unsigned int read_number(const char *path, const char *end)
{
	FILE *file = fopen(path, "re");
	char line[128];

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	do {
		if (!fgets(line, sizeof(line), file))
			errx(EXIT_FAILURE, "%s lacks%s", path, end);
	} while (!strstr(line, end));
	fclose(file);
	return strtoul(line, NULL, 10);
}

#define PARAMETER(name) read_number("/sys/module/nvidia/parameters/NVreg_DeviceFile" name, "\n")

static void hold(const char *path, const char *driver, unsigned int minor)
{
	dev_t device = makedev(read_number("/proc/devices", driver), minor);

	if (access(path, F_OK) && (mknod(path, S_IFCHR, device) || chmod(path, PARAMETER("Mode")) ||
				   chown(path, PARAMETER("UID"), PARAMETER("GID"))))
		err(EXIT_FAILURE, "cannot make %s", path);
	if (open(path, O_RDWR | O_CLOEXEC) < 0)
		err(EXIT_FAILURE, "cannot open %s", path);
}

__attribute__((constructor)) static void hold_devices(void)
{
	hold("/dev/nvidiactl", " nvidiactl\n", 255);
	hold("/dev/nvidia0", " nvidiactl\n", 0);
	hold("/dev/nvidia-uvm", " nvidia-uvm\n", 0);
}
