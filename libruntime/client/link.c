// SPDX-License-Identifier: MIT
#include "client/link.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/packet.h"

/**
 * struct link_channel - a further socket to the same client
 * @node: in the link's list for as long as it has a descriptor, so that a child can close that
 * @fd: our end
 * @far_fd: the daemon's, until it has been sent; then -1
 * @busy: a thread has it
 */
struct link_channel {
	struct list node;
	int fd, far_fd;
	bool busy;
};

/**
 * struct link_message - a request on a socket, and where its answer goes
 * @header: as sent
 * @arg: the payload, replaced by that of a successful reply
 * @size: bytes in it
 * @send_fd: the descriptor to send, or NULL
 * @received_fd: where to put the reply's descriptor, or NULL
 */
struct link_message {
	struct gpuplex_msg header;
	void *arg;
	size_t size;
	const int *send_fd;
	int *received_fd;
};

/* Turns the errno of a system call into one of the ABI's. */
static int system_fail(struct detail *why, int error)
{
	switch (error) {
	case ECONNABORTED:
	case ECONNREFUSED:
	case ECONNRESET:
	case ENODEV:
	case ENOTCONN:
	case EPIPE:
		return detail_fail(why, ENODEV, "the daemon is gone");
	case EMFILE:
	case ETOOMANYREFS:
		return detail_fail(why, EBUSY,
				   "this process is out of descriptors (RLIMIT_NOFILE)");
	case ENFILE:
		return detail_fail(why, EBUSY, "the system is out of descriptors");
	case ENOBUFS:
		return detail_fail(why, ENOMEM, "the system is out of memory");
	default:
		return detail_fail(why, error, "%s", strerror(error));
	}
}

static int message_send(int sock, const struct link_message *message, struct detail *why)
{
	int fd = message->send_fd ? *message->send_fd : -1;
	int ret = -EBADF;

	if (!message->send_fd || fd >= 0)
		ret = packet_send(sock, &message->header, message->arg, message->size, fd, 0);
	if (ret == -EBADF && message->send_fd)
		return detail_fail(why, EINVAL, "descriptor %d is not open", fd);
	return ret ? system_fail(why, -ret) : 0;
}

/* Any descriptor that comes goes in *@fd, or is closed if @fd is NULL. */
static int reply_receive(int sock, struct packet *reply, int *fd, struct detail *why)
{
	int ret = packet_receive(sock, reply, 0);

	if (reply->fd >= 0 && fd && *fd < 0)
		*fd = reply->fd;
	else if (reply->fd >= 0)
		close(reply->fd);
	if (ret == -EPROTO ||
	    (!ret && (reply->msg.type != GPUPLEX_MSG_REPLY || reply->msg.result > 0)))
		return detail_fail(why, EIO, "the answer is not that of a gpuplex daemon");
	return ret && ret != -EINTR ? system_fail(why, -ret) : ret;
}

/* Fills in @why for @error, from what the daemon said if that is about the same error. */
static int explain(struct detail *why, int error, const void *said)
{
	if (said) {
		memcpy(&why->abi, said, sizeof(why->abi));
		why->abi.message[sizeof(why->abi.message) - 1] = '\0';
	}
	return said && why->abi.error == (uint32_t)error ? -error : system_fail(why, error);
}

static int reply_result(const struct packet *reply, struct detail *why)
{
	if (!reply->msg.result)
		return 0;
	return explain(why, -reply->msg.result,
		       reply->size >= sizeof(why->abi) ? reply->payload : NULL);
}

static int await_greeting(int sock, struct detail *why)
{
	struct packet reply;
	int ret;

	do
		ret = reply_receive(sock, &reply, NULL, why);
	while (ret == -EINTR);
	return ret ? ret : reply_result(&reply, why);
}

static int await_reply(int sock, const struct link_message *request, struct detail *why)
{
	struct link_message cancel = { .header = request->header };
	struct packet reply;

	cancel.header.type = GPUPLEX_MSG_CANCEL;
	for (;;) {
		int ret = reply_receive(sock, &reply, request->received_fd, why);

		if (ret == -EINTR)
			ret = message_send(sock, &cancel, why);
		/* Another tag answers a process that shared this socket and died waiting. */
		else if (!ret && reply.msg.tag == request->header.tag)
			break;
		if (ret)
			return ret;
	}
	if (!reply.msg.result && request->size)
		memcpy(request->arg, reply.payload,
		       min_u64(min_u64(reply.size, sizeof(reply.payload)), request->size));
	return reply_result(&reply, why);
}

static void channel_destroy(struct link_channel *channel)
{
	list_del(&channel->node);
	close(channel->fd);
	if (channel->far_fd >= 0)
		close(channel->far_fd);
	free(channel);
}

/* Hands the far end to the daemon. A copy left in a child would hide the daemon's death. */
static int channel_offer(struct link *link, struct link_channel *channel, struct detail *why)
{
	const struct link_message request = { .header.type = GPUPLEX_MSG_CHANNEL,
					      .send_fd = &channel->far_fd };
	struct pollfd connection = { .fd = link->fd };
	int ret = message_send(link->fd, &request, why);

	if (ret)
		return ret;
	pthread_mutex_lock(&link->lock);
	close(channel->far_fd);
	channel->far_fd = -1;
	pthread_mutex_unlock(&link->lock);

	/* The kernel drops a descriptor that the daemon has no number for. */
	ret = await_greeting(channel->fd, why);
	if (ret == -ENODEV && !TEMP_FAILURE_RETRY(poll(&connection, 1, 0)))
		return detail_fail(why, EBUSY, "the daemon is out of descriptors (RLIMIT_NOFILE)");
	return ret;
}

static int channel_create(struct link *link, struct link_channel **out, struct detail *why)
{
	struct link_channel *channel = malloc(sizeof(*channel));
	int pair[2];
	int ret;

	if (!channel)
		return detail_fail(why, ENOMEM, "out of memory");
	pthread_mutex_lock(&link->lock);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair)) {
		ret = system_fail(why, errno);
		pthread_mutex_unlock(&link->lock);
		free(channel);
		return ret;
	}
	*channel = (struct link_channel){ .fd = pair[0], .far_fd = pair[1], .busy = true };
	list_add(&link->channels, &channel->node);
	pthread_mutex_unlock(&link->lock);

	ret = channel_offer(link, channel, why);
	if (ret) {
		pthread_mutex_lock(&link->lock);
		channel_destroy(channel);
		pthread_mutex_unlock(&link->lock);
		return ret;
	}
	*out = channel;
	return 0;
}

/* Takes a socket on which no other thread awaits a reply: a channel, or NULL for the main one. */
static int channel_take(struct link *link, struct link_channel **out, struct detail *why)
{
	bool found;

	*out = NULL;
	pthread_mutex_lock(&link->lock);
	found = !link->fd_busy;
	link->fd_busy = true;
	list_for_each(struct link_channel, channel, &link->channels, node) {
		if (!found && !channel->busy) {
			channel->busy = found = true;
			*out = channel;
		}
	}
	pthread_mutex_unlock(&link->lock);
	return found ? 0 : channel_create(link, out, why);
}

static int socket_request(struct link *link, struct link_message *request, struct detail *why)
{
	static atomic_uint serial;
	struct link_channel *channel;
	int sock, ret;

	ret = channel_take(link, &channel, why);
	if (ret)
		return ret;
	sock = channel ? channel->fd : link->fd;
	request->header.thread = gettid();
	request->header.tag = (uint64_t)request->header.thread << 32 | ++serial;
	ret = message_send(sock, request, why);
	if (!ret)
		ret = await_reply(sock, request, why);

	pthread_mutex_lock(&link->lock);
	*(channel ? &channel->busy : &link->fd_busy) = false;
	pthread_mutex_unlock(&link->lock);
	return ret;
}

static int socket_ioctl(struct link *link, unsigned long cmd, void *arg, struct detail *why)
{
	struct link_message request = {
		.header = { .type = GPUPLEX_MSG_IOCTL, .cmd = cmd },
		.arg = arg,
		.size = _IOC_SIZE(cmd),
	};
	int32_t start[2] = { 0 };
	int fd;

	if (request.size) {
		if (!arg)
			return detail_fail(why, EFAULT, "the request's argument is NULL");
		memcpy(start, arg, min_u64(request.size, sizeof(start)));
	}
	if (_IOC_TYPE(cmd) == GPUPLEX_IOC_TYPE && gpuplex_ioctl_fd(cmd, start, &fd))
		request.send_fd = &fd;
	return socket_request(link, &request, why);
}

static int device_ioctl(struct link *link, unsigned long cmd, void *arg, struct detail *why,
			bool want_detail)
{
	struct gpuplex_ioc_error said = { 0 };
	int error;

	if (ioctl(link->fd, cmd, arg) >= 0)
		return 0;
	error = errno;
	if (error == EINTR || error == ETIME || error == EAGAIN)
		want_detail = false;
	if (want_detail)
		want_detail = !TEMP_FAILURE_RETRY(ioctl(link->fd, GPUPLEX_IOC_ERROR, &said));
	return explain(why, error, want_detail ? &said : NULL);
}

int link_ioctl(struct link *link, unsigned long cmd, void *arg, struct detail *why)
{
	struct detail unwanted;

	if (link->is_socket)
		return socket_ioctl(link, cmd, arg, why ? why : &unwanted);
	return device_ioctl(link, cmd, arg, why ? why : &unwanted, why);
}

int link_poll_fd(struct link *link, struct detail *why)
{
	int known, fd = -1;
	struct link_message request = { .header.type = GPUPLEX_MSG_POLL, .received_fd = &fd };
	int ret;

	if (!link->is_socket)
		return link->fd;
	pthread_mutex_lock(&link->lock);
	known = link->poll_fd;
	pthread_mutex_unlock(&link->lock);
	if (known >= 0)
		return known;

	do
		ret = socket_request(link, &request, why);
	while (ret == -EINTR);
	if (ret)
		return ret;
	/* The kernel drops a descriptor that it has no number for. */
	if (fd < 0)
		return system_fail(why, EMFILE);

	pthread_mutex_lock(&link->lock);
	if (link->poll_fd < 0)
		link->poll_fd = fd;
	else
		close(fd);
	known = link->poll_fd;
	pthread_mutex_unlock(&link->lock);
	return known;
}

/* Return: 0 or a positive errno. */
static int connect_path(int sock, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int error = 0, handle = -1;

	if (strlen(path) < sizeof(address.sun_path)) {
		memcpy(address.sun_path, path, strlen(path));
	} else {
		handle = open(path, O_PATH | O_CLOEXEC);
		if (handle < 0)
			return errno;
		snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", handle);
	}
	if (TEMP_FAILURE_RETRY(connect(sock, (struct sockaddr *)&address, sizeof(address))))
		error = errno;
	if (handle >= 0)
		close(handle);
	return error;
}

static int open_fail(struct detail *why, int error)
{
	if (error == ENOENT || error == ENOTDIR || error == ENXIO || error == ENODEV)
		return detail_fail(why, ENODEV, "no daemon is there");
	/* A refused open() has no file to ask for the detail. */
	if (error == EBUSY)
		return detail_fail(
			why, EBUSY,
			"the daemon is at its limit of clients (max_clients) or descriptors (RLIMIT_NOFILE)");
	return system_fail(why, error);
}

static int socket_open(const char *path, struct detail *why)
{
	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int ret;

	if (sock < 0)
		return system_fail(why, errno);
	ret = connect_path(sock, path);
	ret = ret ? open_fail(why, ret) : await_greeting(sock, why);
	if (ret)
		close(sock);
	return ret ? ret : sock;
}

static int device_open(const char *path, struct detail *why)
{
	int fd = TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC | O_NOCTTY));

	return fd < 0 ? open_fail(why, errno) : fd;
}

int link_open(struct link *link, const char *path, struct detail *why)
{
	struct stat st;
	bool is_socket = !stat(path, &st) && S_ISSOCK(st.st_mode);
	int fd = is_socket ? socket_open(path, why) : device_open(path, why);

	if (fd < 0) {
		detail_prefix(why, "%s", path);
		return fd;
	}
	*link = (struct link){ .fd = fd, .is_socket = is_socket, .poll_fd = -1 };
	pthread_mutex_init(&link->lock, NULL);
	list_init(&link->channels);
	return 0;
}

void link_close(struct link *link)
{
	list_for_each(struct link_channel, channel, &link->channels, node)
		channel_destroy(channel);
	if (link->poll_fd >= 0)
		close(link->poll_fd);
	if (link->fd >= 0)
		close(link->fd);
	link->fd = link->poll_fd = -1;
}
