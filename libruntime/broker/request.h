/* SPDX-License-Identifier: MIT */
/* A request's way through the broker: its handler, and its wait in a queue or for a worker. */
#ifndef BROKER_REQUEST_H
#define BROKER_REQUEST_H

#include "broker/broker.h"
#include "util/list.h"
#include "util/packet.h"
#include "util/timer.h"

struct context;

/**
 * struct ioctl_request - a checked request on its way through a handler
 * @client: whose
 * @msg: as it came
 * @cmd: the ioctl, with the size that this daemon knows
 * @arg: the argument, zero-extended
 * @fd: its checked memfd, or -1; a handler may take it
 * @parked: its place in a queue, if the handler has had it before
 * @since: when that first was
 * @why: explains a failure
 */
struct ioctl_request {
	struct client *client;
	const struct gpuplex_msg *msg;
	uint32_t cmd;
	void *arg;
	int fd;
	struct parked *parked;
	uint64_t since;
	struct detail why;
};

/* From a handler: the answer comes later, from the worker or from another call of the handler. */
#define IOCTL_FORWARDED 1
#define IOCTL_PARKED 2

/**
 * struct queue - requests that wait in the broker
 * @parked: in the order in which they came
 * @wake: has their handlers called again
 */
struct queue {
	struct list parked;
	struct event wake;
};

/* ioctl.c */

/** ioctl_run() - call the handler of a checked request, and answer unless that comes later */
int ioctl_run(struct ioctl_request *req);

/* queue.c */

void queue_init(struct queue *queue, struct event_base *base);

/** queue_park() - for a handler to return: call it again when @queue is woken, or at @deadline */
int queue_park(struct queue *queue, struct ioctl_request *req, uint64_t deadline);

/** queue_wake() - have queue_run() called from the loop */
void queue_wake(struct queue *queue);

/** queue_run() - call the handlers of all its requests, in order */
void queue_run(struct queue *queue);

void parked_cancel(struct client *client, uint64_t tag);
void parked_fail_all(struct client *client, const struct detail *why);

/* call.c */

/** call_forward() - a handler: give the request to the client's worker */
int call_forward(struct ioctl_request *req);

/** call_kick() - a handler: tell the worker, and wait for no answer */
int call_kick(struct ioctl_request *req);

/** call_reply() - @context's worker has answered; false if it makes no sense */
bool call_reply(struct context *context, struct packet *packet);

/** calls_fail() - answer all that @client has out with @why */
void calls_fail(struct client *client, const struct detail *why);

/** calls_reattach() - the context went before it took @client in; try another, once */
bool calls_reattach(struct client *client);

/** calls_retry() - forward again those that have waited for memory to be reclaimed */
void calls_retry(struct broker *broker);

/* listing.c: handlers */

int list_version(struct ioctl_request *req);
int list_gpu(struct ioctl_request *req);
int list_status(struct ioctl_request *req);
int list_client(struct ioctl_request *req);
int list_context(struct ioctl_request *req);
int list_account(struct ioctl_request *req);
int list_gpu_state(struct ioctl_request *req);
int list_trace(struct ioctl_request *req);

#endif
