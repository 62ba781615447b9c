// SPDX-License-Identifier: MIT
/*
 * Linking PTX as text. Each part is cut into its top-level items, and those are written out
 * as one module: declarations and prototypes, variables, functions, aliases. What is wrong within
 * an item is left for the parser to find.
 */
#include "ptx/link.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define no_memory(why) detail_fail(why, ENOMEM, "no memory to link the module")

static int part_unpack(const char *data, size_t size, uint32_t arch, struct link_part *part,
		       struct detail *why)
{
	struct fatbin_entry entry;
	int found;

	*part = (struct link_part){ .kind = image_kind(data, size) };
	if (part->kind == IMAGE_LINK)
		return detail_fail(why, ENOEXEC, "a link's part cannot be another link");
	if (part->kind != IMAGE_FATBIN) {
		part->code = calloc(1, size + 1);
		if (!part->code)
			return no_memory(why);
		memcpy(part->code, data, size);
		part->size = part->kind == IMAGE_PTX ? strlen(part->code) : size;
		return 0;
	}
	found = fatbin_choose(data, size, IMAGE_PTX, arch, &entry, why)
			?: fatbin_choose(data, size, IMAGE_CUBIN, arch, &entry, why);
	if (found <= 0)
		return detail_errno(why);
	part->kind = entry.kind;
	return fatbin_extract(&entry, &part->code, &part->size, why);
}

/* nvcc lists the code of libcudadevrt.a among a program's own, but each back end has its own. */
static bool is_device_runtime(const struct link_part *part)
{
	static const char source[] = "_cuda_device_runtime_cu_";

	return part->kind == IMAGE_CUBIN && memmem(part->code, part->size, source, strlen(source));
}

static int parts_unpack(const char *image, size_t size, uint32_t arch, struct link_parts *all,
			struct detail *why)
{
	uint64_t at = sizeof(struct gpuplex_link), unpacked = 0, length;
	struct gpuplex_link header = { 0 };

	memcpy(&header, image, min_u64(size, sizeof(header)));
	if (header.size > size || header.size < at || !header.parts)
		return detail_fail(why, ENOEXEC, "the link is empty or cut short");
	if (header.parts > GPUPLEX_MAX_LINK_PARTS)
		return detail_fail(why, E2BIG, "a link has at most %u parts",
				   GPUPLEX_MAX_LINK_PARTS);
	for (uint32_t i = 1; i <= header.parts; i++) {
		struct link_part *part = &all->parts[all->count];
		int err;

		length = UINT64_MAX;
		if (at + sizeof(length) <= header.size)
			memcpy(&length, image + at, sizeof(length));
		at += sizeof(length);
		if (at > header.size || length > header.size - at)
			return detail_fail(why, ENOEXEC, "part %u passes the link's end", i);
		err = part_unpack(image + at, length, arch, part, why);
		if (err)
			return err;
		unpacked += part->size;
		if (is_device_runtime(part))
			free(part->code);
		else
			all->count++;
		if (unpacked > FATBIN_MAX_UNPACKED)
			return detail_fail(why, E2BIG, "a link unpacks to at most %u MiB",
					   (unsigned int)(FATBIN_MAX_UNPACKED / MIB));
		at += align_up(length, 8);
	}
	return 0;
}

int link_unpack(const void *image, size_t size, uint32_t arch, struct link_parts **out,
		struct detail *why)
{
	struct link_parts *all = calloc(1, sizeof(*all));
	int err = all ? parts_unpack(image, size, arch, all, why) : no_memory(why);

	if (!err)
		*out = all;
	else if (all)
		link_parts_free(all);
	return err;
}

void link_parts_free(struct link_parts *all)
{
	for (size_t i = 0; i < all->count; i++)
		free(all->parts[i].code);
	free(all);
}

/* A word, a string or one other character; empty at the end of the text. */
struct token {
	const char *text;
	size_t length;
};

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$';
}

static struct token token_at(const char *at)
{
	const char *end;

	for (;; at = end) {
		at += strspn(at, " \t\r\n");
		if (!strncmp(at, "//", 2))
			end = strchrnul(at, '\n');
		else if (!strncmp(at, "/*", 2) && (end = strstr(at + 2, "*/")))
			end += 2;
		else if (!strncmp(at, "/*", 2))
			end = at + strlen(at);
		else
			break;
	}
	end = at + !!*at;
	if (*at == '"') {
		end = strchrnul(end, '"');
		end += !!*end;
	} else if (*at == '.' || *at == '%' || in_word(*at)) {
		while (in_word(*end))
			end++;
	}
	return (struct token){ at, end - at };
}

static struct token token_after(struct token token)
{
	return token_at(token.text + token.length);
}

static bool token_is(struct token token, const char *word)
{
	return token.length == strlen(word) && !memcmp(token.text, word, token.length);
}

static int token_compare(struct token a, struct token b)
{
	return a.length != b.length ? (a.length > b.length) - (a.length < b.length)
				    : memcmp(a.text, b.text, a.length);
}

/* In the order in which they are written out. */
enum item_kind {
	DECLARATION,
	VARIABLE,
	FUNCTION,
	ALIAS,
};

/**
 * struct item - a declaration or a definition
 * @name: what it names
 * @part: which part it is in
 * @kind: what it is
 * @start: its text
 * @head_end: where a function's parameters end
 * @end: of its text
 * @local: no other part sees it
 * @weak: it yields to another definition
 * @renamed: it is local, and another part uses its name
 * @shown: it is written out
 */
struct item {
	struct token name;
	size_t part;
	enum item_kind kind;
	const char *start, *head_end, *end;
	bool local, weak, renamed, shown;
};

/**
 * struct linker - a link in progress
 * @items: of all parts, in order
 * @by_name: the same, by name and then in order
 * @count: of each
 * @version: the highest .version of any part, in tenths
 * @target: the highest .target, likewise as its number
 * @target_name: and as it is spelled
 */
struct linker {
	struct item *items;
	struct item **by_name;
	size_t count;
	unsigned long version, target;
	struct token target_name;
};

/* An item ends with a semicolon, or with the brace that closes a body. */
static struct item item_scan(struct token token)
{
	struct item item = { .start = token.text,
			     .kind = token_is(token, ".alias") ? ALIAS : VARIABLE };
	bool external = token_is(token, ".extern"), code = false;
	size_t depth = 0;

	item.weak = token_is(token, ".weak") || token_is(token, ".common");
	item.local = !external && !item.weak && !token_is(token, ".visible");
	for (; token.length && (depth || *token.text != ';'); token = token_after(token)) {
		char c = *token.text;

		code |= token_is(token, ".func") || token_is(token, ".entry") ||
			token_is(token, ".section");
		if (!depth && !item.name.length && in_word(c) && !isdigit((unsigned char)c))
			item.name = token;
		depth += c == '(' || c == '{';
		depth -= depth && (c == ')' || c == '}');
		if (!depth && (c == ')' || token.text == item.name.text))
			item.head_end = token.text + token.length;
		if (!depth && c == '}' && code)
			break;
	}
	if (code || external)
		item.kind = *token.text == '}' ? FUNCTION : DECLARATION;
	item.end = token.text + token.length;
	return item;
}

/* Takes in a directive that has no semicolon, and gives what follows it; NULL for any other. */
static const char *header_scan(struct linker *linker, struct token token)
{
	struct token value = token_after(token), next = value;
	unsigned long number;
	char *rest;

	if (token_is(token, ".version")) {
		number = 10 * strtoul(value.text, &rest, 10);
		number += *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
		linker->version = max_u64(linker->version, number);
	} else if (token_is(token, ".target")) {
		rest = memchr(value.text, '_', value.length);
		number = rest ? strtoul(rest + 1, NULL, 10) : 0;
		if (number > linker->target) {
			linker->target = number;
			linker->target_name = value;
		}
	} else if (!token_is(token, ".address_size") && !token_is(token, ".file")) {
		return NULL;
	}
	while (next.length && (*next.text != '.' || isdigit((unsigned char)next.text[1])))
		next = token_after(next);
	return next.text;
}

static int part_scan(struct linker *linker, const char *text, size_t part, struct detail *why)
{
	for (struct token token = token_at(text); token.length; token = token_at(text)) {
		struct item item;

		text = header_scan(linker, token);
		if (text)
			continue;
		item = item_scan(token);
		item.part = part;
		text = item.end;
		if (token_is(token, ".section") || token_is(token, ".pragma"))
			continue;
		if (!item.name.length || *token.text != '.')
			return detail_fail(why, ENOEXEC, "part %zu of the link is not PTX",
					   part + 1);
		if (!linker->count || is_power_of_2(linker->count)) {
			void *grown =
				reallocarray(linker->items, 2 * linker->count + 1, sizeof(item));

			if (!grown)
				return no_memory(why);
			linker->items = grown;
		}
		linker->items[linker->count++] = item;
	}
	return 0;
}

static int item_compare(const void *left, const void *right)
{
	const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;

	return token_compare(a->name, b->name) ?: (a > b) - (a < b);
}

/* Decides what becomes of @count items that have the same name. */
static int resolve(struct item **same, size_t count, struct detail *why)
{
	struct item *declaration = NULL, *definition = NULL;

	for (size_t i = 0; i < count; i++) {
		struct item *item = same[i];

		if (item->kind == ALIAS) {
			item->shown = true;
		} else if (item->local) {
			item->renamed = same[0]->part != same[count - 1]->part;
			item->shown = true;
		} else if (item->kind == DECLARATION) {
			declaration = declaration ?: item;
		} else if (definition && !definition->weak && !item->weak) {
			return detail_fail(why, ENOEXEC, "parts %zu and %zu both define %.*s",
					   definition->part + 1, item->part + 1,
					   (int)min_u64(item->name.length, 256), item->name.text);
		} else if (!definition || !item->weak) {
			definition = item;
		}
	}
	if (definition)
		definition->shown = true;
	if (declaration && (!definition || definition->kind != FUNCTION))
		declaration->shown = true;
	return 0;
}

static int resolve_all(struct linker *linker, struct detail *why)
{
	int err = 0;

	linker->by_name = calloc(linker->count + 1, sizeof(struct item *));
	if (!linker->by_name)
		return no_memory(why);
	for (size_t i = 0; i < linker->count; i++)
		linker->by_name[i] = &linker->items[i];
	qsort(linker->by_name, linker->count, sizeof(struct item *), item_compare);
	for (size_t first = 0, next = 0; first < linker->count && !err; first = next) {
		while (next < linker->count &&
		       !token_compare(linker->by_name[first]->name, linker->by_name[next]->name))
			next++;
		err = resolve(linker->by_name + first, next - first, why);
	}
	return err;
}

static int use_compare(const void *key, const void *entry)
{
	const struct item *a = key, *b = *(struct item *const *)entry;

	return token_compare(a->name, b->name) ?: (a->part > b->part) - (a->part < b->part);
}

/* Leaves out line numbers, as each part numbers its files from 1. */
static void text_write(const struct linker *linker, const struct item *item, const char *end,
		       FILE *out)
{
	const char *at = item->start;

	for (struct token token = token_at(at); token.text < end; token = token_at(at)) {
		const struct item key = { .name = token, .part = item->part };
		struct item **named;

		if (token_is(token, ".loc")) {
			at = strchrnul(token.text, '\n');
			continue;
		}
		fwrite(at, 1, token.text + token.length - at, out);
		at = token.text + token.length;
		named = bsearch(&key, linker->by_name, linker->count, sizeof(*named), use_compare);
		if (named && (*named)->renamed)
			fprintf(out, "$part%zu", item->part + 1);
	}
}

static int linker_write(const struct linker *linker, char **text, size_t *size, struct detail *why)
{
	FILE *out = open_memstream(text, size);

	if (!out)
		return no_memory(why);
	fprintf(out, ".version %lu.%lu\n.target %.*s\n.address_size 64\n", linker->version / 10,
		linker->version % 10, (int)min_u64(linker->target_name.length, 16),
		linker->target_name.text);
	for (enum item_kind kind = DECLARATION; kind <= ALIAS; kind++) {
		for (size_t i = 0; i < linker->count; i++) {
			const struct item *item = &linker->items[i];
			bool prototype = kind == DECLARATION && item->kind == FUNCTION;

			if (!item->shown || (item->kind != kind && !prototype))
				continue;
			text_write(linker, item, prototype ? item->head_end : item->end, out);
			fputs(prototype ? ";\n" : "\n", out);
		}
	}
	return (ferror(out) | fclose(out)) ? no_memory(why) : 0;
}

int link_ptx(const void *image, size_t size, uint32_t arch, char **out, struct detail *why)
{
	struct linker linker = { .target_name.text = "" };
	struct link_parts *all;
	char *text = NULL;
	int err = link_unpack(image, size, arch, &all, why);

	if (err)
		return err;
	for (size_t i = 0; i < all->count && !err; i++)
		err = all->parts[i].kind == IMAGE_PTX
			      ? part_scan(&linker, all->parts[i].code, i, why)
			      : detail_fail(why, ENOEXEC,
					    "part %zu of the link is machine code, with no PTX",
					    i + 1);
	err = err ?: resolve_all(&linker, why) ?: linker_write(&linker, &text, &size, why);
	if (err)
		free(text);
	else
		*out = text;
	free(linker.by_name);
	free(linker.items);
	link_parts_free(all);
	return err;
}
