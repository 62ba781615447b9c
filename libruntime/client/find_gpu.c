// SPDX-License-Identifier: MIT
/* The ways to name a GPU. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "util/uuid.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* Reads 1 to @max hexadecimal digits and then @end. Returns what follows, or NULL. */
static const char *take_hex(const char *text, size_t max, char end, unsigned long *value)
{
	size_t length = text ? strspn(text, HEX_DIGITS) : 0;

	if (!length || length > max || text[length] != end)
		return NULL;
	*value = strtoul(text, NULL, 16);
	return text + length + 1;
}

/* Spells [DOMAIN:]BUS:DEVICE.FUNCTION as the daemon does; nvidia-smi has a longer domain. */
static bool spell_pci(const char *name, char *out, size_t size)
{
	unsigned long domain = 0, bus = 0, device = 0, function = 0;

	if (strchr(name, ':') != strrchr(name, ':'))
		name = take_hex(name, 8, ':', &domain);
	name = take_hex(name, 2, ':', &bus);
	name = take_hex(name, 2, '.', &device);
	name = take_hex(name, 1, '\0', &function);
	snprintf(out, size, "%04lx:%02lx:%02lx.%lx", domain, bus, device, function);
	return name;
}

static bool is_index(const char *name)
{
	return *name && !name[strspn(name, DIGITS)];
}

static const char *uuid_digits(const char *name)
{
	return name +
	       (strncasecmp(name, UUID_PREFIX, strlen(UUID_PREFIX)) ? 0 : strlen(UUID_PREFIX));
}

static bool is_uuid(const char *name)
{
	const char *digits = uuid_digits(name);

	return isxdigit((unsigned char)*digits) && !digits[strspn(digits, HEX_DIGITS "-")];
}

static bool uuid_matches(const char *name, const struct gpuplex_ioc_gpu *gpu)
{
	char text[UUID_TEXT_SIZE];
	const char *own = uuid_digits(uuid_format(text, gpu->uuid));

	for (name = uuid_digits(name); *name; name++) {
		if (*name == '-')
			continue;
		own += *own == '-';
		if (tolower((unsigned char)*name) != *own++)
			return false;
	}
	return true;
}

int gpuplex_find_gpu(struct gpuplex *client, const char *name)
{
	char pci[32];
	bool by_pci = spell_pci(name, pci, sizeof(pci));
	int found = -1, ret;

	if (!by_pci && !is_uuid(name))
		return gx_fail(EINVAL, "'%.64s' is not a GPU's index, UUID or PCI address", name);
	ret = gx_check(client);
	if (ret)
		return ret;
	if (is_index(name)) {
		unsigned long index = strtoul(name, NULL, 10);

		if (index < client->gpus)
			return (int)index;
		return gx_fail(ENODEV, "there is no GPU %.64s: the daemon has %u, numbered from 0",
			       name, client->gpus);
	}

	for (uint32_t index = 0; index < client->gpus; index++) {
		struct gpuplex_ioc_gpu gpu = { .index = index };

		ret = gx_ioctl(client, GPUPLEX_IOC_GPU, &gpu);
		if (ret)
			return ret;
		if (by_pci ? strncmp(pci, gpu.pci, sizeof(gpu.pci)) : !uuid_matches(name, &gpu))
			continue;
		if (found >= 0)
			return gx_fail(EINVAL, "'%.64s' fits both GPU %d and GPU %u", name, found,
				       index);
		found = (int)index;
	}
	if (found < 0)
		return gx_fail(ENODEV, "the daemon has no GPU with the %s %.64s",
			       by_pci ? "PCI address" : "UUID", name);
	return found;
}
