// SPDX-License-Identifier: MIT
/*
 * A chain is an executable graph of kernels in a row. Rewriting its nodes and launching it once
 * costs the driver much less than a launch for each, and less still where a node keeps its kernel
 * and shape, or needs no change. A rewrite does not touch the launches already queued.
 *
 * Making a graph can wait for a running kernel, so all are made at the start. Launches of one
 * graph run one after another, so a queue borrows a chain, and keeps it until it has drained.
 */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/builtin.h"
#include "backend/cuda/internal.h"
#include "util/os.h"

/*
 * With room for what the guard adds. Driver 580 takes far more, but in a chain rewritten with
 * arguments of both 2 and 4 KiB, a node now and then runs with the start of its previous ones.
 */
#define CHAIN_MAX_ARGS (BACKEND_MAX_RUN_ARGS + 128)

/* Longer arguments are not worth keeping just to compare them. */
#define REMEMBERED_ARGS 128

/* A sequence that repeats needs a chain for each place in it where a run can begin. */
#define QUEUE_MAX_CHAINS 12

/* What a launch has beside its arguments. */
struct shape {
	CUfunction function;
	uint32_t grid[3], block[3];
	uint32_t shared, args_size;
};

/**
 * struct node - a kernel of a chain
 * @handle: the driver's
 * @shape: what it holds; all zero if that is not known
 * @args: likewise, if they fit
 */
struct node {
	CUgraphNode handle;
	struct shape shape;
	unsigned char args[REMEMBERED_ARGS];
};

/**
 * struct chain - a graph
 * @all: in the list of all chains
 * @link: on its shelf, or with its borrower
 * @shelf: where it belongs; NULL for a pair
 * @graph: what @exec was made from, which owns the nodes' handles
 * @exec: the driver's
 * @key: a hash of the shapes in it
 * @length: of @nodes
 * @nodes: in order
 */
struct chain {
	struct list all, link;
	struct shelf *shelf;
	CUgraph graph;
	CUgraphExec exec;
	uint64_t key;
	unsigned int length;
	struct node nodes[];
};

/**
 * struct shelf - the chains of one length; each node takes 4 KiB of device memory
 * @length: theirs
 * @total: how many a shared context has
 * @count: how many are not on loan
 * @chains: those, the last returned first
 */
static struct shelf {
	unsigned int length, total, count;
	struct list chains;
} shelves[] = {
	{ .length = BACKEND_MAX_RUN, .total = 32 },
	{ .length = 16, .total = 32 },
	{ .length = 4, .total = 32 },
};

/* Guards the shelves, and the list of all chains. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static struct list all_chains = LIST_INITIALIZER(all_chains);

/* With no stores to make, the signal kernel is what an unused node holds. */
static struct shape signal_shape = {
	NULL, { 1, 1, 1 }, { 1, 1, 1 }, 0, sizeof(struct builtin_signal)
};
static const struct builtin_signal no_stores;

static struct shape shape_of(const struct backend_launch *launch)
{
	const struct gpuplex_cmd_launch *cmd = launch->cmd;

	return (struct shape){ launch->kernel->impl,
			       { cmd->grid[0], cmd->grid[1], cmd->grid[2] },
			       { cmd->block[0], cmd->block[1], cmd->block[2] },
			       cmd->shared,
			       cmd->args_size };
}

static CUDA_KERNEL_NODE_PARAMS node_params(const struct shape *shape, void **extra)
{
	return (CUDA_KERNEL_NODE_PARAMS){
		.func = shape->function,
		.gridDimX = shape->grid[0],
		.gridDimY = shape->grid[1],
		.gridDimZ = shape->grid[2],
		.blockDimX = shape->block[0],
		.blockDimY = shape->block[1],
		.blockDimZ = shape->block[2],
		.sharedMemBytes = shape->shared,
		.extra = shape->args_size ? extra : NULL,
	};
}

static bool node_set(struct chain *chain, struct node *node, const struct shape *shape,
		     const void *args)
{
	size_t size = shape->args_size;
	PACKED_ARGS(extra, args, size);
	CUDA_KERNEL_NODE_PARAMS params;

	if (size <= REMEMBERED_ARGS && !memcmp(shape, &node->shape, sizeof(*shape)) &&
	    !memcmp(args, node->args, size))
		return true;
	if (size > CHAIN_MAX_ARGS)
		return false;
	params = node_params(shape, extra);
	if (cu.cuGraphExecKernelNodeSetParams_v2(chain->exec, node->handle, &params)) {
		memset(&node->shape, 0, sizeof(node->shape));
		return false;
	}
	node->shape = *shape;
	memcpy(node->args, args, min_u64(size, REMEMBERED_ARGS));
	return true;
}

/* A chain lasts as long as the context, which cannot start without it. */
static int chain_create(unsigned int length, struct chain **out, struct detail *why)
{
	struct chain *chain = calloc(1, sizeof(*chain) + length * sizeof(*chain->nodes));
	size_t size = sizeof(no_stores);
	PACKED_ARGS(extra, &no_stores, size);
	CUDA_KERNEL_NODE_PARAMS params = node_params(&signal_shape, extra);
	int err;

	if (!chain)
		return os_fail(why, ENOMEM, "cannot make a graph");
	chain->length = length;
	err = CUDA_CALL(why, cuGraphCreate, &chain->graph, 0);
	for (struct node *node = chain->nodes; !err && node < chain->nodes + length; node++) {
		bool first = node == chain->nodes;

		node->shape = signal_shape;
		err = CUDA_CALL(why, cuGraphAddKernelNode_v2, &node->handle, chain->graph,
				first ? NULL : &node[-1].handle, !first, &params);
	}
	err = err ?: CUDA_CALL(why, cuGraphInstantiateWithFlags, &chain->exec, chain->graph, 0);
	if (err) {
		free(chain);
		return err;
	}
	pthread_mutex_lock(&lock);
	list_add(&all_chains, &chain->all);
	pthread_mutex_unlock(&lock);
	*out = chain;
	return 0;
}

int chains_start(struct cuda *cuda, CUfunction signal, struct detail *why)
{
	signal_shape.function = signal;
	for (struct shelf *shelf = shelves; shelf < shelves + ARRAY_SIZE(shelves); shelf++) {
		if (cuda->config.exclusive)
			shelf->total /= 2;
		for (list_init(&shelf->chains); shelf->count < shelf->total; shelf->count++) {
			struct chain *chain;
			int err = chain_create(shelf->length, &chain, why);

			if (err)
				return err;
			chain->shelf = shelf;
			list_add(&shelf->chains, &chain->link);
		}
	}
	return 0;
}

int chain_create_pair(struct backend_queue *queue, struct detail *why)
{
	return chain_create(2, &queue->pair, why);
}

void chains_forget(void)
{
	pthread_mutex_lock(&lock);
	list_for_each(struct chain, chain, &all_chains, all) {
		for (unsigned int i = 0; i < chain->length; i++)
			node_set(chain, &chain->nodes[i], &signal_shape, &no_stores);
		chain->key = 0;
	}
	pthread_mutex_unlock(&lock);
}

static uint64_t run_key(const struct backend_launch *launches, unsigned int count)
{
	uint64_t key = count;

	for (const struct backend_launch *launch = launches; launch < launches + count; launch++) {
		const struct gpuplex_cmd_launch *cmd = launch->cmd;

		key ^= ptr_to_u64(launch->kernel->impl) + ((uint64_t)cmd->grid[0] << 32) +
		       ((uint64_t)cmd->grid[1] << 16) + cmd->block[0];
		key = (key << 5 | key >> 59) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return key;
}

/* Return: the chain of @shelf in @chains that has @key, else the last of them, else NULL. */
static struct chain *best_chain(struct list *chains, const struct shelf *shelf, uint64_t key,
				unsigned int *seen)
{
	struct chain *last = NULL;

	list_for_each(struct chain, chain, chains, link) {
		++*seen;
		if (chain->shelf != shelf)
			continue;
		if (chain->key == key)
			return chain;
		last = chain;
	}
	return last;
}

static bool missed_before(struct backend_queue *queue, uint64_t key)
{
	for (int i = 0; i < QUEUE_RECENT_KEYS; i++)
		if (queue->recent[i] == key)
			return true;
	queue->recent[queue->misses++ % QUEUE_RECENT_KEYS] = key;
	return false;
}

/* A second chain of a length is only for a run that comes again, and while there are plenty. */
static struct chain *choose_chain(struct backend_queue *queue, struct shelf *shelf, uint64_t key)
{
	unsigned int owned = 0, shelved = 0;
	struct chain *own = best_chain(&queue->chains, shelf, key, &owned), *other;
	bool repeats;

	if (own && own->key == key)
		return own;
	repeats = missed_before(queue, key);
	if (own && owned >= QUEUE_MAX_CHAINS)
		return own;

	pthread_mutex_lock(&lock);
	other = best_chain(&shelf->chains, shelf, key, &shelved);
	if (other && own && (shelf->count <= shelf->total / 2 || (!repeats && other->key != key)))
		other = NULL;
	if (other) {
		list_del(&other->link);
		shelf->count--;
	}
	pthread_mutex_unlock(&lock);
	return other ?: own;
}

static bool launch_chain(struct backend_queue *queue, struct chain *chain,
			 const struct backend_launch *launches, uint64_t key)
{
	list_del(&chain->link);
	list_add(&queue->chains, &chain->link);
	chain->key = key;
	for (unsigned int i = 0; i < chain->length; i++) {
		const struct shape shape = shape_of(&launches[i]);

		if (!node_set(chain, &chain->nodes[i], &shape, launches[i].args))
			return false;
	}
	return !cu.cuGraphLaunch(chain->exec, queue->stream);
}

/* Whatever the driver dislikes is left to a plain launch, so the client gets that one's error. */
unsigned int cuda_launch_run(struct backend_queue *queue, const struct backend_launch *launches,
			     unsigned int count)
{
	unsigned int done = 0;

	/* A graph's kernels run on the SMs of the context that made it, whatever the stream. */
	if (queue->green)
		return 0;
	for (struct shelf *shelf = shelves; shelf < shelves + ARRAY_SIZE(shelves); shelf++) {
		for (; count - done >= shelf->length; done += shelf->length) {
			uint64_t key = run_key(launches + done, shelf->length);
			struct chain *chain = choose_chain(queue, shelf, key);

			if (!chain)
				break;
			if (!launch_chain(queue, chain, launches + done, key))
				return done;
		}
	}
	return done;
}

bool cuda_launch_and_signal(struct backend_queue *queue, const struct backend_launch *launch,
			    const struct backend_store *stores, unsigned int count)
{
	const struct shape shape = shape_of(launch);
	struct builtin_signal signal = { 0 };
	struct chain *pair = queue->pair;

	if (!pair || count > ARRAY_SIZE(signal.stores))
		return false;
	for (unsigned int i = 0; i < count; i++) {
		signal.stores[i].address = ptr_to_u64(stores[i].word);
		signal.stores[i].value = stores[i].value;
	}
	return node_set(pair, &pair->nodes[0], &shape, launch->args) &&
	       node_set(pair, &pair->nodes[1], &signal_shape, &signal) &&
	       !cu.cuGraphLaunch(pair->exec, queue->stream);
}

void cuda_queue_idle(struct backend_queue *queue)
{
	struct chain *chain;

	if (list_empty(&queue->chains))
		return;
	pthread_mutex_lock(&lock);
	while ((chain = list_pop(&queue->chains, struct chain, link))) {
		list_add(&chain->shelf->chains, &chain->link);
		chain->shelf->count++;
	}
	pthread_mutex_unlock(&lock);
}
