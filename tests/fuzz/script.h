/* SPDX-License-Identifier: MIT */
/*
 * Inputs that drive clients of a real daemon. An input is a row of steps, which build an argument
 * from numbers and from earlier results, and then send it. So a handle or an address stays good
 * while the fuzzer changes what is around it.
 */
#ifndef FUZZ_SCRIPT_H
#define FUZZ_SCRIPT_H

#include "fuzz/fuzz.h"
#include "uapi/gpuplex.h"

#define SCRIPT_CLIENTS 3
#define SCRIPT_SLOTS 16
#define SCRIPT_MEMFD_SIZE (GPUPLEX_RING_DATA + GPUPLEX_RING_MIN)

/**
 * enum step_kind - what a step does
 * @STEP_SET: store @width bytes of @value at @at in the argument. With a @slot, first add as
 *	many bytes from offset @from of the result that is kept there.
 * @STEP_SEND: have @client make the ioctl @value, keep the result in @slot, and clear the
 *	argument. A descriptor in it chooses one of enum script_file.
 * @STEP_CANCEL: interrupt the last request of @client
 * @STEP_CLOSE: close @client; its next request opens another
 * @STEP_SHELVE: move the argument's first word to slot @at of the last shelf that was made
 * @STEP_OTHER: this and all above are the target's own
 */
enum step_kind {
	STEP_SET,
	STEP_SEND,
	STEP_CANCEL,
	STEP_CLOSE,
	STEP_SHELVE,
	STEP_OTHER
};

enum script_file {
	FILE_BLANK,
	FILE_BASIC,
	FILE_GLOBALS,
	FILE_PRINTS,
	FILE_KINDS
};

struct step {
	uint8_t kind;
	uint8_t client;
	uint8_t slot;
	uint8_t width;
	uint16_t at;
	uint16_t from;
	union {
		uint64_t value;
		char text[8];
	};
};

/* For seeds. @type is a struct's name without "gpuplex_". */
#define FIELD(type, field)                            \
	.at = offsetof(struct gpuplex_##type, field), \
	.width = sizeof(((struct gpuplex_##type *)0)->field)
#define RESULT(slot_, type, field) .slot = slot_, .from = offsetof(struct gpuplex_ioc_##type, field)
#define SET(type, field, ...)                             \
	{                                                 \
		STEP_SET, FIELD(type, field), __VA_ARGS__ \
	}
#define SET_TO(type, field, number) SET(type, field, .value = number)
#define SET_NAME(type, field, name)                                                              \
	{                                                                                        \
		STEP_SET, .at = offsetof(struct gpuplex_##type, field), .width = 8, .text = name \
	}
#define SEND_AS(client_, name, slot_)                                                    \
	{                                                                                \
		STEP_SEND, .client = client_, .slot = slot_, .value = GPUPLEX_IOC_##name \
	}
#define SEND(name, slot) SEND_AS(0, name, slot)

/* Where script_furnish() leaves its results. */
enum {
	SLOT_ATTACH = 1,
	SLOT_MEMORY,
	SLOT_BUFFER,
	SLOT_MODULE,
	SLOT_KERNEL,
	SLOT_ARRAY,
	SLOT_STREAM,
	SLOT_RING,
	SLOT_FREE
};

/**
 * struct script - one input being run
 * @arg: the argument so far
 * @ring: the memfd of the last ring that was made, or NULL
 * @shelf: likewise
 * @refused: a request has failed, with more than a deadline
 */
struct script {
	uint8_t arg[GPUPLEX_MAX_IOCTL + sizeof(uint64_t)];
	struct gpuplex_ring *ring;
	struct gpuplex_shelf *shelf;
	bool refused;
};

typedef void script_hook(struct script *script, const struct step *step);

/** script_begin() - with no client open */
struct script *script_begin(void);

/** script_run() - run the whole steps in @data; @hook, if any, gets those from STEP_OTHER on */
void script_run(struct script *script, const void *data, size_t size, script_hook *hook);

/** script_furnish() - steps that give client 0 one of each thing that a command can name */
void script_furnish(fuzz_sink *sink);

/** script_records() - for each command, steps that put its record at @base; @sink gets its size */
void script_records(size_t base, void (*sink)(struct step *steps, size_t count, size_t size));

/** script_end() - close the clients, and check the daemon; true if nothing was refused */
bool script_end(struct script *script);

#endif
