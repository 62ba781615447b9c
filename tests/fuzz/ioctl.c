// SPDX-License-Identifier: MIT
/* Sequences of ioctls from three clients. */
#include "fuzz/script.h"

#define HANDLE(slot, type) SET(ioc_destroy, handle, RESULT(slot, type, handle))
#define STREAM(type) SET(ioc_##type, stream, RESULT(SLOT_STREAM, stream_create, handle))
#define MEMORY RESULT(SLOT_MEMORY, mem_alloc, address)
#define TOKEN(i) SET(ioc_mem_import, token.words[i], RESULT(SLOT_FREE, mem_export, token.words[i]))
#define TARGET(type, scope_) SET_TO(ioc_##type, target.scope, GPUPLEX_SCOPE_##scope_)

static const struct step memory[] = {
	SET(ioc_mem_export, address, MEMORY),
	SEND(MEM_EXPORT, SLOT_FREE),
	SEND_AS(1, ATTACH, 0),
	TOKEN(0),
	TOKEN(1),
	TOKEN(2),
	TOKEN(3),
	SEND_AS(1, MEM_IMPORT, SLOT_FREE + 1),
	SET(ioc_mem_free, address, MEMORY),
	SEND(MEM_FREE, 0),
	SET_TO(ioc_mem_alloc, size, 5 * MIB),
	SEND(MEM_ALLOC, SLOT_MEMORY),
	SEND(MEM_INFO, 0),
	HANDLE(SLOT_BUFFER, buffer_create),
	SEND(BUFFER_DESTROY, 0),
	{ .kind = STEP_CLOSE },
	SET(ioc_mem_free, address, RESULT(SLOT_FREE + 1, mem_import, address)),
	SEND_AS(1, MEM_FREE, 0),
};

static const struct step shelf[] = {
	SEND(MEM_SHELF, 0),	      SET(ioc_mem_free, address, MEMORY),
	{ STEP_SHELVE, .at = 3 },     SET_TO(ioc_mem_alloc, size, 3 * MIB),
	SEND(MEM_ALLOC, SLOT_MEMORY), SET(ioc_mem_free, address, MEMORY),
	{ STEP_SHELVE, .at = 1 },     SEND(MEM_INFO, 0),
};

/* Memory that crosses to a guarded context. */
static const struct step guarded[] = {
	SET_TO(ioc_mem_alloc, size, GPUPLEX_EXPORT_GRANULE),
	SEND(MEM_ALLOC, SLOT_MEMORY),
	SET(ioc_mem_export, address, MEMORY),
	SET_TO(ioc_mem_export, flags, GPUPLEX_EXPORT_ANYBODY),
	SEND(MEM_EXPORT, SLOT_FREE),
	SET_TO(ioc_attach, flags, GPUPLEX_ATTACH_GUARD),
	SEND_AS(1, ATTACH, 0),
	TOKEN(0),
	TOKEN(1),
	TOKEN(2),
	TOKEN(3),
	SEND_AS(1, MEM_IMPORT, SLOT_FREE + 1),
	SET_TO(ioc_module_load, fd, FILE_GLOBALS),
	SEND_AS(1, MODULE_LOAD, SLOT_FREE + 2),
	SET_TO(ioc_buffer_create, size, 4096),
	SEND_AS(1, BUFFER_CREATE, SLOT_FREE + 3),
	SET(ioc_mem_free, address, RESULT(SLOT_FREE + 1, mem_import, address)),
	SEND_AS(1, MEM_FREE, 0),
};

static const struct step textures[] = {
	SET(ioc_texture_create, array, RESULT(SLOT_ARRAY, array_create, handle)),
	SET_TO(ioc_texture_create, flags, GPUPLEX_TEXTURE_UNIT_VALUES | GPUPLEX_TEXTURE_FILTER),
	SEND(TEXTURE_CREATE, SLOT_FREE),
	SET_TO(ioc_texture_create, format, GPUPLEX_FORMAT_F32),
	SET_TO(ioc_texture_create, channels, 1),
	SET_TO(ioc_texture_create, width, 8),
	SET_TO(ioc_texture_create, height, 8),
	SET_TO(ioc_texture_create, pitch, 32),
	SET(ioc_texture_create, address, MEMORY),
	SEND(TEXTURE_CREATE, 0),
	HANDLE(SLOT_ARRAY, array_create),
	SEND(ARRAY_DESTROY, 0),
	HANDLE(SLOT_FREE, texture_create),
	SEND(TEXTURE_DESTROY, 0),
};

static const struct step modules[] = {
	SET(ioc_params, kernel, RESULT(SLOT_KERNEL, kernel, handle)),
	SEND(PARAMS, 0),
	SET_TO(ioc_module_load, fd, FILE_GLOBALS),
	SEND(MODULE_LOAD, SLOT_MODULE),
	SET(ioc_kernel, module, RESULT(SLOT_MODULE, module_load, handle)),
	SET_TO(ioc_kernel, flags, GPUPLEX_KERNEL_BY_INDEX),
	SEND(KERNEL, SLOT_KERNEL),
	SET(ioc_global, module, RESULT(SLOT_MODULE, module_load, handle)),
	SET_NAME(ioc_global, name, "counter"),
	SEND(GLOBAL, SLOT_FREE),
	SET_TO(ioc_text, source, GPUPLEX_TEXT_LOG),
	SEND(TEXT, 0),
	SET_TO(ioc_text, source, GPUPLEX_TEXT_OUTPUT),
	SEND(TEXT, 0),
	HANDLE(SLOT_MODULE, module_load),
	SEND(MODULE_UNLOAD, 0),
};

static const struct step streams[] = {
	STREAM(stream_notify),
	SET_TO(ioc_stream_notify, fence, 1),
	SEND(STREAM_NOTIFY, 0),
	STREAM(stream_wait),
	SET_TO(ioc_stream_wait, fence, 1),
	SET_TO(ioc_stream_wait, deadline, GPUPLEX_NO_DEADLINE),
	SEND(STREAM_WAIT, 0),
	{ .kind = STEP_CANCEL },
	STREAM(stream_reset),
	SEND(STREAM_RESET, 0),
	HANDLE(SLOT_RING, stream_create),
	SEND(STREAM_DESTROY, 0),
};

static const struct step listings[] = {
	SEND(VERSION, 0),
	SEND(GPU, 0),
	SEND(GPU_STATE, 0),
	SEND(STATUS, 0),
	SEND(ERROR, 0),
	SEND(LIST_CLIENT, SLOT_FREE),
	SEND(LIST_CONTEXT, SLOT_FREE + 1),
	SEND(LIST_ACCOUNT, SLOT_FREE + 2),
	SEND(EVENT, SLOT_FREE + 3),
	SET(ioc_trace, context, RESULT(SLOT_ATTACH, attach, context)),
	SEND(TRACE, SLOT_FREE + 4),
};

static const struct step jobs[] = {
	SET_TO(ioc_job, flags, GPUPLEX_JOB_BEGIN),
	SEND_AS(1, JOB, SLOT_FREE),
	TARGET(policy, JOB),
	SET_TO(ioc_policy, flags, GPUPLEX_SET_MEMORY | GPUPLEX_SET_CAP | GPUPLEX_SET_STREAMS),
	SET_TO(ioc_policy, policy.limits.memory, 16 * MIB),
	SET_TO(ioc_policy, policy.limits.streams, 2),
	SET_TO(ioc_policy, policy.terms.cap, 50),
	SEND_AS(1, POLICY, 0),
	SET_TO(ioc_reserve, size, 8 * MIB),
	SEND_AS(1, RESERVE, 0),
	SET_TO(ioc_attach, device_size, 32 * MIB),
	SEND_AS(2, ATTACH, 0),
	SET_TO(ioc_attach, flags, GPUPLEX_ATTACH_MOVE),
	SEND_AS(2, ATTACH, 0),
	SET_TO(ioc_mem_alloc, size, 4 * MIB),
	SEND_AS(2, MEM_ALLOC, 0),
	{ STEP_CLOSE, .client = 1 },
};

static const struct step administration[] = {
	TARGET(policy, CLIENT),
	SET(ioc_policy, target.id, RESULT(SLOT_ATTACH, attach, client)),
	SET_TO(ioc_policy, flags, GPUPLEX_SET_WEIGHT | GPUPLEX_SET_PRIORITY),
	SET_TO(ioc_policy, policy.terms.weight, 300),
	SET_TO(ioc_policy, policy.terms.priority, GPUPLEX_PRIORITY_HIGH),
	SEND_AS(1, POLICY, 0),
	SEND_AS(1, RELOAD, 0),
	SEND_AS(1, DRAIN, 0),
	TARGET(evict, CLIENT),
	SET(ioc_evict, target.id, RESULT(SLOT_ATTACH, attach, client)),
	SEND_AS(1, EVICT, 0),
};

static struct {
	struct step steps[128];
	size_t count;
	fuzz_sink *sink;
} draft;

static void draft_add(const void *steps, size_t size)
{
	ck_assert_uint_le(size, sizeof(draft.steps) - draft.count * sizeof(struct step));
	memcpy(&draft.steps[draft.count], steps, size);
	draft.count += size / sizeof(struct step);
}

static void draft_begin(const void *steps, size_t size)
{
	draft.count = 0;
	script_furnish(draft_add);
	draft_add(steps, size);
}

static void draft_end(void)
{
	draft.sink(draft.steps, draft.count * sizeof(struct step));
}

static void seed_submit(struct step *steps, size_t count, size_t size)
{
	const struct step submit[] = {
		STREAM(stream_submit),
		SET_TO(ioc_stream_submit, size, size),
		SEND(STREAM_SUBMIT, 0),
		STREAM(stream_kick),
		SET_TO(ioc_stream_kick, gate, 1),
		SEND(STREAM_KICK, 0),
		STREAM(stream_wait),
		SET_TO(ioc_stream_wait, fence, 1),
		SET_TO(ioc_stream_wait, deadline, GPUPLEX_NO_DEADLINE),
		SEND(STREAM_WAIT, 0),
	};

	draft_begin(steps, count * sizeof(*steps));
	draft_add(submit, sizeof(submit));
	draft_end();
}

#define SEED(steps) (draft_begin(steps, sizeof(steps)), draft_end())

static void seed(fuzz_sink *sink)
{
	draft.sink = sink;
	SEED(memory);
	SEED(shelf);
	SEED(guarded);
	SEED(textures);
	SEED(modules);
	SEED(streams);
	SEED(listings);
	SEED(jobs);
	SEED(administration);
	script_records(offsetof(struct gpuplex_ioc_stream_submit, records), seed_submit);
}

static bool run(const void *data, size_t size)
{
	struct script *script = script_begin();

	script_run(script, data, size, NULL);
	return script_end(script);
}

const struct fuzz_target fuzz_ioctl = { "ioctl", seed, 18, run };
