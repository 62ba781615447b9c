// SPDX-License-Identifier: MIT
/*
 * y += a * x on the GPU, through libgpuplex. raw_ioctl.c does the same without it.
 * Beside saxpy.ptx: cc saxpy.c $(pkg-config --cflags --libs gpuplex)
 */
#include <err.h>
#include <gpuplex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 100000
#define BLOCK 256

/* What nvcc made of saxpy.cu, as a string. A program could as well read the file. */
__asm__(".pushsection .rodata\n"
	"saxpy_ptx: .incbin \"saxpy.ptx\"\n"
	".byte 0\n"
	".popsection");
extern const char saxpy_ptx[] __attribute__((visibility("hidden")));

static float x[COUNT], y[COUNT];

static void check(int result)
{
	if (result)
		errx(EXIT_FAILURE, "%s", gpuplex_error()->message);
}

int main(void)
{
	const struct gpuplex_shape shape = { .grid = { (COUNT + BLOCK - 1) / BLOCK },
					     .block = { BLOCK } };
	struct gpuplex_module *module;
	struct gpuplex_kernel *kernel;
	struct gpuplex_stream *stream;
	uint64_t device_x, device_y;
	struct gpuplex *client;
	uint32_t count = COUNT;
	float factor = 3;

	for (int i = 0; i < COUNT; i++) {
		x[i] = (float)i;
		y[i] = 1;
	}

	check(gpuplex_open(&client));
	check(gpuplex_module_load(client, saxpy_ptx, strlen(saxpy_ptx), &module));
	check(gpuplex_module_kernel(module, "saxpy", &kernel));
	check(gpuplex_stream_create(client, &stream));
	check(gpuplex_alloc(client, sizeof(x), &device_x));
	check(gpuplex_alloc(client, sizeof(y), &device_y));

	check(gpuplex_upload(stream, device_x, x, sizeof(x)));
	check(gpuplex_upload(stream, device_y, y, sizeof(y)));
	check(gpuplex_launch(stream, kernel, &shape,
			     (void *[]){ &device_y, &device_x, &factor, &count }));
	check(gpuplex_download(stream, y, device_y, sizeof(y)));

	for (int i = 0; i < COUNT; i++)
		if (y[i] != factor * (float)i + 1)
			errx(EXIT_FAILURE, "y[%d] is wrong: %g", i, y[i]);

	printf("%d results right, on %s\n", COUNT, gpuplex_gpu(client)->name);
	gpuplex_close(client);
	return EXIT_SUCCESS;
}
