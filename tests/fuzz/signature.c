// SPDX-License-Identifier: MIT
/* The signatures of typed calls. */
#include "client/signature.h"

#include "client/client.h"
#include "fuzz/fuzz.h"

static void seed(fuzz_sink *sink)
{
	static const char *const seeds[] = {
		"void()",
		"int(i8, u8, i16, u16, i32, u32, i64, u64)",
		" double ( this,\tin, out,\ninout, struct, ptr ) ",
		"bool(const_this,float,double,long,int,bool)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		sink(seeds[i], strlen(seeds[i]));
}

/* Spells the signature out again at @out, with no blanks. */
static int respell(const char *text, char *out)
{
	struct gx_signature signature;
	const struct gx_type *type;
	int ret = gx_signature_start(&signature, text);

	if (ret)
		return ret;
	out = stpcpy(stpcpy(out, signature.result->name), "(");
	while (!(ret = gx_signature_next(&signature, &type)) && type) {
		ck_assert(signature.count == 1 || !(type->flags & GX_TYPE_RECEIVER));
		out = stpcpy(stpcpy(out, signature.count > 1 ? "," : ""), type->name);
	}
	stpcpy(out, ")");
	return ret;
}

static bool same_but_for_blanks(const char *text, const char *plain)
{
	for (; *text; text++)
		if (!strchr(" \t\n", *text) && *text != *plain++)
			return false;
	return !*plain;
}

static bool run(const void *data, size_t size)
{
	char *text = strndup(data, size), *plain = malloc(size + sizeof(")"));
	int ret;

	if (!text || !plain)
		abort();
	ret = respell(text, plain);
	if (ret)
		fuzz_refusal(ret, gx_why());
	else
		ck_assert(same_but_for_blanks(text, plain));
	free(plain);
	free(text);
	return !ret;
}

const struct fuzz_target fuzz_signature = { "signature", seed, 4, run };
