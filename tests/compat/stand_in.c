// SPDX-License-Identifier: MIT
/* What is true of our library alone. */
#include <ctype.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "compat/extension.h"
#include "rig.h"
#include "util/embed.h"

EMBED(greet_cubin, "tests/compat/greet.sm_90.cubin");

TEST(what_is_not_offered_says_so_once)
{
	CUresult (*managed)(CUdeviceptr *, size_t, unsigned int);
	const void *table = &table;
	CUdeviceptr address;
	int offered;

	driver_load(false, daemon_shared());
	driver_start();
	OK(cuDeviceGetAttribute, &offered, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 0);
	ck_assert(!offered);
	managed = dlsym(driver_handle, "cuMemAllocManaged");
	stderr_catch();
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(managed(&address, 16, 1), CUDA_ERROR_NOT_SUPPORTED);
	ck_assert_str_eq(stderr_caught(), "gpuplex: cuMemAllocManaged is not supported\n");

	stderr_catch();
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(api.cuGetExportTable(&table, &(CUuuid){ 0 }),
				 CUDA_ERROR_NOT_SUPPORTED);
	ck_assert_ptr_null(table);
	assert_contains(stderr_caught(), "-cudart shared");
	ck_assert_str_eq(strchr(stderr_caught(), '\n'), "\n");
}

static const char take_map_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
				   ".visible .entry take(.param .align 64 .b8 all[256]) { ret; }\n";

TEST(a_launch_that_ignores_a_refused_tensor_map_is_refused)
{
	CUtensorMap maps[2] = { 0 };
	CUfunction take;

	driver_load(false, daemon_shared());
	driver_start();
	OK(cuModuleGetFunction, &take, module_of((struct image){ take_map_ptx, 0 }), "take");
	stderr_catch();
	GIVES(NOT_SUPPORTED, cuTensorMapEncodeTiled, &maps[1], 0, 1, NULL, NULL, NULL, NULL, NULL,
	      0, 0, 0, 0);
	((uint64_t *)&maps[1])[1] ^= 1 << 21;
	GIVES(NOT_SUPPORTED, cuLaunchKernel, take, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ maps },
	      NULL);
	expect_done();
	ck_assert_str_eq(stderr_caught(), "gpuplex: cuTensorMapEncodeTiled is not supported\n");
	maps[1] = maps[0];
	OK(cuLaunchKernel, take, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ maps }, NULL);
	OK(cuCtxSynchronize);
}

TEST(a_launch_takes_a_hint_that_it_has_no_use_for)
{
	CUlaunchAttribute hint = { .id = CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING };
	const CUlaunchConfig config = { 1, 1, 1, 1, 1, 1, 0, NULL, &hint, 1 };

	driver_load(false, daemon_shared());
	driver_start();
	OK(cuLaunchKernelEx, &config, basic("empty"), NULL, NULL);
	OK(cuCtxSynchronize);
}

TEST(every_symbol_of_nvidias_library_exists)
{
	const char *path =
		backend_is("cuda") ? "libcuda.so.1" : "/usr/local/cuda/lib64/stubs/libcuda.so";
	void *theirs = dlopen(path, RTLD_LAZY);
	const Elf64_Shdr *sections;
	const Elf64_Ehdr *header;
	int count = 0;
	Dl_info place;
	char *file;

	if (!theirs)
		test_skip("there is no %s to compare with", path);
	driver_load(false, daemon_shared());
	ck_assert(dladdr(dlsym(theirs, "cuInit"), &place));
	file = mmap(NULL, GIB, PROT_READ, MAP_PRIVATE, open(place.dli_fname, O_RDONLY), 0);
	ck_assert_ptr_ne(file, MAP_FAILED);
	header = (const void *)file;
	sections = (const void *)(file + header->e_shoff);
	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		const Elf64_Sym *symbols = (const void *)(file + table->sh_offset);

		for (size_t i = 0;
		     table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof(*symbols); i++) {
			const char *name =
				file + sections[table->sh_link].sh_offset + symbols[i].st_name;

			/* What starts with "cudbg" is for NVIDIA's debugger. */
			if (strncmp(name, "cu", 2) || !isupper(name[2]))
				continue;
			count++;
			expect_result(CUDA_SUCCESS,
				      dlsym(driver_handle, name) ? 0 : CUDA_ERROR_NOT_FOUND, name,
				      __FILE__, __LINE__);
		}
	}
	expect_done();
	ck_assert_int_gt(count, 600);
}

TEST(the_quota_is_the_devices_memory_for_all_contexts_together)
{
	CUdeviceptr first, second;
	size_t free, total;
	CUcontext context;

	driver_load(false, daemon_shared());
	job_enter(0, 64 * MIB);
	driver_start();
	OK(cuDeviceTotalMem_v2, &total, 0);
	ck_assert_uint_eq(total, 64 * MIB);
	OK(cuMemAlloc_v2, &first, 48 * MIB);
	OK(cuCtxCreate_v2, &context, 0, 0);
	OK(cuMemGetInfo_v2, &free, &total);
	ck_assert(free == 16 * MIB && total == 64 * MIB);
	ck_assert_int_eq(api.cuMemAlloc_v2(&second, 32 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
	OK(cuMemFree_v2, first);
	OK(cuMemAlloc_v2, &second, 64 * MIB);
}

TEST(a_memory_handle_opens_in_another_gpuplex_context)
{
	CUipcMemHandle *handle = shared_alloc(sizeof(*handle));
	struct baton exported;
	CUdeviceptr words;
	pid_t child;

	driver_load(false, daemon_shared());
	baton_init(&exported);
	child = child_fork();
	if (!child) {
		job_enter(GPUPLEX_JOB_PRIVATE, 0);
		driver_start();
		baton_take(&exported);
		OK(cuIpcOpenMemHandle_v2, &words, *handle, 0);
		ck_assert(!launch_mix(NULL, words, 'b'));
		OK(cuIpcCloseMemHandle, words);
		_exit(0);
	}
	driver_start();
	words = new_words();
	ck_assert(!launch_mix(NULL, words, 'a'));
	OK(cuCtxSynchronize);
	OK(cuIpcGetMemHandle, handle, words);
	baton_pass(&exported);
	ck_assert_int_eq(child_wait(child), 0);
	expect_mixed(words, "ab");
}

TEST(visible_devices_are_renumbered)
{
	CUdeviceptr words[2];
	CUcontext contexts[2];
	CUuuid uuid;
	int count;

	setenv("CUDA_VISIBLE_DEVICES", "2,0", 1);
	driver_load(false, daemon_own_sim("[sim]\ngpus = 3\n"));
	OK(cuInit, 0);
	OK(cuDeviceGetCount, &count);
	ck_assert_int_eq(count, 2);
	OK(cuDeviceGetUuid_v2, &uuid, 0);
	ck_assert_int_eq(uuid.bytes[15], 2);
	for (int i = 0; i < 2; i++) {
		OK(cuCtxCreate_v2, &contexts[i], 0, i);
		words[i] = new_words();
	}
	ck_assert(!launch_mix(NULL, words[1], 'p'));
	OK(cuMemcpyPeer, words[0], contexts[0], words[1], contexts[1], BYTES);
	expect_mixed(words[0], "p");
	OK(cuMemsetD32_v2, words[0], 0, WORDS);
	expect_mixed(words[0], "");
}

TEST_LOOP(a_job_sees_only_its_gpu_whatever_its_environment, 3)
{
	static const char *const lists[] = { NULL, "0", "0,1,2" };
	struct gpuplex_ioc_job job = { .flags = GPUPLEX_JOB_BEGIN, .gpus = 1 << 2 };
	struct gpuplex *top;
	CUcontext context;
	CUuuid uuid;
	int count;

	if (lists[_i])
		setenv("CUDA_VISIBLE_DEVICES", lists[_i], 1);
	driver_load(false, daemon_own_sim("[sim]\ngpus = 3\n"));
	ck_assert(!gpuplex_connect(NULL, &top) && !gpuplex_ioctl(top, GPUPLEX_IOC_JOB, &job));
	OK(cuInit, 0);
	OK(cuDeviceGetCount, &count);
	OK(cuDeviceGetUuid_v2, &uuid, 0);
	ck_assert(count == 1 && uuid.bytes[15] == 2);
	OK(cuCtxCreate_v2, &context, 0, 0);
	gpuplex_close(top);
}

TEST(a_missing_daemon_is_named)
{
	driver_load(false, daemon_shared());
	setenv("GPUPLEX_DEVICE", "/nonexistent", 1);
	stderr_catch();
	ck_assert_int_eq(api.cuInit(0), CUDA_ERROR_NO_DEVICE);
	assert_contains(stderr_caught(), "/nonexistent");
}

TEST(the_first_context_takes_the_node_that_cuinit_opened)
{
	int before;

	driver_load(false, daemon_shared());
	OK(cuInit, 0);
	before = process_count(getpid(), "fd");
	driver_start();
	ck_assert_int_eq(process_count(getpid(), "fd"), before);
}

TEST(the_first_context_opens_on_a_daemon_that_was_restarted_after_cuinit)
{
	struct daemon daemon;

	daemon_start(&daemon, &(struct daemon_options){ .backend = "sim" });
	driver_load(false, &daemon);
	OK(cuInit, 0);
	daemon_reap(&daemon, SIGTERM);
	daemon_spawn(&daemon);
	daemon_await(&daemon);
	driver_start();
	expect_mixed(new_words(), "");
	OK(cuDevicePrimaryCtxRelease_v2, 0);
	daemon_stop(&daemon);
}

TEST(a_reset_ends_a_fault_and_every_handle)
{
	CUfunction trap;
	CUstream stream;
	CUevent event;

	driver_load(false, daemon_shared());
	job_enter(GPUPLEX_JOB_PRIVATE, 0);
	driver_start();
	stream = new_stream(0);
	event = new_event(0);
	trap = basic("trap_now");
	stderr_catch();
	OK(cuLaunchKernel, trap, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
	ck_assert(api.cuCtxSynchronize() && api.cuCtxSynchronize());
	ck_assert_str_eq(strchr(stderr_caught(), '\n'), "\n");
	OK(cuDevicePrimaryCtxReset_v2, 0);
	driver_start();
	GIVES(INVALID_HANDLE, cuStreamDestroy_v2, stream);
	GIVES(INVALID_HANDLE, cuEventQuery, event);
	GIVES(INVALID_HANDLE, cuFuncLoad, trap);
	expect_done();
	expect_mixed(new_words(), "");
}

static void await_flag(void *flag)
{
	EVENTUALLY(*(atomic_bool *)flag);
}

TEST(a_wait_outlasts_the_context_that_it_waits_for)
{
	atomic_bool recorder_may_go = false, waiter_may_go = false;
	CUcontext primary, other;
	CUevent event;

	driver_load(false, daemon_shared());
	primary = driver_start();
	OK(cuCtxCreate_v2, &other, 0, 0);
	event = new_event(0);
	OK(cuLaunchHostFunc, NULL, await_flag, &recorder_may_go);
	OK(cuEventRecord, event, NULL);
	OK(cuCtxSetCurrent, primary);
	OK(cuLaunchHostFunc, NULL, await_flag, &waiter_may_go);
	OK(cuStreamWaitEvent, NULL, event, 0);
	recorder_may_go = true;
	OK(cuCtxDestroy_v2, other);
	waiter_may_go = true;
	OK(cuCtxSynchronize);
}

TEST(a_wait_for_an_event_ends_when_its_recorder_dies_though_nobody_has_reaped_that)
{
	CUipcEventHandle *handle = shared_alloc(sizeof(*handle));
	atomic_bool never = false;
	struct baton recorded;
	CUevent event;
	pid_t child;

	driver_load(false, daemon_shared());
	baton_init(&recorded);
	child = child_fork();
	driver_start();
	if (!child) {
		event = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
		OK(cuIpcGetEventHandle, handle, event);
		OK(cuLaunchHostFunc, NULL, await_flag, &never);
		OK(cuEventRecord, event, NULL);
		baton_pass(&recorded);
		await_flag(&never);
	}
	baton_take(&recorded);
	OK(cuIpcOpenEventHandle, &event, *handle);
	ck_assert_int_eq(api.cuEventQuery(event), CUDA_ERROR_NOT_READY);
	kill(child, SIGKILL);
	EVENTUALLY(!api.cuEventQuery(event));
	ck_assert_int_eq(child_wait(child), 128 + SIGKILL);
}

static uint64_t pinned_bytes(void)
{
	typeof(gpuplex_cu_client) *find_client = dlsym(driver_handle, "gpuplex_cu_client");
	typeof(gpuplex_memory_info) *ask = dlsym(driver_handle, "gpuplex_memory_info");
	struct gpuplex_memory memory = { 0 };
	struct gpuplex *client;

	ck_assert(!find_client(&client, NULL) && !ask(client, &memory));
	return memory.pinned;
}

TEST(events_take_no_more_pinned_memory_for_a_record_that_is_held_up_in_another_stream)
{
	atomic_bool may_go = false;
	CUstream held, running;
	uint64_t before;
	CUevent event;

	driver_load(false, daemon_shared());
	driver_start();
	held = new_stream(0);
	running = new_stream(0);
	event = new_event(0);
	OK(cuLaunchHostFunc, held, await_flag, &may_go);
	OK(cuEventRecord, event, held);
	before = pinned_bytes();
	for (int i = 1; i <= 1500; i++) {
		OK(cuEventRecord, event, running);
		if (i % 100 == 0)
			OK(cuEventSynchronize, event);
	}
	ck_assert_uint_eq(pinned_bytes(), before);
	may_go = true;
	OK(cuCtxSynchronize);
}

static void *new_pages(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static pid_t sleeper;

static void spawn_sleeper(void)
{
	ck_assert(!posix_spawnp(&sleeper, "sleep", NULL, NULL, (char *[]){ "sleep", "20", NULL },
				environ));
}

TEST(a_fork_with_registered_memory_does_not_wait_for_a_program_that_starts_meanwhile)
{
	const struct daemon *daemon = daemon_shared();
	pid_t child;

	/* This runs after the handlers that come later, in the place of another thread. */
	pthread_atfork(spawn_sleeper, NULL, NULL);
	driver_load(false, daemon);
	driver_start();
	OK(cuMemHostRegister_v2, new_pages(getpagesize()), getpagesize(), 0);
	child = child_fork();
	if (!child)
		_exit(0);
	ck_assert_int_eq(child_wait(child), 0);
	child_kill(sleeper);
}

struct asker {
	pthread_t thread;
	pthread_barrier_t *start;
	CUcontext context;
	void *host;
	CUdeviceptr device;
};

static void *ask_for_device_pointer(void *arg)
{
	struct asker *asker = arg;

	OK(cuCtxSetCurrent, asker->context);
	pthread_barrier_wait(asker->start);
	OK(cuMemHostGetDevicePointer_v2, &asker->device, asker->host, 0);
	return NULL;
}

TEST(threads_that_ask_at_once_get_one_device_pointer_for_registered_memory)
{
	char *host = (char *)new_pages(MIB) + 8;
	pthread_barrier_t start;
	struct asker askers[4];
	CUcontext context;

	driver_load(false, daemon_shared());
	context = driver_start();
	OK(cuMemHostRegister_v2, host, MIB - 8, 0);
	pthread_barrier_init(&start, NULL, ARRAY_SIZE(askers));
	for (struct asker *asker = askers; asker < askers + ARRAY_SIZE(askers); asker++) {
		*asker = (struct asker){ .start = &start, .context = context, .host = host };
		ck_assert(!pthread_create(&asker->thread, NULL, ask_for_device_pointer, asker));
	}
	for (size_t i = 0; i < ARRAY_SIZE(askers); i++) {
		pthread_join(askers[i].thread, NULL);
		ck_assert_uint_eq(askers[i].device, askers[0].device);
	}
}

TEST(a_process_with_no_room_for_a_contexts_addresses_gets_no_pinned_memory)
{
	struct rlimit before;
	CUcontext context;
	CUresult result;
	void *host;

	driver_load(false, daemon_shared());
	OK(cuInit, 0);
	stderr_catch();
	getrlimit(RLIMIT_AS, &before);
	setrlimit(RLIMIT_AS, &(struct rlimit){ process_status(getpid(), "VmSize") * KIB + GIB,
					       before.rlim_max });
	result = api.cuDevicePrimaryCtxRetain(&context, 0);
	setrlimit(RLIMIT_AS, &before);
	ck_assert_int_eq(result ?: api.cuCtxSetCurrent(context), CUDA_SUCCESS);
	ck_assert_int_eq(api.cuMemAllocHost_v2(&host, 1), CUDA_ERROR_NOT_SUPPORTED);
	assert_contains(stderr_caught(), "RLIMIT_AS");
	expect_mixed(new_words(), "");
}

/* Block b takes the word of block b + 1, and so on round. */
static const char rotate_ptx[] =
	".version 7.0\n.target sm_75\n.address_size 64\n"
	".extern .func (.param .b64 h) cudaCGGetIntrinsicHandle(.param .b32 s);\n"
	".extern .func (.param .b32 r) cudaCGSynchronize(.param .b64 h, .param .b32 f);\n"
	".visible .entry rotate(.param .u64 words) {\n"
	".reg .u32 b, n, v; .reg .u64 p, q; .param .b64 h; .param .b32 s; .param .b32 r;\n"
	"ld.param.u64 p, [words]; mov.u32 b, %ctaid.x; add.u32 n, b, 1; and.b32 n, n, 3;\n"
	"mad.wide.u32 q, n, 4, p; ld.u32 v, [q]; st.param.b32 [s], 1;\n"
	"call (h), cudaCGGetIntrinsicHandle, (s); ld.param.b64 q, [h];\n"
	"{ .param .b64 g; .param .b32 f; st.param.b64 [g], q; st.param.b32 [f], 0;\n"
	"call (r), cudaCGSynchronize, (g, f); }\n"
	"mad.wide.u32 q, b, 4, p; st.u32 [q], v; }\n";

TEST(a_link_with_the_device_runtime_can_synchronize_its_grid)
{
	uint32_t values[] = { 1, 2, 3, 4 }, wanted[] = { 3, 4, 1, 2 };
	CUfunction rotate;
	CUdeviceptr words;
	CUlinkState link;
	void *image;

	driver_load(false, daemon_shared());
	driver_start();
	words = new_words();
	OK(cuLinkCreate_v2, 0, NULL, NULL, &link);
	OK(cuLinkAddData_v2, link, CU_JIT_INPUT_PTX, (void *)rotate_ptx, sizeof(rotate_ptx),
	   "rotate", 0, NULL, NULL);
	OK(cuLinkAddData_v2, link, CU_JIT_INPUT_LIBRARY, "!<arch>", 8, "libcudadevrt.a", 0, NULL,
	   NULL);
	OK(cuLinkComplete, link, &image, NULL);
	OK(cuModuleGetFunction, &rotate, module_of((struct image){ image, 0 }), "rotate");
	OK(cuMemcpyHtoD_v2, words, values, sizeof(values));
	for (int i = 0; i < 2; i++)
		OK(cuLaunchCooperativeKernel, rotate, 4, 1, 1, 64, 1, 1, 0, NULL,
		   (void *[]){ &words });
	OK(cuMemcpyDtoH_v2, values, words, sizeof(values));
	ck_assert(!memcmp(values, wanted, sizeof(wanted)));
}

TEST(a_malformed_link_is_refused)
{
	static const struct {
		struct gpuplex_link header;
		uint64_t size;
		char text[8];
	} links[] = {
		{ { GPUPLEX_LINK_MAGIC, 0, 16 }, 0, "" },
		{ { GPUPLEX_LINK_MAGIC, 1, 16 }, 0, "" },
		{ { GPUPLEX_LINK_MAGIC, 1, 32 }, UINT64_MAX, "" },
		{ { GPUPLEX_LINK_MAGIC, 2, 32 }, 8, "" },
		{ { GPUPLEX_LINK_MAGIC, 1, 32 }, 8, "\177LNK" },
		{ { GPUPLEX_LINK_MAGIC, 1, 32 }, 8, ".func f" },
		{ { GPUPLEX_LINK_MAGIC, UINT32_MAX, 32 }, 8, "" },
	};
	CUmodule module;

	driver_load(false, daemon_shared());
	driver_start();
	stderr_catch();
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		ck_assert_msg(api.cuModuleLoadData(&module, &links[i]), "link %zu loaded", i);
	OK(cuCtxSynchronize);
}

static CUfunction greeter_in_new_context(CUcontext *context)
{
	CUfunction greet;

	OK(cuCtxCreate_v2, context, 0, 0);
	OK(cuModuleGetFunction, &greet, module_of((struct image){ greet_cubin, 0 }), "greet");
	return greet;
}

static const char *greeting(CUfunction greet, int number)
{
	int saved = dup(STDOUT_FILENO);

	fflush(stdout);
	stderr_catch();
	dup2(STDERR_FILENO, STDOUT_FILENO);
	OK(cuLaunchKernel, greet, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &number }, NULL);
	OK(cuCtxSynchronize);
	dup2(saved, STDOUT_FILENO);
	close(saved);
	return stderr_caught();
}

TEST(machine_code_prints_in_a_shared_context_while_the_text_can_only_be_its_own)
{
	CUfunction first, second;
	CUcontext contexts[2];
	int major;

	if (!backend_is("cuda"))
		test_skip("machine code needs a GPU");
	driver_load(false, daemon_own(NULL));
	OK(cuInit, 0);
	OK(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
	if (major != 9)
		test_skip("this machine code needs a GPU of sm_90");
	first = greeter_in_new_context(&contexts[0]);
	ck_assert_str_eq(greeting(first, 1), "hello 1\n");
	second = greeter_in_new_context(&contexts[1]);
	assert_contains(greeting(second, 2), "text was dropped");
	OK(cuCtxDestroy_v2, contexts[1]);
	EVENTUALLY(!strcmp(greeting(first, 3), "hello 3\n"));
}
