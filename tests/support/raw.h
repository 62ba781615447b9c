/* SPDX-License-Identifier: MIT */
/*
 * A client that knows only the ABI header, over any node. Functions that return int give 0 or
 * a negative errno, and the others fail the test. All of them repeat a request after EINTR.
 */
#ifndef TESTS_RAW_H
#define TESTS_RAW_H

#include <errno.h>
#include <string.h>

#include "client/link.h"
#include "support/batch.h"
#include "support/daemon.h"
#include "support/kernels.h"

/* The detail of this thread's last failed request. */
extern _Thread_local struct detail raw_why;

/* Checks that @result is -@error, and that raw_why explains it. */
#define assert_errno(result, error) check_result(result, error, #result, __FILE__, __LINE__)
#define assert_ok(result) assert_errno(result, 0)
void check_result(int result, int error, const char *what, const char *file, int line);

/* A request whose results do not matter: IOCTL(raw, MEM_FREE, mem_free, .address = 1). */
#define IOCTL(raw, name, type, ...) \
	raw_ioctl(raw, GPUPLEX_IOC_##name, &(struct gpuplex_ioc_##type){ __VA_ARGS__ })

/**
 * struct buffer - a host buffer
 * @data: its mapping here
 * @words: the same
 * @address: its address in commands
 * @size: bytes
 * @handle: its handle
 */
struct buffer {
	union {
		unsigned char *data;
		uint32_t *words;
	};
	uint64_t address;
	size_t size;
	uint32_t handle;
};

/**
 * struct raw - a client
 * @link: its open file
 * @attach: the answer to its attach
 * @stream: the stream for raw_run()
 * @basic: its handle of basic_ptx(), once raw_basic() has loaded that
 * @staging: for long submissions and for copies; made on first use
 */
struct raw {
	struct link link;
	struct gpuplex_ioc_attach attach;
	uint32_t stream;
	uint32_t basic;
	struct buffer staging;
};

int raw_try_open(struct raw *raw, const struct daemon *daemon);
void raw_open(struct raw *raw, const struct daemon *daemon);
/* Makes @link of @fd, a copy of an open client's descriptor. Works outside a test too. */
void link_share(struct link *link, int fd);
/* Attaches with GPUPLEX_ATTACH_* @flags, to the context @name, and makes @raw->stream. */
int raw_attach(struct raw *raw, uint32_t flags, const char *name);
/* Opens, and attaches to the user's own context. */
void raw_connect(struct raw *raw, const struct daemon *daemon);
/* Opens, and attaches to the context @name. */
void raw_join(struct raw *raw, const struct daemon *daemon, const char *name);
void raw_close(struct raw *raw);
int raw_ioctl(struct raw *raw, unsigned long cmd, void *arg);

struct gpuplex_ioc_gpu raw_gpu(struct raw *raw);
struct gpuplex_ioc_status raw_status(struct raw *raw);
struct gpuplex_ioc_mem_info raw_mem_info(struct raw *raw);
/* The listing's entry with @id; all zero if @raw sees none. */
struct gpuplex_ioc_list_client raw_find_client(struct raw *raw, uint64_t id);
struct gpuplex_ioc_list_context raw_find_context(struct raw *raw, uint64_t id);
pid_t raw_worker(struct raw *raw);
/* Returns once the client with @id has left the listing. */
void raw_await_gone(struct raw *raw, uint64_t id);
/* What poll() says within @timeout_ms. */
int raw_poll(struct raw *raw, int timeout_ms);

/* A memfd of @size bytes as the device wants it, holding @data unless that is NULL. */
int sealed_memfd(const void *data, uint64_t size);

int raw_try_alloc(struct raw *raw, uint64_t size);
uint64_t raw_alloc(struct raw *raw, uint64_t size);
int raw_free(struct raw *raw, uint64_t address);
struct buffer raw_buffer(struct raw *raw, size_t size);
/* Copies on @raw->stream, and waits. */
void raw_upload(struct raw *raw, uint64_t dst, const void *src, size_t size);
void raw_download(struct raw *raw, void *dst, uint64_t src, size_t size);
uint32_t raw_peek(struct raw *raw, uint64_t address);

int raw_try_load(struct raw *raw, struct image image, uint32_t *module);
uint32_t raw_load(struct raw *raw, struct image image);
struct gpuplex_ioc_kernel raw_kernel(struct raw *raw, uint32_t module, const char *name);
struct gpuplex_ioc_global raw_global(struct raw *raw, uint32_t module, const char *name);
/* The handle of a kernel in basic_ptx(). */
uint32_t raw_basic(struct raw *raw, const char *name);

uint32_t raw_stream(struct raw *raw);
/* These three empty @batch. raw_queue() returns the last fence; raw_run() waits for it. */
int raw_submit(struct raw *raw, uint32_t stream, struct batch *batch, uint32_t flags,
	       uint64_t *fence);
uint64_t raw_queue(struct raw *raw, uint32_t stream, struct batch *batch);
int raw_run(struct raw *raw, struct batch *batch);
/* raw_wait() gives up after PATIENCE, and raw_query() at once. */
int raw_wait(struct raw *raw, uint32_t stream, uint64_t fence);
int raw_query(struct raw *raw, uint32_t stream, uint64_t fence);
void raw_kick(struct raw *raw, uint32_t stream, uint64_t gate);

/**
 * struct call - a request that a thread of its own makes
 * @raw: the client
 * @cmd: the ioctl
 * @arg: its argument
 * @thread: the thread
 * @tid: its id
 * @done: the request has returned
 * @result: with this
 * @why: and this
 */
struct call {
	struct raw *raw;
	unsigned long cmd;
	void *arg;
	pthread_t thread;
	_Atomic pid_t tid;
	_Atomic bool done;
	int result;
	struct detail why;
};

/* Returns once the thread sleeps. */
void call_start(struct call *call, struct raw *raw, unsigned long cmd, void *arg);
/* Returns the request's result, and sets raw_why. */
int call_finish(struct call *call);

#endif
