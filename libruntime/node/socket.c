// SPDX-License-Identifier: MIT
/* The socket node: the ABI's messages over SOCK_SEQPACKET. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "broker/mailbox.h"
#include "broker/memfd.h"
#include "node/claim.h"
#include "node/node.h"
#include "util/os.h"
#include "util/packet.h"
#include "util/timer.h"

#define MAX_CHANNELS 256

/* Every forwarded request may be answered at once, with one more from each thread. */
#define MAX_UNREAD_REPLIES (GPUPLEX_MAX_PENDING + MAX_CHANNELS)

/**
 * struct socket_node - a listening socket
 * @node: its head
 * @base: the event loop
 * @broker: who serves its clients
 * @claim: on its path
 * @listener: the socket
 * @rest: pending while it is not listened to
 * @spare_fd: given up for a moment, to tell a caller that there are no descriptors left
 * @peers: its clients
 */
struct socket_node {
	struct node node;
	struct event_base *base;
	struct broker *broker;
	struct claim claim;
	struct event listener, rest;
	int spare_fd;
	struct list peers;
};

/**
 * struct peer - a client
 * @link: in &socket_node.peers
 * @node: where it came in
 * @client: the broker's
 * @channels: its sockets; the first is the connection, which it lives as long as
 * @channel_count: how many
 * @bell: a socket pair that has a byte in it while the client has events; -1 until asked for
 */
struct peer {
	struct list link;
	struct socket_node *node;
	struct client *client;
	struct list channels;
	unsigned int channel_count;
	int bell[2];
};

struct channel {
	struct list link;
	struct peer *peer;
	struct event readable, rest;
	struct mailbox replies;
	struct list tickets;
};

/* An unanswered request. Its address is its tag towards the broker. */
struct ticket {
	struct list link;
	struct channel *channel;
	uint64_t tag;
};

static void on_rested(evutil_socket_t unused, short what, void *readable)
{
	/* Or its caller would wait for ever. */
	if (event_add(readable, NULL))
		shutdown(event_get_fd(readable), SHUT_RDWR);
}

static void take_rest(struct event *readable, struct event *rest, uint64_t ns)
{
	if (ns && timer_start(rest, ns))
		event_del(readable);
}

/* Accepts or refuses a socket that nothing has been sent on yet. */
static void greet(int sock, uint64_t tag, const struct detail *why)
{
	const struct gpuplex_msg msg = { .type = GPUPLEX_MSG_REPLY,
					 .tag = tag,
					 .result = why ? detail_errno(why) : 0 };

	if (packet_send(sock, &msg, why ? &why->abi : NULL, why ? sizeof(why->abi) : 0, -1,
			MSG_DONTWAIT))
		shutdown(sock, SHUT_RDWR);
}

static unsigned int unread_replies(struct peer *peer)
{
	unsigned int count = 0;

	list_for_each(struct channel, channel, &peer->channels, link)
		count += channel->replies.count;
	return count;
}

static void channel_reply(struct channel *channel, uint64_t tag, uint32_t cmd, const void *arg,
			  int fd, const struct detail *why)
{
	struct gpuplex_msg msg = { .type = GPUPLEX_MSG_REPLY, .cmd = cmd, .tag = tag };
	size_t size = arg ? _IOC_SIZE(cmd) : 0;

	if (why) {
		msg.result = detail_errno(why);
		arg = &why->abi;
		size = sizeof(why->abi);
	}
	mailbox_send(&channel->replies, &msg, arg, size, fd);
	/*
	 * One that does not read its replies loses the socket, and the loop will see it end. A
	 * descriptor that had to wait would count against the daemon's limit.
	 */
	if (channel->replies.count &&
	    (fd >= 0 || unread_replies(channel->peer) > MAX_UNREAD_REPLIES))
		shutdown(channel->replies.sock, SHUT_RDWR);
}

static void peer_reply(void *data, uint64_t tag, uint32_t cmd, const void *arg,
		       const struct detail *why)
{
	struct ticket *ticket = u64_to_ptr(tag);

	if (ticket->channel)
		channel_reply(ticket->channel, ticket->tag, cmd, arg, -1, why);
	list_del(&ticket->link);
	free(ticket);
}

static void peer_events(void *data, uint32_t events)
{
	struct peer *peer = data;
	char byte = 0;

	if (peer->bell[0] < 0)
		return;
	if (!events)
		recv(peer->bell[0], &byte, 1, MSG_DONTWAIT);
	else if (recv(peer->bell[0], &byte, 1, MSG_DONTWAIT | MSG_PEEK) < 0)
		send(peer->bell[1], &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static const struct client_ops peer_ops = {
	.rests = true,
	.reply = peer_reply,
	.events = peer_events,
};

static void channel_destroy(struct channel *channel)
{
	struct ticket *ticket;

	while ((ticket = list_pop(&channel->tickets, struct ticket, link))) {
		ticket->channel = NULL;
		client_cancel(channel->peer->client, ptr_to_u64(ticket));
	}
	event_del(&channel->readable);
	event_del(&channel->rest);
	mailbox_close(&channel->replies);
	channel->peer->channel_count--;
	free(channel);
}

static void peer_destroy(struct peer *peer)
{
	struct channel *channel;

	client_close(peer->client);
	while ((channel = list_pop(&peer->channels, struct channel, link)))
		channel_destroy(channel);
	if (peer->bell[0] >= 0) {
		close(peer->bell[0]);
		close(peer->bell[1]);
	}
	list_del(&peer->link);
	free(peer);
}

static void on_readable(evutil_socket_t sock, short what, void *data);

static int channel_create(struct peer *peer, int sock, struct detail *why)
{
	struct channel *channel;

	if (peer->channel_count == MAX_CHANNELS)
		return detail_fail(why, EBUSY, "a client has at most %d channels", MAX_CHANNELS);
	if (client_take_descriptors(peer->client, 1, why))
		return -EBUSY;
	channel = calloc(1, sizeof(*channel));
	if (!channel ||
	    event_assign(&channel->readable, peer->node->base, sock, EV_READ | EV_PERSIST,
			 on_readable, channel) ||
	    event_add(&channel->readable, NULL)) {
		free(channel);
		client_return_descriptors(peer->client, 1);
		return os_fail(why, ENOMEM, "cannot watch the socket");
	}
	evtimer_assign(&channel->rest, peer->node->base, on_rested, &channel->readable);
	channel->peer = peer;
	mailbox_open(&channel->replies, peer->node->base, sock);
	list_init(&channel->tickets);
	list_add_tail(&peer->channels, &channel->link);
	peer->channel_count++;
	return 0;
}

static int socket_option(int sock, int name)
{
	socklen_t size = sizeof(int);
	int value;

	return getsockopt(sock, SOL_SOCKET, name, &value, &size) ? -1 : value;
}

static void handle_channel(struct channel *channel, struct packet *packet)
{
	struct detail why;
	int err;

	if (socket_option(packet->fd, SO_DOMAIN) != AF_UNIX ||
	    socket_option(packet->fd, SO_TYPE) != SOCK_SEQPACKET)
		return;
	err = channel_create(channel->peer, packet->fd, &why);
	greet(packet->fd, packet->msg.tag, err ? &why : NULL);
	if (!err)
		packet->fd = -1;
}

static int bell_create(struct peer *peer, struct detail *why)
{
	int pair[2];

	if (client_take_descriptors(peer->client, ARRAY_SIZE(pair), why))
		return -EBUSY;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair)) {
		client_return_descriptors(peer->client, ARRAY_SIZE(pair));
		return os_fail(why, errno, "cannot make a descriptor to poll");
	}
	/* Or the client could send us descriptors that nobody ever receives. */
	shutdown(pair[0], SHUT_WR);
	memcpy(peer->bell, pair, sizeof(pair));
	peer_events(peer, client_events(peer->client));
	return 0;
}

static void handle_poll(struct channel *channel, struct packet *packet)
{
	struct peer *peer = channel->peer;
	struct detail why;
	int copy;

	if (peer->bell[0] < 0 && bell_create(peer, &why)) {
		channel_reply(channel, packet->msg.tag, 0, NULL, -1, &why);
		return;
	}
	/* The reply takes its descriptor with it. */
	copy = fcntl(peer->bell[0], F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		os_explain(&why, errno, "cannot make a descriptor to poll");
	channel_reply(channel, packet->msg.tag, 0, NULL, copy, copy < 0 ? &why : NULL);
}

static void handle_cancel(struct channel *channel, const struct packet *packet)
{
	list_for_each(struct ticket, ticket, &channel->tickets, link) {
		if (ticket->tag == packet->msg.tag) {
			client_cancel(channel->peer->client, ptr_to_u64(ticket));
			return;
		}
	}
}

static int check_request(const struct packet *packet, struct detail *why)
{
	if (packet->msg.type != GPUPLEX_MSG_IOCTL)
		return detail_fail(why, EINVAL, "there is no request of type %u", packet->msg.type);
	if (packet->msg.client || packet->msg.result)
		return detail_fail(why, EINVAL, "a request's client and result must be zero");
	return packet->fd_lost ? os_fail(why, EMFILE, "cannot take the memfd") : 0;
}

static void handle_request(struct channel *channel, struct packet *packet)
{
	struct ticket *ticket = malloc(sizeof(*ticket));
	struct gpuplex_msg msg = packet->msg;
	struct detail why;

	if (!ticket) {
		os_explain(&why, ENOMEM, "cannot take the request");
		channel_reply(channel, msg.tag, msg.cmd, NULL, -1, &why);
		return;
	}
	*ticket = (struct ticket){ .channel = channel, .tag = msg.tag };
	list_add_tail(&channel->tickets, &ticket->link);
	msg.tag = ptr_to_u64(ticket);
	if (check_request(packet, &why)) {
		client_refuse(channel->peer->client, &msg, &why);
		return;
	}
	client_ioctl(channel->peer->client, &msg, packet->payload, packet->size, packet->fd);
	packet->fd = -1;
}

static void on_readable(evutil_socket_t sock, short what, void *data)
{
	struct channel *channel = data;
	struct packet packet;
	int err = packet_receive(sock, &packet, MSG_DONTWAIT);

	if (err == -EAGAIN || err == -EINTR)
		return;
	/* Both ends of this socket may be ours, and answering a reply would then never end. */
	if (!err && packet.msg.type == GPUPLEX_MSG_REPLY)
		err = -EPROTO;
	if (err && channel == list_first(&channel->peer->channels, struct channel, link)) {
		peer_destroy(channel->peer);
	} else if (err) {
		client_return_descriptors(channel->peer->client, 1);
		list_del(&channel->link);
		channel_destroy(channel);
	} else if (packet.msg.type == GPUPLEX_MSG_CANCEL) {
		handle_cancel(channel, &packet);
	} else if (packet.msg.type == GPUPLEX_MSG_CHANNEL) {
		handle_channel(channel, &packet);
	} else if (packet.msg.type == GPUPLEX_MSG_POLL) {
		handle_poll(channel, &packet);
	} else {
		handle_request(channel, &packet);
	}
	if (!err)
		take_rest(&channel->readable, &channel->rest, client_pace(channel->peer->client));
	fd_discard(packet.fd);
}

/* The kernel noted these at connect(). By now the pid may be another process's. */
static int identify(int sock, struct opener *opener, struct detail *why)
{
	static gid_t groups[NGROUPS_MAX];
	struct ucred user;
	socklen_t size = sizeof(user), groups_size = sizeof(groups);

	if (getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &user, &size))
		return os_fail(why, errno, "cannot tell who is calling");
	*opener = (struct opener){ .pid = user.pid, .uid = user.uid, .gid = user.gid };
	/* Sandboxes that stand in for the kernel lack this. */
	if (!getsockopt(sock, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_size)) {
		opener->groups = groups;
		opener->group_count = groups_size / sizeof(*groups);
	}
	return 0;
}

static int peer_create(struct socket_node *node, int sock, struct detail *why)
{
	struct opener opener;
	struct peer *peer;
	int err = identify(sock, &opener, why);

	if (err)
		return err;
	take_rest(&node->listener, &node->rest, broker_accepted(node->broker, opener.pid));
	peer = malloc(sizeof(*peer));
	if (!peer)
		return os_fail(why, ENOMEM, "cannot take another client");
	*peer = (struct peer){ .node = node, .bell = { -1, -1 } };
	list_init(&peer->channels);

	err = client_open(node->broker, &opener, &peer_ops, peer, &peer->client, why);
	if (err) {
		free(peer);
		return err;
	}
	list_add_tail(&node->peers, &peer->link);
	err = channel_create(peer, sock, why);
	if (err)
		peer_destroy(peer);
	return err;
}

static void on_connection(evutil_socket_t listener, short what, void *data)
{
	struct socket_node *node = data;
	int sock = accept4(listener, NULL, NULL, SOCK_CLOEXEC), err;
	struct detail why;

	if (sock >= 0) {
		err = peer_create(node, sock, &why);
	} else if (errno == EMFILE || errno == ENFILE) {
		err = os_fail(&why, errno, "cannot take another client");
		close(node->spare_fd);
		node->spare_fd = -1;
		sock = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	} else {
		return;
	}
	if (sock >= 0)
		greet(sock, 0, err ? &why : NULL);
	if (sock >= 0 && err)
		close(sock);
	if (node->spare_fd < 0)
		node->spare_fd = fcntl(listener, F_DUPFD_CLOEXEC, 0);
}

static int socket_listen(const char *path, struct detail *why)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat old;
	mode_t mask;
	int sock, failed;

	if (strlen(path) >= sizeof(address.sun_path))
		return detail_fail(why, EINVAL, "a socket's path has at most %zu bytes",
				   sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	if (!lstat(path, &old) && !S_ISSOCK(old.st_mode))
		return detail_fail(why, EINVAL, "something that is not a socket is in the way");
	unlink(path);

	sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (sock < 0)
		return os_fail(why, errno, "cannot make a socket");
	/* Open to all; its folder's mode says who gets this far. */
	mask = umask(0111);
	failed =
		bind(sock, (struct sockaddr *)&address, sizeof(address)) || listen(sock, SOMAXCONN);
	umask(mask);
	if (!failed)
		return sock;
	os_explain(why, errno, "cannot listen");
	close(sock);
	return detail_errno(why);
}

static void socket_destroy(struct node *head)
{
	struct socket_node *node = container_of(head, struct socket_node, node);

	unlink(node->claim.path);
	event_del(&node->listener);
	event_del(&node->rest);
	close(event_get_fd(&node->listener));
	close(node->spare_fd);
	list_for_each(struct peer, peer, &node->peers, link)
		peer_destroy(peer);
	claim_release(&node->claim);
	free(node);
}

static int socket_create(struct event_base *base, struct broker *broker, const char *place,
			 struct node **out, struct detail *why)
{
	struct socket_node *node = calloc(1, sizeof(*node));
	int sock, err;

	if (!node)
		return os_fail(why, ENOMEM, "cannot make the node");
	err = claim_take(&node->claim, place, why);
	if (err)
		goto free_node;
	sock = socket_listen(place, why);
	if (sock < 0) {
		err = sock;
		goto release;
	}
	node->base = base;
	node->broker = broker;
	node->spare_fd = fcntl(sock, F_DUPFD_CLOEXEC, 0);
	list_init(&node->peers);
	evtimer_assign(&node->rest, base, on_rested, &node->listener);
	event_assign(&node->listener, base, sock, EV_READ | EV_PERSIST, on_connection, node);
	if (node->spare_fd < 0 || event_add(&node->listener, NULL)) {
		err = os_fail(why, errno, "cannot listen");
		socket_destroy(&node->node);
		return err;
	}
	*out = &node->node;
	return 0;

release:
	claim_release(&node->claim);
free_node:
	free(node);
	return err;
}

const struct node_type socket_node = {
	.name = "socket",
	.create = socket_create,
	.destroy = socket_destroy,
};
