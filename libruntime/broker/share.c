// SPDX-License-Identifier: MIT
/*
 * Device memory that several clients use. The broker holds its descriptor and its charge, so it
 * outlives the exporter and the exporter's worker, and goes with whoever maps it last.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "broker/internal.h"
#include "broker/memfd.h"
#include "util/os.h"
#include "worker/protocol.h"

/**
 * struct backing - a chunk that has been exported
 * @fd: the driver's descriptor
 * @size: its bytes
 * @gpu: where it is
 * @debt: who pays for it once its owner's worker no longer does
 * @claims: how many there are on it
 */
struct backing {
	int fd;
	uint64_t size;
	struct gpu *gpu;
	struct debt debt;
	unsigned int claims;
};

enum claim_kind {
	CLAIM_MAPPING, /* its owner's worker has the chunk mapped */
	CLAIM_TOKEN, /* an allocation in it can be imported */
	CLAIM_IMPORT, /* an importer's worker has the chunk mapped, for one allocation */
};

/**
 * struct claim - a client's reason to keep a backing
 * @id: in &broker.claims
 * @link: in &client.claims
 * @client: whose
 * @kind: what it is
 * @backing: on which
 * @share: the allocation, except for a mapping
 */
struct claim {
	struct range id;
	struct list link;
	struct client *client;
	enum claim_kind kind;
	struct backing *backing;
	struct worker_share share;
};

static struct claim *claim_find(struct broker *broker, uint64_t id)
{
	return range_owner(range_find(&broker->claims, id), struct claim, id);
}

/* A worker is believed only about the client that it names. */
static struct claim *claim_find_own(struct client *client, uint64_t id, enum claim_kind kind)
{
	struct claim *claim = claim_find(client->broker, id);

	return claim && claim->client == client && claim->kind == kind ? claim : NULL;
}

static void claim_add(struct claim *claim, struct client *client, enum claim_kind kind,
		      struct backing *backing)
{
	*claim = (struct claim){ .client = client, .kind = kind, .backing = backing };
	range_insert(&client->broker->claims, &claim->id, ++client->broker->last_claim, 1);
	list_add(&client->claims, &claim->link);
	client->exports += kind == CLAIM_TOKEN;
	backing->claims++;
}

static void claim_drop(struct claim *claim)
{
	struct backing *backing = claim->backing;
	struct client *client = claim->client;

	range_remove(&client->broker->claims, &claim->id);
	list_del(&claim->link);
	client->exports -= claim->kind == CLAIM_TOKEN;
	client_return_descriptors(client, claim->kind != CLAIM_TOKEN);
	if (claim->kind == CLAIM_MAPPING)
		ledger_incur(&backing->debt, client, backing->size);
	free(claim);
	if (--backing->claims)
		return;
	fd_discard(backing->fd);
	ledger_settle(&backing->debt);
	free(backing);
}

/* Takes @packet's descriptor. */
static int mapping_create(struct client *client, struct packet *packet, uint64_t size,
			  struct claim **out, struct detail *why)
{
	struct backing *backing;
	struct claim *mapping;

	if (packet->fd < 0)
		return os_fail(why, EMFILE, "cannot keep the memory's descriptor");
	if (client_take_descriptors(client, 1, why))
		return -EBUSY;
	backing = malloc(sizeof(*backing));
	mapping = malloc(sizeof(*mapping));
	if (!backing || !mapping) {
		free(backing);
		free(mapping);
		client_return_descriptors(client, 1);
		return os_fail(why, ENOMEM, "cannot export the allocation");
	}
	*backing = (struct backing){ .fd = packet->fd, .size = size, .gpu = client->gpu };
	packet->fd = -1;
	claim_add(mapping, client, CLAIM_MAPPING, backing);
	*out = mapping;
	return 0;
}

static int token_create(struct client *client, struct packet *packet, struct worker_share *share,
			struct detail *why)
{
	struct claim *mapping = claim_find_own(client, share->loan, CLAIM_MAPPING), *token;
	int err = 0;

	if (client->exports == GPUPLEX_MAX_EXPORTS)
		return detail_fail(why, E2BIG, "a client has at most %u exported allocations",
				   GPUPLEX_MAX_EXPORTS);
	if (getrandom(&share->token, sizeof(share->token), 0) != sizeof(share->token))
		return os_fail(why, errno, "cannot make a token");
	token = malloc(sizeof(*token));
	if (!token)
		return os_fail(why, ENOMEM, "cannot export the allocation");
	if (!mapping)
		err = mapping_create(client, packet, share->chunk_size, &mapping, why);
	if (err) {
		free(token);
		return err;
	}
	claim_add(token, client, CLAIM_TOKEN, mapping->backing);
	share->token.words[0] = token->id.start;
	share->loan = mapping->id.start;
	token->share = *share;
	return 0;
}

static int export(struct client *client, struct packet *packet, struct worker_share *share,
		  struct detail *why)
{
	struct claim *token = claim_find_own(client, share->token.words[0], CLAIM_TOKEN);

	if (share->flags && share->size != share->chunk_size)
		return detail_fail(
			why, EINVAL,
			"an allocation that other users may import must be a multiple of "
			"%u MiB, or their kernels would reach what lies beside it",
			GPUPLEX_EXPORT_GRANULE >> 20);
	if (!token)
		return token_create(client, packet, share, why);
	token->share.flags = share->flags;
	token->share.uid = share->uid;
	*share = token->share;
	return 0;
}

static struct claim *token_find(struct broker *broker, const struct gpuplex_token *name)
{
	struct claim *token = claim_find(broker, name->words[0]);
	uint64_t difference = 0;

	if (!token || token->kind != CLAIM_TOKEN || token->client->dismissed)
		return NULL;
	/* No early exit, which would tell a guesser how much it has right. */
	for (size_t i = 0; i < ARRAY_SIZE(name->words); i++)
		difference |= token->share.token.words[i] ^ name->words[i];
	return difference ? NULL : token;
}

static int check_importer(struct client *client, const struct claim *token, struct detail *why)
{
	const struct worker_share *share = &token->share;
	uid_t uid = client->opener.uid;

	if (uid != token->client->opener.uid && !(share->flags & GPUPLEX_EXPORT_ANYBODY) &&
	    !(share->flags & GPUPLEX_EXPORT_USER && share->uid == uid))
		return detail_fail(why, EPERM, "the memory's owner has not exported it to user %u",
				   uid);
	if (client->gpu != token->backing->gpu)
		return detail_fail(why, EINVAL,
				   "the memory is on GPU %u, and this client on GPU %u",
				   token->backing->gpu->info.index, client->gpu->info.index);
	list_for_each(struct claim, claim, &client->claims, link)
		if (claim->share.token.words[0] == token->id.start)
			return detail_fail(why, EINVAL, "this client already has that memory");
	return 0;
}

static int import(struct client *client, struct worker_share *share, int *fd, struct detail *why)
{
	struct claim *token = token_find(client->broker, &share->token), *claim;
	int err;

	if (!token)
		return detail_fail(why, ENOENT,
				   "the token names no memory: its owner has freed it, or is gone");
	/* An importer may be all that keeps the descriptor open. */
	err = check_importer(client, token, why) ?: client_take_descriptors(client, 1, why);
	if (err)
		return err;
	claim = malloc(sizeof(*claim));
	*fd = claim ? fcntl(token->backing->fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (*fd < 0) {
		err = os_fail(why, errno, "cannot import the allocation");
		free(claim);
		client_return_descriptors(client, 1);
		return err;
	}
	claim_add(claim, client, CLAIM_IMPORT, token->backing);
	claim->share = token->share;
	claim->share.loan = claim->id.start;
	*share = claim->share;
	return 0;
}

bool share_ask(struct context *context, struct client *client, struct packet *packet)
{
	struct gpuplex_msg answer = { .type = WORKER_ANSWER,
				      .tag = packet->msg.tag,
				      .client = packet->msg.client };
	struct worker_share share;
	struct detail why;
	int fd = -1;

	if (packet->size != sizeof(share))
		return false;
	memcpy(&share, packet->payload, sizeof(share));
	if (!client)
		answer.result = detail_fail(&why, ENODEV, "the client is closed");
	else if (packet->msg.type == WORKER_EXPORT)
		answer.result = export(client, packet, &share, &why);
	else
		answer.result = import(client, &share, &fd, &why);
	if (answer.result)
		mailbox_send(&context->mailbox, &answer, &why, sizeof(why), -1);
	else
		mailbox_send(&context->mailbox, &answer, &share, sizeof(share), fd);
	return true;
}

bool share_end(struct client *client, const struct packet *packet)
{
	struct claim *claim;

	if (packet->size != sizeof(uint64_t))
		return false;
	claim = claim_find(client->broker, packet->payload[0]);
	if (!claim || claim->client != client)
		return false;
	claim_drop(claim);
	return true;
}

void shares_release(struct client *client)
{
	list_for_each(struct claim, claim, &client->claims, link)
		claim_drop(claim);
}
