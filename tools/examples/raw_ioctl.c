// SPDX-License-Identifier: MIT
/*
 * y += a * x on the GPU, with nothing but the ABI header and libc. saxpy.c does the same
 * through the library. Beside saxpy.ptx: cc raw_ioctl.c $(pkg-config --cflags gpuplex)
 *
 * Usage: raw_ioctl [NODE]. The default is $GPUPLEX_DEVICE, else /dev/gpuplex.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "uapi/gpuplex.h"

#define COUNT 100000
#define BLOCK 256
#define FACTOR 3.0F

__asm__(".pushsection .rodata\n"
	"saxpy_ptx: .incbin \"saxpy.ptx\"\n"
	".byte 0\n"
	".popsection");
extern const char saxpy_ptx[] __attribute__((visibility("hidden")));

struct vectors {
	float y[COUNT];
	float x[COUNT];
};

/* The kernel's parameters, as CUDA lays them out. */
struct saxpy_args {
	__u64 y;
	__u64 x;
	float a;
	__u32 n;
};

static int node;
static bool node_is_socket;

/*
 * Where a machine has neither CUSE nor FUSE, the node is a socket and each ioctl a message.
 * A program for the device alone needs neither of these two functions.
 */

/* Sets errno and @error if the reply is a failure. */
static int socket_reply(void *arg, size_t size, struct gpuplex_ioc_error *error)
{
	struct {
		struct gpuplex_msg msg;
		char payload[GPUPLEX_MAX_IOCTL];
	} reply = { 0 };

	if (recv(node, &reply, sizeof(reply), 0) <= 0)
		errx(EXIT_FAILURE, "the daemon is gone");
	if (!reply.msg.result) {
		memcpy(arg, reply.payload, size);
		return 0;
	}
	memcpy(error, reply.payload, sizeof(*error));
	errno = -reply.msg.result;
	return -1;
}

static int socket_ioctl(unsigned long cmd, void *arg, struct gpuplex_ioc_error *error)
{
	struct gpuplex_msg msg = { .type = GPUPLEX_MSG_IOCTL, .cmd = cmd };
	struct iovec parts[] = { { &msg, sizeof(msg) }, { arg, _IOC_SIZE(cmd) } };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = 2 };
	struct cmsghdr *rights = (struct cmsghdr *)control;
	int fd;

	if (gpuplex_ioctl_fd(cmd, arg, &fd)) {
		rights->cmsg_len = CMSG_LEN(sizeof(fd));
		rights->cmsg_level = SOL_SOCKET;
		rights->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
		packet.msg_control = control;
		packet.msg_controllen = sizeof(control);
	}
	if (sendmsg(node, &packet, MSG_NOSIGNAL) < 0)
		return -1;
	return socket_reply(arg, _IOC_SIZE(cmd), error);
}

static void open_node(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct gpuplex_ioc_error error;
	struct stat status;

	node_is_socket = !stat(path, &status) && S_ISSOCK(status.st_mode);
	if (!node_is_socket) {
		node = open(path, O_RDWR | O_CLOEXEC);
		if (node < 0)
			err(EXIT_FAILURE, "cannot open %s (`gpuctl status` shows the nodes)", path);
		return;
	}

	if (strlen(path) >= sizeof(address.sun_path))
		errx(EXIT_FAILURE, "%s is too long a path for a socket", path);
	memcpy(address.sun_path, path, strlen(path) + 1);
	node = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (node < 0 || connect(node, (struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "cannot connect to %s", path);
	/* The daemon speaks first, to accept or refuse us. */
	if (socket_reply(&error, 0, &error))
		err(EXIT_FAILURE, "%s", error.message);
}

static void request(const char *name, unsigned long cmd, void *arg)
{
	struct gpuplex_ioc_error error = { 0 };
	int number;

	if (!(node_is_socket ? socket_ioctl(cmd, arg, &error) : ioctl(node, cmd, arg)))
		return;
	number = errno;
	if (!node_is_socket)
		ioctl(node, GPUPLEX_IOC_ERROR, &error);
	errx(EXIT_FAILURE, "%s: %s: %s", name, strerror(number), error.message);
}

#define REQUEST(name, arg) request(#name, GPUPLEX_IOC_##name, arg)

/* Anything large reaches the daemon as a memfd that cannot shrink. */
static void *share_memory(size_t size, int *fd)
{
	void *memory;

	*fd = memfd_create("raw_ioctl", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0 || ftruncate(*fd, (off_t)size) || fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK))
		err(EXIT_FAILURE, "cannot make a memfd");
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map a memfd");
	return memory;
}

static __u32 load_kernel(void)
{
	struct gpuplex_ioc_module_load module = { .size = strlen(saxpy_ptx) };
	struct gpuplex_ioc_kernel kernel = { .name = "saxpy" };

	memcpy(share_memory(module.size, &module.fd), saxpy_ptx, module.size);
	REQUEST(MODULE_LOAD, &module);
	close(module.fd);

	kernel.module = module.handle;
	REQUEST(KERNEL, &kernel);
	return kernel.handle;
}

/* One submission: both vectors to the device, the kernel, and y back. */
static void run(__u32 kernel, __u64 host, __u64 device)
{
	const struct {
		struct gpuplex_cmd_copy in;
		struct gpuplex_cmd_launch launch;
		struct saxpy_args args;
		struct gpuplex_cmd_copy out;
	} job = {
		.in = {
			.cmd = { .opcode = GPUPLEX_CMD_COPY, .size = sizeof(job.in) },
			.dst.address = device,
			.src.address = host,
			.extent.width = sizeof(struct vectors),
		},
		.launch = {
			.cmd = { .opcode = GPUPLEX_CMD_LAUNCH, .size = sizeof(job.launch) + sizeof(job.args) },
			.kernel = kernel,
			.grid = { (COUNT + BLOCK - 1) / BLOCK, 1, 1 },
			.block = { BLOCK, 1, 1 },
			.args_size = sizeof(job.args),
		},
		.args = { device, device + COUNT * sizeof(float), FACTOR, COUNT },
		.out = {
			.cmd = { .opcode = GPUPLEX_CMD_COPY, .size = sizeof(job.out) },
			.dst.address = host,
			.src.address = device,
			.extent.width = COUNT * sizeof(float),
		},
	};
	struct gpuplex_ioc_stream_create stream = { 0 };
	struct gpuplex_ioc_stream_submit submit = { .size = sizeof(job) };
	struct gpuplex_ioc_stream_wait wait = { .deadline = GPUPLEX_NO_DEADLINE };

	REQUEST(STREAM_CREATE, &stream);

	submit.stream = stream.handle;
	memcpy(submit.records, &job, sizeof(job));
	REQUEST(STREAM_SUBMIT, &submit);

	wait.stream = stream.handle;
	wait.fence = submit.fence;
	REQUEST(STREAM_WAIT, &wait);
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : getenv("GPUPLEX_DEVICE");
	struct gpuplex_ioc_buffer_create buffer = { .size = sizeof(struct vectors) };
	struct gpuplex_ioc_mem_alloc memory = { .size = sizeof(struct vectors) };
	struct gpuplex_ioc_attach attach = { 0 };
	struct gpuplex_ioc_gpu gpu = { 0 };
	struct vectors *vectors;

	open_node(path && *path ? path : "/dev/gpuplex");
	REQUEST(ATTACH, &attach);
	gpu.index = attach.gpu;
	REQUEST(GPU, &gpu);

	vectors = share_memory(buffer.size, &buffer.fd);
	REQUEST(BUFFER_CREATE, &buffer);
	close(buffer.fd);
	REQUEST(MEM_ALLOC, &memory);

	for (int i = 0; i < COUNT; i++) {
		vectors->x[i] = (float)i;
		vectors->y[i] = 1;
	}
	run(load_kernel(), buffer.address, memory.address);
	for (int i = 0; i < COUNT; i++)
		if (vectors->y[i] != FACTOR * (float)i + 1)
			errx(EXIT_FAILURE, "y[%d] is wrong: %g", i, vectors->y[i]);

	printf("%d results right, on %s\n", COUNT, gpu.name);
	/* The last close frees everything. */
	close(node);
	return EXIT_SUCCESS;
}
