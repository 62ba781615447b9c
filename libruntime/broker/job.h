/* SPDX-License-Identifier: MIT */
/* What a job has beyond its account: its processes, its GPUs and its turn at memory. */
#ifndef BROKER_JOB_H
#define BROKER_JOB_H

#include "broker/account.h"
#include "broker/broker.h"

/* job.c */

/** job_of() - the nearest job that @opener descends from, or NULL */
struct job *job_of(const struct broker *broker, const struct opener *opener);

/** job_end() - if @client began a job, that takes no more clients */
void job_end(struct client *client);

/** job_check_gpus() - 0 if @client may use each GPU that has a bit in @gpus; else ENODEV or EPERM */
int job_check_gpus(const struct client *client, uint64_t gpus, struct detail *why);

/** job_arrived() - @client's job, if it has one, shows in the load by itself from now on */
void job_arrived(struct client *client);

/** jobs_expected_on() - how many have been sent to @gpu, and are yet to arrive */
unsigned int jobs_expected_on(const struct gpu *gpu);

/** job_note_failure() - tell a client's job what its worker has failed it with */
void job_note_failure(struct client *client, const struct detail *why);

int job_request(struct ioctl_request *req);

/* reserve.c */

void reserve_init(struct broker *broker);

/** reserved_on() - bytes that jobs have been promised there, and do not hold yet */
uint64_t reserved_on(struct gpu *gpu);

/** reserve_end() - @job no longer waits for memory, or has any reserved */
void reserve_end(struct job *job);

int reserve_request(struct ioctl_request *req);

#endif
