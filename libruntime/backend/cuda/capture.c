// SPDX-License-Identifier: MIT
#include "backend/cuda/capture.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cuda/queue.h"

/* For each kernel. The libraries' largest take half of it. */
#define MAX_ARGS_SIZE 4096
#define MAX_EDGES (SCRIPT_MAX_LAUNCHES * SCRIPT_MAX_LAUNCHES)

int capture_begin(struct backend_queue *queue, struct detail *why)
{
	/* In any other mode the library could not allocate or load meanwhile. */
	return CUDA_CALL(why, cuStreamBeginCapture_v2, queue->stream,
			 CU_STREAM_CAPTURE_MODE_RELAXED);
}

int capture_discard(struct backend_queue *queue, bool load, size_t *nodes, struct detail *why)
{
	CUgraphExec exec = NULL;
	CUgraph graph = NULL;
	int err = CUDA_CALL(why, cuStreamEndCapture, queue->stream, &graph);

	if (err || cu.cuGraphGetNodes(graph, NULL, nodes))
		*nodes = 0;
	/* The driver may put off loading a captured kernel until its graph is instantiated. */
	if (!err && load)
		err = CUDA_CALL(why, cuGraphInstantiateWithFlags, &exec, graph, 0);
	if (exec)
		cu.cuGraphExecDestroy(exec);
	if (graph)
		cu.cuGraphDestroy(graph);
	return err;
}

static size_t index_of(const CUgraphNode *nodes, size_t count, CUgraphNode node)
{
	size_t i = 0;

	while (i < count && nodes[i] != node)
		i++;
	return i;
}

/* Return: how many nodes there are, if they are few and each comes after those it waits for. */
static size_t read_nodes(CUgraph graph, CUgraphNode nodes[SCRIPT_MAX_LAUNCHES + 1])
{
	size_t count = SCRIPT_MAX_LAUNCHES + 1, edges = MAX_EDGES;
	CUgraphNode from[MAX_EDGES], to[MAX_EDGES];
	/* Some edges let two kernels overlap. One after the other they mean the same. */
	CUgraphEdgeData kinds[MAX_EDGES];

	if (cu.cuGraphGetNodes(graph, nodes, &count) || count > SCRIPT_MAX_LAUNCHES ||
	    cu.cuGraphGetEdges_v2(graph, from, to, kinds, &edges))
		return 0;
	for (size_t i = 0; i < edges; i++)
		if (index_of(nodes, count, from[i]) >= index_of(nodes, count, to[i]))
			return 0;
	return count;
}

static const void *packed_args(void **extra)
{
	for (; extra && ptr_to_u64(extra[0]) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2)
		if (ptr_to_u64(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
			return extra[1];
	return NULL;
}

/* Return: how many bytes it has put at @args, or 0 if it cannot. */
static size_t read_args(const CUDA_KERNEL_NODE_PARAMS *params, unsigned char *args)
{
	const char *packed = packed_args(params->extra);
	size_t offset, size, end = 0;

	if (!packed && !params->kernelParams)
		return 0;
	for (size_t i = 0; !cu.cuFuncGetParamInfo(params->func, i, &offset, &size); i++) {
		end = offset + size;
		if (end > MAX_ARGS_SIZE)
			return 0;
		memcpy(args + offset, packed ? packed + offset : params->kernelParams[i], size);
	}
	return end;
}

static bool read_kernel(CUgraphNode node, struct backend_kernel *kernel,
			struct gpuplex_cmd_launch *cmd, unsigned char *args)
{
	CUlaunchAttributeValue cooperative = { 0 }, cluster = { 0 };
	CUDA_KERNEL_NODE_PARAMS params = { 0 };
	CUgraphNodeType type;
	int fixed_cluster;

	if (cu.cuGraphNodeGetType(node, &type) || type != CU_GRAPH_NODE_TYPE_KERNEL ||
	    cu.cuGraphKernelNodeGetParams_v2(node, &params) ||
	    cu.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative) ||
	    cu.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
					     &cluster) ||
	    cu.cuFuncGetAttribute(&fixed_cluster, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
				  params.func))
		return false;
	*kernel = (struct backend_kernel){ .impl = params.func, .solitary = fixed_cluster };
	*cmd = (struct gpuplex_cmd_launch){
		.flags = cooperative.cooperative ? GPUPLEX_LAUNCH_COOPERATIVE : 0,
		.grid = { params.gridDimX, params.gridDimY, params.gridDimZ },
		.block = { params.blockDimX, params.blockDimY, params.blockDimZ },
		.cluster = { cluster.clusterDim.x, cluster.clusterDim.y, cluster.clusterDim.z },
		.shared = params.sharedMemBytes,
		.args_size = read_args(&params, args),
	};
	return cmd->args_size;
}

static struct script *read_script(CUgraph graph)
{
	unsigned char args[SCRIPT_MAX_LAUNCHES * MAX_ARGS_SIZE] = { 0 };
	CUgraphNode nodes[SCRIPT_MAX_LAUNCHES + 1];
	struct script head = { .count = read_nodes(graph, nodes), .plain = true }, *script;
	size_t starts[SCRIPT_MAX_LAUNCHES], size = 0;

	for (unsigned int i = 0; i < head.count; i++) {
		if (!read_kernel(nodes[i], &head.kernels[i], &head.cmds[i], args + size))
			return NULL;
		starts[i] = size;
		size += align_up(head.cmds[i].args_size, 8);
		if (head.kernels[i].solitary || head.cmds[i].flags || head.cmds[i].cluster[0])
			head.plain = false;
	}
	script = head.count ? malloc(sizeof(*script) + size) : NULL;
	if (!script)
		return NULL;
	*script = head;
	memcpy(script->args, args, size);
	for (unsigned int i = 0; i < script->count; i++)
		script->launches[i] = (struct backend_launch){ .kernel = &script->kernels[i],
							       .cmd = &script->cmds[i],
							       .args = script->args + starts[i] };
	return script;
}

struct script *capture_keep(struct backend_queue *queue)
{
	struct script *script;
	CUgraph graph;

	if (cu.cuStreamEndCapture(queue->stream, &graph))
		return NULL;
	script = read_script(graph);
	cu.cuGraphDestroy(graph);
	return script;
}
