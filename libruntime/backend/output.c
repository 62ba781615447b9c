// SPDX-License-Identifier: MIT
/* Kernels can write anything into the memory that is read here, so no length in it is trusted. */
#include "backend/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cuda/device/shared.h"
#include "util/os.h"

/* For a thread of a running kernel to finish the record that is in front of finished ones. */
#define WRITER_PATIENCE (50 * NSEC_PER_MSEC)

/* Unpinning would stall the context, so pinned blocks wait for the next client, in a chain. */
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static void *spares[OUTPUT_BLOCKS];

size_t output_block_size(enum output_block id)
{
	return align_up(id == OUTPUT_CHANNEL ? sizeof(struct channel) : sizeof(struct assertion),
			sysconf(_SC_PAGESIZE));
}

int pinned_create(const struct backend_ops *ops, struct backend *be, size_t size, void **out,
		  struct detail *why)
{
	void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int err;

	if (block == MAP_FAILED)
		return os_fail(why, errno, "cannot map a buffer for the kernels' output");
	err = ops->pin(be, block, size, why);
	if (err)
		munmap(block, size);
	else
		*out = block;
	return err;
}

int output_provide(struct output *own, enum output_block id, const struct output_source *source,
		   struct detail *why)
{
	size_t size = output_block_size(id);
	void *block;
	int err;

	if (own->blocks[id])
		return 0;
	err = source->owner->charge(source->space, 0, size, why);
	if (err) {
		detail_prefix(why, "cannot make a buffer for the kernels' output");
		return err;
	}
	pthread_mutex_lock(&spares_lock);
	block = spares[id];
	if (block)
		spares[id] = *(void **)block;
	pthread_mutex_unlock(&spares_lock);
	if (block)
		memset(block, 0, size);
	else
		err = pinned_create(source->ops, source->be, size, &block, why);
	if (err) {
		source->owner->refund(source->space, 0, size);
		return err;
	}
	pthread_mutex_lock(&own->lock);
	own->blocks[id] = block;
	pthread_mutex_unlock(&own->lock);
	return 0;
}

void output_release(struct output *own)
{
	pthread_mutex_lock(&spares_lock);
	for (int id = 0; id < OUTPUT_BLOCKS; id++) {
		if (!own->blocks[id])
			continue;
		*(void **)own->blocks[id] = spares[id];
		spares[id] = own->blocks[id];
	}
	pthread_mutex_unlock(&spares_lock);
	free(own->text);
}

/* Plays back what the GPU read, in the order in which it did. Addresses play no part. */
struct transcript {
	struct device_reader reader;
	const unsigned long long *words;
	uint64_t start, mask;
	uint64_t size, taken; /* in bytes */
};

static bool transcript_read(struct device_reader *reader, uint64_t address, void *data, size_t size)
{
	struct transcript *t = container_of(reader, struct transcript, reader);
	unsigned char *bytes = data;

	if (size > t->size - t->taken)
		return false;
	for (size_t i = 0; i < size; i++, t->taken++)
		bytes[i] = t->words[(t->start + t->taken / 8) & t->mask] >> t->taken % 8 * 8;
	return true;
}

/* The length of the next record, or 0 if there is none by @deadline. */
static uint64_t next_length(const struct channel *channel, uint64_t consumed, uint64_t deadline)
{
	for (;;) {
		/* Pairs with the fence before the GPU stores it. */
		uint64_t length = __atomic_load_n(&channel->words[consumed % CHANNEL_WORDS],
						  __ATOMIC_ACQUIRE);

		if (length || __atomic_load_n(&channel->tail, __ATOMIC_RELAXED) == consumed ||
		    now_ns() >= deadline)
			return min_u64(length, CHANNEL_WORDS);
		usleep(20);
	}
}

static void print_record(struct output *own, struct channel *channel, uint64_t length, FILE *out)
{
	struct transcript record = {
		.reader.read = transcript_read,
		.words = channel->words,
		.start = own->consumed + 1,
		.mask = CHANNEL_WORDS - 1,
		.size = (length - 1) * sizeof(*channel->words),
	};

	device_printf(out, &record.reader, ptr_to_u64(&record), 0);
	while (length--)
		channel->words[own->consumed++ % CHANNEL_WORDS] = 0;
	/* The GPU must see the zeros before it takes their place. */
	__atomic_store_n(&channel->consumed, own->consumed, __ATOMIC_RELEASE);
}

/* Replaces the text with that of more records, about @wanted bytes. Returns whether there were any. */
static bool refill(struct output *own, size_t wanted, uint64_t deadline)
{
	struct channel *channel = own->blocks[OUTPUT_CHANNEL];
	uint64_t length = 1, first = own->consumed;
	size_t size = 0;
	char *text = NULL;
	FILE *out = channel ? open_memstream(&text, &size) : NULL;

	if (!out)
		return false;
	while (length && (size_t)ftell(out) < wanted && own->consumed - first < CHANNEL_WORDS) {
		length = next_length(channel, own->consumed, deadline);
		if (length)
			print_record(own, channel, length, out);
	}
	if (!length && channel->lost != own->lost) {
		own->lost = channel->lost;
		fputs(LOST_NOTE, out);
	}
	if (fclose(out) || !size) {
		free(text);
		return false;
	}
	free(own->text);
	own->text = text;
	own->text_size = size;
	own->text_read = 0;
	return true;
}

size_t output_read(struct output *own, char *text, size_t size)
{
	size_t got = 0;

	pthread_mutex_lock(&own->lock);
	if (own->text_read < own->text_size || refill(own, size, now_ns() + WRITER_PATIENCE)) {
		got = min_u64(size, own->text_size - own->text_read);
		memcpy(text, own->text + own->text_read, got);
		own->text_read += got;
	}
	pthread_mutex_unlock(&own->lock);
	return got;
}

size_t output_last(struct output *own, const char **text)
{
	const uint64_t deadline = now_ns() + WRITER_PATIENCE;

	while (now_ns() < deadline && refill(own, MIB, 0))
		;
	*text = own->text ? own->text + own->text_read : "";
	return own->text_size - own->text_read;
}

static void assertion_format(const struct assertion *report, char *text, size_t size)
{
	struct transcript strings = {
		.reader.read = transcript_read,
		.words = report->strings,
		.mask = UINT64_MAX,
		.size = sizeof(report->strings),
	};
	struct device_assert failed = { .line = report->line };

	memcpy(failed.block, report->block, sizeof(failed.block));
	memcpy(failed.thread, report->thread, sizeof(failed.thread));
	device_assert_format(text, size, &strings.reader, &failed);
}

bool output_assertion(const struct output *own, char *text, size_t size)
{
	const struct assertion *report = own->blocks[OUTPUT_ASSERTION];

	if (!report || !report->done)
		return false;
	assertion_format(report, text, size);
	return true;
}
