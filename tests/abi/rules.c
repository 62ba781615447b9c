// SPDX-License-Identifier: MIT
/* The rules that hold for every ioctl: padding, flags, growth, attaching and handles. */
#include <sys/ioctl.h>

#include "support/work.h"

#define TOP_FLAG 0x80000000U

/**
 * struct request - an ioctl, and where its argument has certain fields; -1 for none
 * @name: for messages
 * @cmd: the ioctl
 * @pad: its padding
 * @flags: flags that it reads
 * @handle: a handle that it looks up
 * @traits: NEEDS_ATTACH and MAY_FAIL
 */
struct request {
	const char *name;
	unsigned long cmd;
	int pad;
	int flags;
	int handle;
	int traits;
};

#define NEEDS_ATTACH 1
/* A well-formed one can be refused for the sake of the node, the back end or the daemon's state. */
#define MAY_FAIL 2

#define AT(type, field) offsetof(struct gpuplex_ioc_##type, field)
#define NAMED(name) #name, GPUPLEX_IOC_##name

static const struct request requests[] = {
	{ NAMED(VERSION), -1, -1, -1, 0 },
	{ NAMED(GPU), AT(gpu, pad), -1, -1, 0 },
	{ NAMED(ATTACH), AT(attach, pad), AT(attach, flags), -1, 0 },
	{ NAMED(ERROR), -1, -1, -1, 0 },
	{ NAMED(STATUS), -1, -1, -1, 0 },
	{ NAMED(LIST_CLIENT), AT(list_client, pad), -1, -1, 0 },
	{ NAMED(LIST_CONTEXT), AT(list_context, pad), -1, -1, 0 },
	{ NAMED(LIST_ACCOUNT), AT(list_account, pad), -1, -1, 0 },
	{ NAMED(GPU_STATE), -1, -1, -1, 0 },
	{ NAMED(POLICY), AT(policy, pad), AT(policy, flags), -1, 0 },
	{ NAMED(RELOAD), AT(reload, pad), AT(reload, flags), -1, 0 },
	{ NAMED(LIST_PROCESS), AT(list_process, pad), -1, -1, MAY_FAIL },
	{ NAMED(JOB), AT(job, pad), AT(job, flags), -1, MAY_FAIL },
	{ NAMED(RESERVE), -1, AT(reserve, flags), -1, MAY_FAIL },
	{ NAMED(EVENT), -1, -1, -1, MAY_FAIL },
	{ NAMED(TRACE), AT(trace, pad), -1, -1, MAY_FAIL },
	{ NAMED(EVICT), AT(evict, pad), -1, -1, MAY_FAIL },
	{ NAMED(DRAIN), -1, AT(drain, flags), -1, 0 },
	{ NAMED(TEXT), -1, -1, -1, NEEDS_ATTACH },
	{ NAMED(MEM_ALLOC), AT(mem_alloc, pad), AT(mem_alloc, flags), -1, NEEDS_ATTACH },
	{ NAMED(MEM_FREE), -1, -1, -1, NEEDS_ATTACH },
	{ NAMED(MEM_INFO), -1, -1, -1, NEEDS_ATTACH },
	{ NAMED(MEM_EXPORT), AT(mem_export, uid), AT(mem_export, flags), -1, NEEDS_ATTACH },
	{ NAMED(MEM_IMPORT), AT(mem_import, pad), AT(mem_import, flags), -1, NEEDS_ATTACH },
	{ NAMED(BUFFER_CREATE), AT(buffer_create, pad), AT(buffer_create, flags), -1,
	  NEEDS_ATTACH },
	{ NAMED(BUFFER_DESTROY), AT(destroy, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(MODULE_LOAD), -1, AT(module_load, flags), -1, NEEDS_ATTACH },
	{ NAMED(MODULE_UNLOAD), AT(destroy, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(KERNEL), -1, AT(kernel, flags), 0, NEEDS_ATTACH },
	{ NAMED(PARAMS), AT(params, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(GLOBAL), AT(global, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(STREAM_CREATE), -1, AT(stream_create, flags), -1, NEEDS_ATTACH },
	{ NAMED(STREAM_DESTROY), AT(destroy, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(STREAM_SUBMIT), AT(stream_submit, pad), AT(stream_submit, flags), 0, NEEDS_ATTACH },
	{ NAMED(STREAM_KICK), AT(stream_kick, pad), -1, -1, NEEDS_ATTACH },
	{ NAMED(STREAM_WAIT), -1, AT(stream_wait, flags), 0, NEEDS_ATTACH },
	{ NAMED(STREAM_NOTIFY), AT(stream_notify, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(STREAM_RESET), AT(stream_reset, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(MEM_SHELF), -1, AT(mem_shelf, flags), -1, NEEDS_ATTACH },
	{ NAMED(ARRAY_CREATE), AT(array_create, pad), AT(array_create, flags), -1, NEEDS_ATTACH },
	{ NAMED(ARRAY_DESTROY), AT(destroy, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(TEXTURE_CREATE), AT(texture_create, pad), AT(texture_create, flags), -1,
	  NEEDS_ATTACH },
	{ NAMED(TEXTURE_DESTROY), AT(destroy, pad), -1, 0, NEEDS_ATTACH },
	{ NAMED(COPY), AT(copy, pad), AT(copy, flags), -1, NEEDS_ATTACH | MAY_FAIL },
	{ NAMED(LIBRARY), -1, AT(library, flags), -1, NEEDS_ATTACH | MAY_FAIL },
};

static struct raw raw;

static union argument {
	uint32_t words[GPUPLEX_MAX_IOCTL / 4 + 2];
	struct gpuplex_ioc_version version;
	struct gpuplex_ioc_text text;
	struct gpuplex_ioc_mem_alloc alloc;
	struct gpuplex_ioc_mem_free free;
	struct gpuplex_ioc_mem_export export;
	struct gpuplex_ioc_mem_import import;
	struct gpuplex_ioc_buffer_create buffer;
	struct gpuplex_ioc_module_load load;
	struct gpuplex_ioc_kernel kernel;
	struct gpuplex_ioc_global global;
	struct gpuplex_ioc_stream_submit submit;
	struct gpuplex_ioc_mem_shelf shelf;
	struct gpuplex_ioc_copy copy;
	struct gpuplex_ioc_array_create array;
	struct gpuplex_ioc_texture_create texture;
	struct gpuplex_ioc_library library;
	struct gpuplex_ioc_reserve reserve;
	struct gpuplex_ioc_trace trace;
	struct gpuplex_ioc_evict evict;
	struct gpuplex_ioc_drain drain;
} arg;

static unsigned long resized(unsigned long cmd, size_t size)
{
	return _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size);
}

static struct gpuplex_token foreign_token(void)
{
	struct gpuplex_ioc_mem_export export = {};
	static struct raw exporter;

	raw_connect(&exporter, daemon_shared());
	export.address = raw_alloc(&exporter, 1);
	assert_ok(raw_ioctl(&exporter, GPUPLEX_IOC_MEM_EXPORT, &export));
	return export.token;
}

static const struct gpuplex_ioc_array_create small_array = { .format = GPUPLEX_FORMAT_U8,
							     .channels = 1,
							     .width = 8 };

static uint32_t new_array(struct raw *owner)
{
	struct gpuplex_ioc_array_create array = small_array;

	assert_ok(raw_ioctl(owner, GPUPLEX_IOC_ARRAY_CREATE, &array));
	return array.handle;
}

static uint32_t new_texture(struct raw *owner)
{
	struct gpuplex_ioc_texture_create texture = { .array = new_array(owner) };

	assert_ok(raw_ioctl(owner, GPUPLEX_IOC_TEXTURE_CREATE, &texture));
	return texture.handle;
}

/* Makes @arg one that @cmd accepts, of objects that @owner gets. */
static void make_valid(struct raw *owner, unsigned long cmd)
{
	memset(&arg, 0, sizeof(arg));
	switch (cmd) {
	case GPUPLEX_IOC_POLICY:
		arg.words[0] = GPUPLEX_SCOPE_CLIENT;
		break;
	case GPUPLEX_IOC_RESERVE:
		assert_ok(IOCTL(&raw, JOB, job, .flags = GPUPLEX_JOB_BEGIN));
		arg.reserve.size = 1;
		break;
	case GPUPLEX_IOC_TRACE:
		arg.trace.context = UINT64_MAX;
		break;
	case GPUPLEX_IOC_EVICT:
		arg.evict.target =
			(struct gpuplex_target){ .scope = GPUPLEX_SCOPE_CLIENT, .id = UINT64_MAX };
		break;
	case GPUPLEX_IOC_DRAIN:
		arg.drain.flags = GPUPLEX_DRAIN_RESUME;
		break;
	case GPUPLEX_IOC_MEM_SHELF:
		arg.shelf.fd = sealed_memfd(NULL, sizeof(struct gpuplex_shelf));
		break;
	case GPUPLEX_IOC_COPY:
		arg.copy = (struct gpuplex_ioc_copy){ .device = raw_alloc(owner, 1),
						      .pointer = ptr_to_u64("x"),
						      .size = 1 };
		break;
	case GPUPLEX_IOC_ARRAY_CREATE:
		arg.array = small_array;
		break;
	case GPUPLEX_IOC_ARRAY_DESTROY:
		arg.words[0] = new_array(owner);
		break;
	case GPUPLEX_IOC_TEXTURE_CREATE:
		arg.texture.array = new_array(owner);
		break;
	case GPUPLEX_IOC_TEXTURE_DESTROY:
		arg.words[0] = new_texture(owner);
		break;
	case GPUPLEX_IOC_TEXT:
		arg.text.source = GPUPLEX_TEXT_LOG;
		break;
	case GPUPLEX_IOC_MEM_ALLOC:
		arg.alloc.size = 1;
		break;
	case GPUPLEX_IOC_MEM_FREE:
		arg.free.address = raw_alloc(owner, 1);
		break;
	case GPUPLEX_IOC_MEM_EXPORT:
		arg.export.address = raw_alloc(owner, 1);
		break;
	case GPUPLEX_IOC_MEM_IMPORT:
		arg.import.token = foreign_token();
		break;
	case GPUPLEX_IOC_BUFFER_CREATE:
		arg.buffer.size = 4096;
		arg.buffer.fd = sealed_memfd(NULL, arg.buffer.size);
		break;
	case GPUPLEX_IOC_BUFFER_DESTROY:
		arg.words[0] = raw_buffer(owner, 4096).handle;
		break;
	case GPUPLEX_IOC_MODULE_LOAD:
		arg.load.size = basic_ptx().size;
		arg.load.fd = sealed_memfd(basic_ptx().data, arg.load.size);
		break;
	case GPUPLEX_IOC_MODULE_UNLOAD:
		arg.words[0] = raw_load(owner, basic_ptx());
		break;
	case GPUPLEX_IOC_KERNEL:
		arg.kernel = (struct gpuplex_ioc_kernel){ .module = raw_load(owner, basic_ptx()),
							  .name = "mix" };
		break;
	case GPUPLEX_IOC_PARAMS:
		arg.words[0] = raw_basic(owner, "mix");
		break;
	case GPUPLEX_IOC_GLOBAL:
		arg.global = (struct gpuplex_ioc_global){ .module = raw_load(owner, globals_ptx()),
							  .name = "counter" };
		break;
	case GPUPLEX_IOC_STREAM_SUBMIT:
		arg.submit.size = sizeof(struct gpuplex_cmd);
		memcpy(arg.submit.records, &(struct gpuplex_cmd){ GPUPLEX_CMD_NOP, 0, 8 }, 8);
		/* fall through */
	case GPUPLEX_IOC_STREAM_DESTROY:
	case GPUPLEX_IOC_STREAM_KICK:
	case GPUPLEX_IOC_STREAM_WAIT:
	case GPUPLEX_IOC_STREAM_NOTIFY:
	case GPUPLEX_IOC_STREAM_RESET:
		arg.words[0] = raw_stream(owner);
		break;
	default:
		break;
	}
}

/* Sends @arg with one word changed, and checks that the refusal leaves the argument alone. */
static void refuse(const struct request *request, size_t size, size_t offset, uint32_t word,
		   int error)
{
	union argument sent = arg, answer;

	sent.words[offset / 4] = word;
	answer = sent;
	check_result(raw_ioctl(&raw, resized(request->cmd, size), &answer), error, request->name,
		     "offset", offset);
	ck_assert_mem_eq(answer.words, sent.words, sizeof(sent.words));
}

static void assert_well_formed(const struct request *request, int result)
{
	if (!(request->traits & MAY_FAIL) || result == -EINVAL || result == -E2BIG)
		check_result(result, 0, request->name, __FILE__, __LINE__);
}

TEST_ONCE(the_table_has_every_ioctl)
{
	size_t known = 0;

	raw_open(&raw, daemon_shared());
	/* So that none of them runs. */
	arg.words[GPUPLEX_MAX_IOCTL / 4 - 1] = 1;
	for (unsigned int number = 0; number <= _IOC_NRMASK; number++)
		known += raw_ioctl(&raw, resized(GPUPLEX_IOC(number, version), GPUPLEX_MAX_IOCTL),
				   &arg) != -ENOTTY;
	ck_assert_uint_eq(known, ARRAY_SIZE(requests));
}

TEST_LOOP(padding_flags_and_unknown_tails_must_be_zero, ARRAY_SIZE(requests))
{
	const struct request *request = &requests[_i];
	size_t size = _IOC_SIZE(request->cmd);

	/* On a GPU, the math libraries would stay in the shared context. */
	raw_open(&raw,
		 request->cmd == GPUPLEX_IOC_LIBRARY ? daemon_own_sim(NULL) : daemon_shared());
	if (request->cmd != GPUPLEX_IOC_ATTACH && request->cmd != GPUPLEX_IOC_RESERVE)
		assert_ok(raw_attach(&raw, 0, ""));
	make_valid(&raw, request->cmd);

	if (request->pad >= 0) {
		refuse(request, size, request->pad, 1, EINVAL);
		refuse(request, size, request->pad, TOP_FLAG, EINVAL);
	}
	if (request->flags >= 0)
		refuse(request, size, request->flags, TOP_FLAG, EINVAL);
	refuse(request, size + 8, size, 1, EINVAL);
	refuse(request, GPUPLEX_MAX_IOCTL, GPUPLEX_MAX_IOCTL - 4, TOP_FLAG, EINVAL);
	refuse(request, GPUPLEX_MAX_IOCTL + 8, size, 0, E2BIG);

	/* So the argument was good but for those words, and the refusals did nothing. */
	assert_well_formed(request,
			   raw_ioctl(&raw, resized(request->cmd, GPUPLEX_MAX_IOCTL), &arg));
	ck_assert(mem_is_zero((char *)&arg + size, sizeof(arg) - size));
}

TEST(most_requests_need_an_attached_client)
{
	struct raw attached;

	raw_open(&raw, daemon_shared());
	raw_connect(&attached, daemon_shared());
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		const struct request *request = &requests[i];
		int result;

		if (request->cmd == GPUPLEX_IOC_ATTACH)
			continue;
		make_valid(&attached, request->cmd);
		result = raw_ioctl(&raw, request->cmd, &arg);
		if (request->traits & NEEDS_ATTACH)
			check_result(result, EINVAL, request->name, __FILE__, __LINE__);
		else
			assert_well_formed(request, result);
	}
}

TEST(zero_unknown_and_foreign_handles_do_not_exist)
{
	struct raw owner;

	raw_connect(&owner, daemon_shared());
	raw_open(&raw, daemon_shared());
	assert_ok(IOCTL(&raw, ATTACH, attach));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		const struct request *request = &requests[i];
		size_t size = _IOC_SIZE(request->cmd);

		if (request->handle < 0)
			continue;
		make_valid(&owner, request->cmd);
		refuse(request, size, request->handle, 0, ENOENT);
		refuse(request, size, request->handle, ~0U, ENOENT);
		refuse(request, size, request->handle, arg.words[request->handle / 4], ENOENT);
		assert_ok(raw_ioctl(&owner, request->cmd, &arg));
	}
}

TEST_LOOP(a_handle_is_given_up_once_and_stays_stale, 3)
{
	static const unsigned long cmds[] = { GPUPLEX_IOC_BUFFER_DESTROY, GPUPLEX_IOC_MODULE_UNLOAD,
					      GPUPLEX_IOC_STREAM_DESTROY };
	struct gpuplex_ioc_destroy stale = {};

	raw_connect(&raw, daemon_shared());
	make_valid(&raw, cmds[_i]);
	stale.handle = arg.words[0];
	assert_ok(raw_ioctl(&raw, cmds[_i], &stale));
	assert_errno(raw_ioctl(&raw, cmds[_i], &stale), ENOENT);

	make_valid(&raw, cmds[_i]);
	assert_errno(raw_ioctl(&raw, cmds[_i], &stale), ENOENT);
	assert_ok(raw_ioctl(&raw, cmds[_i], &arg));
}

TEST(an_unknown_ioctl_gets_enotty)
{
	raw_connect(&raw, daemon_shared());
	assert_errno(raw_ioctl(&raw, GPUPLEX_IOC(0x7f, version), &arg), ENOTTY);
	assert_errno(raw_ioctl(&raw, GPUPLEX_IOC(0xff, version), &arg), ENOTTY);
	assert_errno(raw_ioctl(&raw, _IOWR(0xd8, 0, struct gpuplex_ioc_version), &arg), ENOTTY);
	assert_errno(raw_ioctl(&raw, TCGETS, &arg), ENOTTY);
}

TEST(a_short_argument_gets_only_the_results_that_fit)
{
	raw_open(&raw, daemon_shared());
	arg.version.features = 0x1122334455667788;
	assert_ok(raw_ioctl(&raw, resized(GPUPLEX_IOC_VERSION, 8), &arg));
	ck_assert_uint_eq(arg.version.version, GPUPLEX_ABI_VERSION);
	ck_assert_uint_eq(arg.version.features, 0x1122334455667788);
}

TEST(a_short_argument_is_extended_with_zeroes)
{
	struct gpuplex_ioc_stream_wait wait = { .fence = 1, .deadline = GPUPLEX_NO_DEADLINE };

	raw_connect(&raw, daemon_shared());
	wait.stream = raw.stream;
	assert_errno(raw_ioctl(&raw, resized(GPUPLEX_IOC_STREAM_WAIT, 16), &wait), ETIME);
	assert_ok(raw_ioctl(&raw, resized(GPUPLEX_IOC_STREAM_WAIT, 8), &wait));
	assert_errno(raw_ioctl(&raw, resized(GPUPLEX_IOC_STREAM_WAIT, 0), &wait), ENOENT);

	make_valid(&raw, GPUPLEX_IOC_STREAM_SUBMIT);
	assert_ok(raw_ioctl(&raw, resized(GPUPLEX_IOC_STREAM_SUBMIT, AT(stream_submit, records[1])),
			    &arg));
	ck_assert_uint_eq(arg.submit.fence, 1);
}

TEST(results_are_ignored_on_the_way_in)
{
	struct gpuplex_ioc_mem_alloc alloc = { .size = 1, .address = ~0ULL };
	struct gpuplex_ioc_stream_create create = { .handle = ~0U };

	raw_connect(&raw, daemon_shared());
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_MEM_ALLOC, &alloc));
	assert_ok(raw_free(&raw, alloc.address));
	assert_ok(raw_ioctl(&raw, GPUPLEX_IOC_STREAM_CREATE, &create));
	assert_ok(raw_query(&raw, create.handle, 0));
}

TEST(an_argument_that_is_not_there_gets_efault)
{
	raw_open(&raw, daemon_shared());
	ck_assert_int_eq(raw_ioctl(&raw, GPUPLEX_IOC_VERSION, NULL), -EFAULT);
	assert_ok(IOCTL(&raw, VERSION, version));
}
