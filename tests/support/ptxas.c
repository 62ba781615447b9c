// SPDX-License-Identifier: MIT
#include "support/ptxas.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/process.h"

struct image ptxas_assemble(struct image text, const char *level, bool relocatable)
{
	int in = memfd_create("ptx", 0), out = memfd_create("cubin", 0), err;
	char source[32], target[32];
	const char *argv[] = { "ptxas", "-w", "-arch=sm_90", level,
			       source,	"-o", target,	     relocatable ? "-c" : NULL,
			       NULL };
	struct image cubin;
	pid_t pid;

	ck_assert_int_eq(write(in, text.data, text.size), text.size);
	snprintf(source, sizeof(source), "/proc/self/fd/%d", in);
	snprintf(target, sizeof(target), "/proc/self/fd/%d", out);
	err = posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, environ);
	if (err == ENOENT)
		test_skip("ptxas is not on the PATH");
	ck_assert_msg(!err, "ptxas: %s", strerror(err));
	ck_assert_int_eq(child_wait(pid), 0);
	cubin.size = lseek(out, 0, SEEK_END);
	cubin.data = mmap(NULL, cubin.size, PROT_READ, MAP_PRIVATE, out, 0);
	ck_assert_ptr_ne(cubin.data, MAP_FAILED);
	close(in);
	close(out);
	return cubin;
}
