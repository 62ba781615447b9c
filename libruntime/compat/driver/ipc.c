// SPDX-License-Identifier: MIT
/* Device memory shared between a user's processes on one GPU. */
#include <errno.h>
#include <string.h>

#include "compat/driver/memory.h"

/* What is in a CUipcMemHandle. */
struct ticket {
	struct gpuplex_token token;
	uint64_t exporter;
};

/* Opening a handle again gives the same address, and takes one more close. */
struct import {
	struct object object;
	struct gpuplex_token token;
	uint64_t address;
	unsigned int opens;
};

static OBJECT_TYPE(import_type, struct import, NULL);
static pthread_mutex_t imports_lock = PTHREAD_MUTEX_INITIALIZER;

CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address)
{
	struct context *context;
	struct region region;
	struct ticket ticket;
	CUresult result = context_current(&context);

	if (result || !out || !region_find(context, address, &region) ||
	    region.kind != REGION_DEVICE || region.owner)
		return result ?: CUDA_ERROR_INVALID_VALUE;
	result = result_of(region.context,
			   gpuplex_export(region.context->client, region.device, &ticket.token));
	if (result)
		return result;
	ticket.exporter = gpuplex_attachment(region.context->client)->client;
	*out = (CUipcMemHandle){ 0 };
	memcpy(out->reserved, &ticket, sizeof(ticket));
	return CUDA_SUCCESS;
}

static bool has_token(const void *import, const void *token)
{
	return !memcmp(&((const struct import *)import)->token, token,
		       sizeof(struct gpuplex_token));
}

static CUresult import_create(struct context *context, const struct gpuplex_token *token,
			      struct import **out)
{
	struct import *import = object_create(&import_type, context);
	struct region region = { .context = context, .kind = REGION_IMPORTED, .owner = import };
	CUresult result;
	int ret;

	if (!import)
		return CUDA_ERROR_OUT_OF_MEMORY;
	ret = gpuplex_import(context->client, token, &region.device, &region.range.size);
	region.range.start = region.device;
	result = ret == -ENOENT ? CUDA_ERROR_INVALID_VALUE
				: result_of(context, ret) ?: region_add(&region);
	if (result) {
		if (!ret)
			gpuplex_free(context->client, region.device);
		object_destroy(import);
		return result;
	}
	import->token = *token;
	import->address = region.device;
	*out = import;
	return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *out, CUipcMemHandle handle, unsigned int flags)
{
	struct context *context;
	struct import *import;
	struct ticket ticket;
	CUresult result = context_current(&context);

	if (result || !out || (flags & ~CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS))
		return result ?: CUDA_ERROR_INVALID_VALUE;
	memcpy(&ticket, handle.reserved, sizeof(ticket));
	for_each_context(own)
		if (!own->error && gpuplex_attachment(own->client)->client == ticket.exporter)
			return CUDA_ERROR_INVALID_CONTEXT;
	pthread_mutex_lock(&imports_lock);
	import = object_find(context, &import_type, has_token, &ticket.token);
	if (!import)
		result = import_create(context, &ticket.token, &import);
	if (!result) {
		import->opens++;
		*out = import->address;
	}
	pthread_mutex_unlock(&imports_lock);
	return result;
}

static CUresult import_close(struct import *import)
{
	struct context *context = import->object.context;
	uint64_t address = import->address;
	struct region region;

	if (--import->opens)
		return CUDA_SUCCESS;
	region_take(address, REGION_IMPORTED, &region);
	object_destroy(import);
	/* The exporter will count on what was written. */
	return channels_wait(context, false, GPUPLEX_NO_DEADLINE)
		       ?: result_of(context, gpuplex_free(context->client, address));
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
	struct context *context;
	struct region region;
	CUresult result = context_current(&context);

	if (result)
		return result;
	pthread_mutex_lock(&imports_lock);
	if (region_find(context, address, &region) && region.kind == REGION_IMPORTED &&
	    region.device == address)
		result = import_close(region.owner);
	else
		result = CUDA_ERROR_INVALID_VALUE;
	pthread_mutex_unlock(&imports_lock);
	return result;
}
