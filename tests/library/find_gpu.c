// SPDX-License-Identifier: MIT
/* Naming a GPU. Simulated ones have no PCI address, so a small stand-in lists these three. */
#include <errno.h>
#include <gpuplex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/daemon.h"
#include "util/uuid.h"

static const struct gpuplex_ioc_gpu gpus[] = {
	{ .index = 0, .pci = "0000:3b:00.0", .uuid = { 0x5d, 0x1f, 0x09, 0xc2, 0xaa, [15] = 1 } },
	{ .index = 1, .pci = "0001:af:1f.7", .uuid = { 0x5d, 0x1f, 0x09, 0xc2, 0xab } },
	{ .index = 2, .uuid = { 0x42, 0xe0 } },
};

static _Noreturn void serve_list(int listener)
{
	struct {
		struct gpuplex_msg msg;
		union {
			struct gpuplex_ioc_version version;
			struct gpuplex_ioc_gpu gpu;
		};
	} packet = { .msg.type = GPUPLEX_MSG_REPLY };
	int fd = accept(listener, NULL, NULL);
	ssize_t size = sizeof(packet.msg);

	while (send(fd, &packet, size, 0) == size) {
		size = recv(fd, &packet, sizeof(packet), 0);
		if (size <= 0)
			break;
		packet.msg.type = GPUPLEX_MSG_REPLY;
		if (packet.msg.cmd == GPUPLEX_IOC_GPU)
			packet.gpu = gpus[packet.gpu.index];
		else
			packet.version = (struct gpuplex_ioc_version){ GPUPLEX_ABI_VERSION,
								       ARRAY_SIZE(gpus), 0 };
	}
	_exit(0);
}

static struct gpuplex *connect_to_list(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct gpuplex *client;
	struct daemon place;

	daemon_prepare(&place, NULL);
	memcpy(address.sun_path, place.socket, sizeof(address.sun_path));
	ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listener, 1), 0);
	if (!child_fork())
		serve_list(listener);
	close(listener);
	ck_assert_int_eq(gpuplex_connect(place.socket, &client), 0);
	return client;
}

TEST(a_gpu_has_three_kinds_of_name)
{
	static const struct {
		const char *name;
		int result;
	} cases[] = {
		{ "0", 0 },
		{ "2", 2 },
		{ "3", -ENODEV },
		{ "42", -ENODEV },
		{ "18446744073709551616", -ENODEV },
		{ "GPU-42", 2 },
		{ "42e", 2 },
		{ "gpu-5D1F09C2-AB", 1 },
		{ "5d1f09c2aa", 0 },
		{ "GPU-5d1f09c2-aa00-0000-0000-000000000001", 0 },
		{ "GPU-5d1f09c2-aa00-0000-0000-0000000000010", -ENODEV },
		{ "5d1f09c2-a", -EINVAL },
		{ "ff", -ENODEV },
		{ "0000:3b:00.0", 0 },
		{ "3b:0.0", 0 },
		{ "00000001:AF:1F.7", 1 },
		{ "af:1f.7", -ENODEV },
		{ "0:0:0.0", -ENODEV },
		{ "3b:00", -EINVAL },
		{ "3b:00.0 ", -EINVAL },
		{ "0:0:3b:00.0", -EINVAL },
		{ "", -EINVAL },
		{ "-1", -EINVAL },
		{ "GPU-", -EINVAL },
		{ "first", -EINVAL },
	};
	struct gpuplex *client = connect_to_list();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int result = gpuplex_find_gpu(client, cases[i].name);

		ck_assert_msg(result == cases[i].result, "'%s' gave %d", cases[i].name, result);
		if (result < 0)
			assert_contains(gpuplex_error()->message, cases[i].name);
	}
	gpuplex_close(client);
}

TEST(the_environment_chooses_the_gpu)
{
	struct gpuplex_ioc_gpu last = { .index = 2 };
	char uuid[UUID_TEXT_SIZE];
	struct gpuplex *client;
	struct daemon daemon;

	daemon_start(&daemon,
		     &(struct daemon_options){ .backend = "sim", .config = "[sim]\ngpus = 3\n" });
	setenv("GPUPLEX_DEVICE", daemon.path, 1);
	setenv("GPUPLEX_GPU", "1", 1);
	ck_assert_int_eq(gpuplex_open(&client), 0);
	ck_assert_uint_eq(gpuplex_gpu(client)->index, 1);
	ck_assert_int_eq(gpuplex_ioctl(client, GPUPLEX_IOC_GPU, &last), 0);
	gpuplex_close(client);

	setenv("GPUPLEX_GPU", uuid_format(uuid, last.uuid), 1);
	ck_assert_int_eq(gpuplex_open(&client), 0);
	ck_assert_uint_eq(gpuplex_gpu(client)->index, 2);
	gpuplex_close(client);

	setenv("GPUPLEX_GPU", "3", 1);
	ck_assert_int_eq(gpuplex_open(&client), -ENODEV);
	assert_contains(gpuplex_error()->message, "GPUPLEX_GPU");
	daemon_stop(&daemon);
}
