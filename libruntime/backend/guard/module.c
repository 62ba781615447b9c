// SPDX-License-Identifier: MIT
/*
 * Guarded modules. A kernel gets its globals' address as an argument, so clients share the loaded
 * code unless it has constants, and each has a view with variables in its own memory.
 */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/device/shared.h"
#include "backend/guard/internal.h"
#include "ptx/arena.h"
#include "ptx/cubin.h"
#include "ptx/image.h"
#include "util/embed.h"
#include "util/os.h"

EMBED(services_ptx, "libruntime/backend/guard/services.ptx");

struct guard_program {
	struct backend_program program;
	struct backend_program *inner;
	struct guarded *guarded;
};

struct guard_module {
	struct backend_module module;
	struct backend_module *inner;
	const struct guarded *guarded;
};

/* On a GPU each byte costs one for every thread that fits. The simulator's frames are larger. */
static uint32_t deep_stack(void)
{
	return guard.inner == &sim_backend ? 32 * KIB : 4 * KIB;
}

static int advise(struct detail *why, const char *problem)
{
	size_t used;

	detail_prefix(why, "%s", problem);
	used = strlen(why->abi.message);
	snprintf(why->abi.message + used, sizeof(why->abi.message) - used,
		 "; a private context (gpuctl exec --private) can run it");
	return detail_errno(why);
}

static void program_clear(struct guard_program *program)
{
	if (program->inner)
		guard.inner->program_free(program->inner);
	guarded_free(program->guarded);
}

static int program_make(struct guard_program *program, const char *text,
			const struct guarded *earlier, char **log, struct detail *why)
{
	const struct guard_options options = { services_ptx, deep_stack(), earlier };
	int err = guard_ptx(text, &options, &program->guarded, why);

	if (err == -EOPNOTSUPP || err == -E2BIG)
		return advise(why, "the module cannot be guarded");
	if (err)
		return err;
	err = guard.inner->compile(guard.be, program->guarded->text, program->guarded->size,
				   &program->inner, log, why);
	if (err)
		detail_prefix(why, "in the guarded copy of the module, whose lines differ");
	return err;
}

/* The most registers that let a block have as many threads as @registers do. */
static uint32_t register_step(uint32_t registers)
{
	static const uint32_t steps[] = { 64, 72, 80, 96, 128, 168 };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (registers <= steps[i])
			return steps[i];
	return UINT8_MAX;
}

static void note_guarded(void *guarded, const char *name, uint32_t registers)
{
	struct guard_limit *limit = guarded_limit(guarded, name);

	if (limit && registers > register_step(0))
		limit->registers = registers;
}

static void note_original(void *guarded, const char *name, uint32_t registers)
{
	struct guard_limit *limit = guarded_limit(guarded, name);

	if (limit)
		limit->registers =
			limit->registers > register_step(registers) ? register_step(registers) : 0;
}

static bool any_limit(const struct backend_program *compiled, struct guarded *guarded,
		      cubin_visit_fn *note)
{
	if (compiled->cubin)
		cubin_list_registers(compiled->cubin, compiled->cubin_size, note, guarded);
	for (uint32_t i = 0; compiled->cubin && i < guarded->limit_count; i++)
		if (guarded->limits[i].registers)
			return true;
	return false;
}

/*
 * Checks take a few registers, which could leave a kernel with too many for the blocks that its
 * program launches. Only the module as it came can tell, so that is compiled too if there is doubt.
 */
static bool has_outgrown(const struct guard_program *program, const char *text)
{
	struct backend_program *original;
	struct detail ignored;
	char *log = NULL;
	bool outgrown = false;

	if (any_limit(program->inner, program->guarded, note_guarded) &&
	    !guard.inner->compile(guard.be, text, strlen(text), &original, &log, &ignored)) {
		outgrown = any_limit(original, program->guarded, note_original);
		guard.inner->program_free(original);
	}
	free(log);
	return outgrown;
}

static int program_compile(struct guard_program *program, const char *text, char **log,
			   struct detail *why)
{
	struct guard_program second = { 0 };
	char *ignored_log = NULL;
	struct detail ignored;
	int err = program_make(program, text, NULL, log, why);

	if (err || !has_outgrown(program, text))
		return err;
	/* The compiler cannot hold every callee to a kernel's limit. Then the first will do. */
	if (program_make(&second, text, program->guarded, &ignored_log, &ignored)) {
		program_clear(&second);
	} else {
		program_clear(program);
		*program = second;
	}
	free(ignored_log);
	return 0;
}

int guard_compile(struct backend *be, const void *image, size_t size, struct backend_program **out,
		  char **log, struct detail *why)
{
	struct guard_program *program;
	char *text;
	int err = image_ptx(image, size, guard.config.gpu.arch, &text, why);

	if (err)
		return err == -ENOEXEC ? advise(why, "a guarded context needs PTX") : err;
	program = calloc(1, sizeof(*program));
	if (!program) {
		free(text);
		return os_fail(why, ENOMEM, "cannot compile the module");
	}
	err = program_compile(program, text, log, why);
	free(text);
	if (err) {
		guard_program_free(&program->program);
		return err;
	}
	program->inner->stack = program->guarded->deep ? deep_stack() : 0;
	program->program.shareable = program->inner->shareable;
	program->program.size =
		program->inner->size + program->guarded->size + arena_size(program->guarded->arena);
	*out = &program->program;
	return 0;
}

void guard_program_free(struct backend_program *head)
{
	struct guard_program *program = container_of(head, struct guard_program, program);

	program_clear(program);
	free(program);
}

int guard_load(struct backend_program *head, struct backend_space *space,
	       struct backend_module **out, struct detail *why)
{
	struct guard_program *program = container_of(head, struct guard_program, program);
	struct guard_module *module = calloc(1, sizeof(*module));
	int err;

	if (!module)
		return os_fail(why, ENOMEM, "cannot load the module");
	module->guarded = program->guarded;
	err = guard.inner->load(program->inner, space, &module->inner, why);
	if (err)
		free(module);
	else
		*out = &module->module;
	return err;
}

void guard_detach(struct backend_module *head)
{
	if (guard.inner->detach)
		guard.inner->detach(container_of(head, struct guard_module, module)->inner);
}

void guard_unload(struct backend_module *head)
{
	struct guard_module *module = container_of(head, struct guard_module, module);

	guard.inner->unload(module->inner);
	free(module);
}

static int place_globals(struct guard_view *view, struct detail *why)
{
	const struct guard_bank *bank = &view->guarded->banks[GUARD_GLOBALS];
	uint64_t workspaces = view->guarded->syncs_grid ? GUARD_WORKSPACES * sizeof(uint64_t) : 0;
	uint64_t slack = bank->align > GPUPLEX_MEM_ALIGN ? bank->align : 0;
	int err;

	if (!bank->size && !workspaces)
		return 0;
	err = guard.config.owner->take(view->client->space, slack + bank->size + workspaces,
				       &view->memory, why);
	view->bases[GUARD_GLOBALS] = align_up(view->memory, bank->align);
	if (workspaces)
		view->workspaces = view->bases[GUARD_GLOBALS] + bank->size;
	return err;
}

/* A generic pointer to a constant is a global address of the driver's choosing. */
static int place_constants(struct guard_view *view, struct detail *why)
{
	uint64_t size = view->guarded->banks[GUARD_CONSTS].size, address, found;
	int err;

	if (!size)
		return 0;
	err = guard.inner->global(view->inner, GUARD_CONSTANTS, &address, &found, why)
		      ?: guard_client_allow(view->client, address, size, false, why);
	if (!err)
		view->bases[GUARD_CONSTS] = address;
	return err;
}

static int fill_bank(const struct guard_view *view, enum guard_bank_id id, struct detail *why)
{
	uint64_t size = view->guarded->banks[id].image_size;
	uint8_t *image;
	int err;

	if (!size)
		return 0;
	image = malloc(size);
	if (!image)
		return os_fail(why, ENOMEM, "cannot fill in the module's variables");
	guarded_image(view->guarded, id, view->bases, image);
	err = guard.inner->transfer(view->client->space, view->bases[id], image, size, true, why);
	free(image);
	return err;
}

/* The services find their memory through a variable, which is there only if some kernel needs it. */
static int point_at(struct guard_view *view, const char *name, uint64_t value, struct detail *why)
{
	uint64_t address, size;

	if (guard_global(&view->module, name, &address, &size, why) || size != sizeof(value))
		return 0;
	return guard.inner->transfer(view->client->space, address, &value, size, true, why);
}

static int bind_output(struct guard_view *view, enum output_block id, const char *name,
		       struct detail *why)
{
	struct guard_client *client = view->client;
	const struct output_source source = { guard.inner, guard.be, guard.config.owner,
					      client->space };
	int err = output_provide(&client->output, id, &source, why);
	uint64_t address = ptr_to_u64(client->output.blocks[id]);

	if (!err && !client->allowed[id])
		err = guard_client_allow(client, address, output_block_size(id), true, why);
	client->allowed[id] |= !err;
	return err ?: point_at(view, name, address, why);
}

static int bind_services(struct guard_view *view, struct detail *why)
{
	const struct ptx_traits *traits = &view->guarded->traits;
	struct guard_client *client = view->client;
	int err = 0;

	if (traits->prints)
		err = bind_output(view, OUTPUT_CHANNEL, GUARD_PREFIX "channel", why);
	if (!err && traits->asserts)
		err = bind_output(view, OUTPUT_ASSERTION, GUARD_PREFIX "assertion", why);
	if (err || !traits->allocates)
		return err;
	if (!client->heap)
		err = guard.config.owner->take(client->space, HEAP_SIZE, &client->heap, why);
	return err ?: point_at(view, GUARD_PREFIX "heap", client->heap, why);
}

static void hide_parameter(struct guard_view *view, uint32_t index)
{
	struct backend_kernel *kernel = &view->kernels[index];
	struct gpuplex_kernel_info *info = &kernel->info;

	*kernel = view->inner->kernels[index];
	kernel->impl = view;
	info->args_size = 0;
	if (--info->params)
		info->args_size = kernel->params[info->params - 1].offset +
				  kernel->params[info->params - 1].size;
	if (view->guarded->traits.prints)
		info->flags |= GPUPLEX_KERNEL_PRINTS;
}

int guard_bind(struct backend_module *head, struct backend_space *space,
	       struct backend_module **out, struct detail *why)
{
	struct guard_module *module = container_of(head, struct guard_module, module);
	uint32_t count = module->inner->kernel_count;
	struct guard_view *view = calloc(1, sizeof(*view) + count * sizeof(*view->kernels));
	struct guard_client *client = space->guard;
	int err;

	if (!view)
		return os_fail(why, ENOMEM, "cannot load the module");
	view->module = (struct backend_module){ view->kernels, count };
	view->client = client;
	view->inner = module->inner;
	view->guarded = module->guarded;
	view->first_tag = client->tags;
	client->tags += count;
	for (uint32_t i = 0; i < count; i++)
		hide_parameter(view, i);
	pthread_mutex_lock(&client->lock);
	list_add(&client->views, &view->link);
	pthread_mutex_unlock(&client->lock);

	err = place_globals(view, why) ?: place_constants(view, why) ?:
		      fill_bank(view, GUARD_GLOBALS, why) ?: fill_bank(view, GUARD_CONSTS, why) ?:
		      bind_services(view, why);
	if (err)
		guard_unbind(&view->module);
	else
		*out = &view->module;
	return err;
}

void guard_unbind(struct backend_module *head)
{
	struct guard_view *view = container_of(head, struct guard_view, module);
	struct guard_client *client = view->client;

	pthread_mutex_lock(&client->lock);
	list_del(&view->link);
	pthread_mutex_unlock(&client->lock);
	if (view->bases[GUARD_CONSTS])
		guard_untrack(client->space, view->bases[GUARD_CONSTS]);
	if (view->memory)
		guard.config.owner->give_back(client->space, view->memory);
	free(view);
}

int guard_global(struct backend_module *head, const char *name, uint64_t *address, uint64_t *size,
		 struct detail *why)
{
	const struct guard_view *view = container_of(head, struct guard_view, module);

	for (uint32_t i = 0; i < view->guarded->symbol_count; i++) {
		const struct guard_symbol *symbol = &view->guarded->symbols[i];

		if (strcmp(symbol->name, name))
			continue;
		*address = view->bases[symbol->bank] + symbol->offset;
		*size = symbol->size;
		return 0;
	}
	return -ENOENT;
}
