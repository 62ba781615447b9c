// SPDX-License-Identifier: MIT
/* A worker's start, and its main thread. */
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/guard/guard.h"
#include "util/os.h"
#include "worker/ask.h"
#include "worker/janitor.h"
#include "worker/memory.h"
#include "worker/rack.h"
#include "worker/request.h"
#include "worker/submitter.h"
#include "worker/turn.h"

struct worker worker;

void worker_exit(int status)
{
	_exit(status);
}

void worker_thread_enter(void)
{
	if (worker.ops->enter)
		worker.ops->enter(worker.be);
}

void worker_send(const struct gpuplex_msg *msg, const void *payload, size_t size)
{
	if (packet_send(WORKER_FD, msg, payload, size, -1, 0))
		worker_exit(EXIT_FAILURE);
}

void worker_tell(uint32_t type, uint64_t client, const void *payload, size_t size)
{
	worker_send(&(struct gpuplex_msg){ .type = type, .client = client }, payload, size);
}

static void receive(struct packet *packet)
{
	int err;

	do
		err = packet_receive(WORKER_FD, packet, 0);
	while (err == -EINTR);
	if (err)
		worker_exit(EXIT_SUCCESS);
}

static int probe(struct detail *why)
{
	static struct gpuplex_ioc_gpu gpus[GPUPLEX_MAX_GPUS];
	int count = worker.ops->probe(&worker.setup.backend, gpus, why);

	for (int i = 0; i < count; i++) {
		gpus[i].index = (uint32_t)i;
		worker_tell(WORKER_GPU, 0, &gpus[i], sizeof(gpus[i]));
	}
	return count < 0 ? count : 0;
}

/*
 * Workers of different users run as one account, so none may be dumpable: that is what keeps
 * each out of the others' memory. A probe reads nothing from clients and stays as it is, since
 * the driver may need root to make its device files.
 */
static int confine(struct detail *why)
{
	if (!geteuid() && worker.setup.uid) {
		setrlimit(RLIMIT_NICE,
			  &(struct rlimit){ 20 - SUBMITTER_NICE, 20 - SUBMITTER_NICE });
		if (setgroups(0, NULL) || setgid(worker.setup.gid) || setuid(worker.setup.uid))
			return os_fail(why, errno, "cannot become the worker's user");
		/* Nor may they share the driver's cache of compiled code. */
		setenv("CUDA_CACHE_DISABLE", "1", 1);
	}
	if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return os_fail(why, errno, "cannot confine the worker");
	return 0;
}

static int start(int board_fd, struct detail *why)
{
	int err = confine(why);

	if (err)
		return err;
	/* Set after the change of user, which clears it. It also reaches a stopped worker. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	worker.setup.backend.progress = submitters_nudge;
	worker.setup.backend.owner = &memory_owner;
	err = turns_start(board_fd, why)
		      ?: worker.ops->open(&worker.setup.backend, &worker.be, why);
	if (err)
		return err;
	worker_thread_enter();
	return racks_start(why) ?: service_start(why) ?: janitor_start(why) ?: caches_start(why) ?: submitters_start(why);
}

static void evict(const struct packet *packet)
{
	struct guest *guest = guest_find(packet->msg.client);
	struct detail why;

	if (!guest)
		return;
	memcpy(&why, packet->payload, sizeof(why));
	pthread_mutex_lock(&guest->lock);
	guest_fail(guest, &why);
	pthread_mutex_unlock(&guest->lock);
}

static _Noreturn void serve(struct packet *packet)
{
	for (;;) {
		struct guest *guest;

		receive(packet);
		switch (packet->msg.type) {
		case GPUPLEX_MSG_IOCTL:
			request_receive(packet);
			break;
		case GPUPLEX_MSG_CANCEL:
			request_cancel(&packet->msg);
			break;
		case WORKER_ANSWER:
			ask_answered(packet);
			break;
		case WORKER_TRIM:
			caches_trim(&packet->msg);
			break;
		case WORKER_CLOSE:
			guest = guest_find(packet->msg.client);
			if (guest)
				guest_close(guest);
			else
				worker_tell(WORKER_RELEASED, packet->msg.client, NULL, 0);
			break;
		case WORKER_EVICT:
			evict(packet);
			break;
		default:
			abort();
		}
	}
}

void worker_main(void)
{
	static struct packet packet;
	struct detail why;

	/* A terminal's signals reach the whole group; the broker decides what they mean. */
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_NAME, "gpuplex-worker");

	receive(&packet);
	if (packet.msg.type != WORKER_SETUP || packet.size != sizeof(worker.setup))
		worker_exit(EXIT_FAILURE);
	memcpy(&worker.setup, packet.payload, sizeof(worker.setup));
	worker.ops = worker.setup.simulate ? &sim_backend : &cuda_backend;
	if (worker_guarded())
		worker.ops = guard_stack(worker.ops);

	if (worker.setup.probe ? probe(&why) : start(packet.fd, &why)) {
		worker_tell(WORKER_EXITING, 0, &why, sizeof(why));
		worker_exit(EXIT_FAILURE);
	}
	worker_tell(WORKER_READY, 0, NULL, 0);
	if (worker.setup.probe)
		worker_exit(EXIT_SUCCESS);
	serve(&packet);
}
