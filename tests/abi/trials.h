/* SPDX-License-Identifier: MIT */
/* Texture and surface instructions to try, with seeded texels and coordinates. */
#ifndef TESTS_TRIALS_H
#define TESTS_TRIALS_H

#include "backend/texel.h"
#include "kernels/texture_ops.h"

#define TRIAL_INPUTS 24
#define TRIAL_PITCH 256
#define TRIAL_MAX_BYTES 8192

enum trial_store {
	IN_ARRAY,
	IN_LINEAR,
	IN_PITCHED,
};

/**
 * struct trial - one instruction on one texture
 * @op: the instruction
 * @store: where the texels are
 * @shape: their format and number, also if they are in no array
 * @flags: GPUPLEX_TEXTURE_*
 * @modes: for x, y and z
 */
struct trial {
	enum texture_op op;
	enum trial_store store;
	struct gpuplex_ioc_array_create shape;
	uint32_t flags;
	uint32_t modes[3];
};

extern const struct trial trials[];
extern const unsigned int trial_count;

/* All but where the texels are. */
struct gpuplex_ioc_texture_create trial_texture(const struct trial *trial);
/* Fills all TRIAL_MAX_BYTES. */
void trial_texels(const struct trial *trial, void *texels);
void trial_inputs(const struct trial *trial, uint32_t inputs[TRIAL_INPUTS][4]);

#endif
