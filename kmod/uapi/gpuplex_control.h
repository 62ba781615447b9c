/* SPDX-License-Identifier: MIT */
/*
 * The kernel module's control device, through which a daemon serves /dev/gpuplex.
 * Applications have no use for this header. The rules of gpuplex.h hold here too, but its two
 * requests keep their size: any other gets ENOTTY, so a daemon can probe for new ones.
 * A module passes descriptors only for the requests that its gpuplex_ioctl_fd() knows.
 *
 * Whoever has the control device open is the daemon, and needs no other privilege. A
 * second open gets EBUSY. At the last close, every file that is open on /dev/gpuplex
 * fails with ENODEV for good; the next daemon starts with no clients.
 *
 * Each message is a struct gpuplex_msg, whose "client" names an open file. Neither that
 * nor a tag is ever used twice. Messages arrive in the order in which they were queued,
 * and poll() gives POLLIN while there is one.
 *
 *  To the daemon        Payload                 Answer
 *  GPUPLEX_MSG_OPEN     struct gpuplex_opener   a reply with no payload
 *  GPUPLEX_MSG_IOCTL    the argument            a reply: the argument, or an errno alone
 *  GPUPLEX_MSG_REFUSED  none                    a reply with the same errno
 *  GPUPLEX_MSG_CANCEL   none                    the request's own reply, which may be EINTR
 *  GPUPLEX_MSG_CLOSE    none                    none
 *
 *  From the daemon
 *  GPUPLEX_MSG_REPLY    repeats the request's cmd, tag and client
 *  GPUPLEX_MSG_EVENTS   struct gpuplex_events
 */
#ifndef UAPI_GPUPLEX_CONTROL_H
#define UAPI_GPUPLEX_CONTROL_H

#include "gpuplex.h"

#define GPUPLEX_CONTROL_NAME "gpuplex-control"

/*
 * What one open file may have under way. The first is above GPUPLEX_MAX_PENDING, so that
 * a live daemon gets to refuse, and explain, before the module has to.
 */
#define GPUPLEX_CONTROL_MAX_REQUESTS (2 * GPUPLEX_MAX_PENDING) /* then EBUSY */
#define GPUPLEX_CONTROL_MAX_COPIES 4 /* of GPUPLEX_IOC_COPY; further ones wait */

/**
 * enum gpuplex_control_type - the messages that only the control device carries
 * @GPUPLEX_MSG_OPEN: someone is opening /dev/gpuplex; an errno in the reply refuses it
 * @GPUPLEX_MSG_CLOSE: the file is gone. One follows every GPUPLEX_MSG_OPEN, refused or not.
 * @GPUPLEX_MSG_REFUSED: the module has failed an ioctl with the errno in "result", and
 *	the daemon should keep the detail for GPUPLEX_IOC_ERROR
 * @GPUPLEX_MSG_EVENTS: the file's poll bits have changed
 */
enum gpuplex_control_type {
	GPUPLEX_MSG_OPEN = 0x100,
	GPUPLEX_MSG_CLOSE = 0x101,
	GPUPLEX_MSG_REFUSED = 0x102,
	GPUPLEX_MSG_EVENTS = 0x103,
};

/**
 * struct gpuplex_opener - who opens a file, as the daemon's namespaces know them
 * @pid: the process; 0 if it has no id there
 * @uid: effective. A user or group with no id there gets EACCES from the module.
 * @gid: effective
 * @pad: zero
 */
struct gpuplex_opener {
	__u32 pid;
	__u32 uid;
	__u32 gid;
	__u32 pad;
};

/**
 * struct gpuplex_events - what poll() gives on a file from now on
 * @events: POLLIN and POLLERR
 * @pad: zero
 */
struct gpuplex_events {
	__u32 events;
	__u32 pad;
};

/**
 * struct gpuplex_control - one message, in either direction
 * @msg: its header
 * @payload: address of its payload. To receive, of GPUPLEX_MAX_IOCTL bytes of room.
 * @size: bytes of payload
 * @fd: on receipt, a new close-on-exec descriptor for the file that the request names;
 *	-EBADF if it names none that could be a memfd, -EMFILE if the daemon has no room
 *	for it. For GPUPLEX_IOC_COPY, a sealed file that stands for the caller's memory.
 *	Zero when sending.
 */
struct gpuplex_control {
	struct gpuplex_msg msg;
	__u64 payload;
	__u32 size;
	__s32 fd;
};

/*
 * Takes the next message, or gives EAGAIN. EFAULT means that one is lost, so it
 * disconnects the daemon: from then on both requests give ENODEV.
 */
#define GPUPLEX_CONTROL_RECEIVE _IOWR(GPUPLEX_IOC_TYPE, 0xf0, struct gpuplex_control)

/*
 * A refused message changes nothing. EINVAL: it is malformed, or does not fit its request.
 * ENOENT: nobody awaits it, since the request is unread or answered, or its caller has left.
 */
#define GPUPLEX_CONTROL_SEND _IOW(GPUPLEX_IOC_TYPE, 0xf1, struct gpuplex_control)

#endif /* UAPI_GPUPLEX_CONTROL_H */
