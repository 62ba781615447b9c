// SPDX-License-Identifier: MIT
#include "ptx/image.h"

#include <stdlib.h>
#include <string.h>

#include "ptx/link.h"

int image_ptx(const void *image, size_t size, uint32_t arch, char **text, struct detail *why)
{
	enum image_kind kind = image_kind(image, size);
	struct fatbin_entry entry;

	if (kind == IMAGE_PTX) {
		*text = strndup(image, size);
		return *text ? 0 : detail_fail(why, ENOMEM, "out of memory");
	}
	if (kind == IMAGE_LINK)
		return link_ptx(image, size, arch, text, why);
	if (kind == IMAGE_CUBIN)
		return detail_fail(
			why, ENOEXEC,
			"the module is machine code, with no PTX; give nvcc -ptx, or -fatbin -gencode arch=compute_%u,code=compute_%u",
			arch, arch);
	if (fatbin_choose(image, size, IMAGE_PTX, arch, &entry, why) <= 0)
		return detail_errno(why);
	return fatbin_extract(&entry, text, &size, why);
}

int image_parse_ptx(const void *image, size_t size, uint32_t arch, struct ptx_module **out,
		    struct detail *why)
{
	char *text;
	int err;

	if (image_kind(image, size) == IMAGE_PTX)
		return ptx_parse(image, size, out, why);
	err = image_ptx(image, size, arch, &text, why);
	if (err)
		return err;
	err = ptx_parse(text, strlen(text), out, why);
	free(text);
	return err;
}
