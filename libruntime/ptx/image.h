/* SPDX-License-Identifier: MIT */
/* The PTX of a module, in whatever form a client gave it. */
#ifndef PTX_IMAGE_H
#define PTX_IMAGE_H

#include "ptx/fatbin.h"

/**
 * image_ptx() - get the PTX out of an image of any kind
 * @image: PTX, a fatbin or a link; machine code alone gets ENOEXEC and the nvcc flag that fixes it
 * @size: its bytes
 * @arch: the compute capability by which to choose from a fatbin
 * @text: receives a string, to be freed
 * @why: for failure
 */
int image_ptx(const void *image, size_t size, uint32_t arch, char **text, struct detail *why);

/** image_parse_ptx() - ptx_parse() of what image_ptx() gives */
int image_parse_ptx(const void *image, size_t size, uint32_t arch, struct ptx_module **out,
		    struct detail *why);

#endif
