// SPDX-License-Identifier: MIT
/* The library as a file: what it needs and what it offers. */
#include "library/rig.h"

/* A sanitizer brings the unwinder. */
#ifdef __SANITIZE_ADDRESS__
#define SANITIZER_NEEDS " -e libgcc_s"
#else
#define SANITIZER_NEEDS ""
#endif

TEST_ONCE(the_library_needs_only_libc_and_exports_only_versioned_names)
{
	char *output;

	output = shell(
		daemon_shared(), 0,
		"command -v readelf >/dev/null || { echo absent; exit; };"
		"library=\"$BUILD/lib/libgpuplex.so.1\";"
		"readelf -dW \"$library\" | grep NEEDED | grep -v -e libc.so -e ld-linux -e san.so -e clang_rt" SANITIZER_NEEDS
		" || true;"
		"readelf -W --dyn-syms \"$library\" | grep -E '(FUNC|OBJECT|TLS) ' |"
		"grep -v -e ' UND ' -e ' GPUPLEX_[0-9]*$' -e ' gpuplex_.*@@GPUPLEX_' || true");
	if (!strcmp(output, "absent\n"))
		test_skip("readelf is not installed");
	ck_assert_str_eq(output, "");
	free(output);
}
