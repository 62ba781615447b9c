/* SPDX-License-Identifier: MIT */
/* A kernel's printf() and assert(), formatted on the host. */
#ifndef BACKEND_PRINTF_H
#define BACKEND_PRINTF_H

#include <stdio.h>

#include "backend/format.h"
#include "util/util.h"

#define LOST_NOTE "\n[gpuplex: the output buffer is full; text was dropped]\n"

/**
 * struct device_reader - a view of a kernel's memory; embed it in what @read needs
 * @read: copies @size bytes from the generic @address; false if they cannot be read.
 *	Strings are read a byte at a time, so nothing past their NUL is touched. Reads come
 *	in the order of the text: the format, then each argument, followed by its string.
 */
struct device_reader {
	bool (*read)(struct device_reader *reader, uint64_t address, void *data, size_t size);
};

/**
 * device_printf() - do what vprintf() does in PTX
 * @out: takes the text
 * @reader: gives the format, the arguments and their strings
 * @format: the address of the format
 * @args: the address of the arguments, each aligned to its size
 *
 * Return: the number of arguments used or, for a NULL @format, -1, which is what the kernel
 * is to see; -EFAULT if a read failed, or -ENOMEM.
 */
int device_printf(FILE *out, struct device_reader *reader, uint64_t format, uint64_t args);

/**
 * struct device_assert - the arguments of __assertfail(), and who called it
 * @message: the address of the condition's text
 * @file: the address of the file's name
 * @function: the address of the function's name
 * @line: in that file
 * @block: the caller's
 * @thread: the caller's
 */
struct device_assert {
	uint64_t message;
	uint64_t file;
	uint64_t function;
	uint32_t line;
	uint32_t block[3];
	uint32_t thread[3];
};

/**
 * device_assert_format() - word a failed assertion as NVIDIA's driver does, with no newline
 * @text: receives it, cut short if need be
 * @size: bytes at @text
 * @reader: gives the strings; one that cannot be read ends there
 * @failed: the assertion
 */
void device_assert_format(char *text, size_t size, struct device_reader *reader,
			  const struct device_assert *failed);

#endif
