/* SPDX-License-Identifier: MIT */
/* A simulated daemon with a policy, clients of several users in one process, and an admin. */
#ifndef TESTS_POLICY_RIG_H
#define TESTS_POLICY_RIG_H

#include "support/work.h"

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)
#define ALICE TEXT(UID_ALICE)
#define BOB TEXT(UID_BOB)
#define GID_STAFF 61100
#define STAFF TEXT(GID_STAFF)

#define SELF ((struct gpuplex_target){ .scope = GPUPLEX_SCOPE_CLIENT })
#define OWN_JOB ((struct gpuplex_target){ .scope = GPUPLEX_SCOPE_JOB })
#define TARGET(kind, ...) ((struct gpuplex_target){ .scope = GPUPLEX_SCOPE_##kind, __VA_ARGS__ })

/* Sets some fields: SET(&raw, SELF, GPUPLEX_SET_CAP, .terms.cap = 10). */
#define SET(raw, whom, fields, ...) \
	IOCTL(raw, POLICY, policy, .target = (whom), .flags = (fields), .policy = { __VA_ARGS__ })
#define SET_MEMORY(raw, whom, bytes) SET(raw, whom, GPUPLEX_SET_MEMORY, .limits.memory = (bytes))

extern const struct daemon *subject;
/* Open and not attached. */
extern struct raw admin;

void rig_start(const char *config);

/* Replaces the configuration file. */
void rig_write_config(const char *config);

/* Opens as @uid, with the supplementary group @gid unless that is 0. Needs root. */
int try_open_as(struct raw *raw, uid_t uid, gid_t gid);
void open_as(struct raw *raw, uid_t uid, gid_t gid);
void join_as(struct raw *raw, uid_t uid, const char *name);

/* Begins a job at this process, on a new client. */
uint64_t begin_job(struct raw *raw, uint32_t flags);

struct gpuplex_ioc_policy read_policy(struct raw *raw, struct gpuplex_target target);

/* The listing's entry; all zero if @raw sees none. */
struct gpuplex_ioc_list_account account_of(struct raw *raw, struct gpuplex_target target);

struct gpuplex_ioc_gpu_state gpu_state(uint32_t index);

/* The first event of @type, for which it waits. */
struct gpuplex_ioc_event await_event(struct raw *raw, uint32_t type);

/* Runs @body in a child, and waits for it. */
void in_child(void (*body)(void));

#endif
