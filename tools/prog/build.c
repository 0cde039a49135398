// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "layout.h"
#include "prog.h"

/* A program uses this machine's numbers and structures, so it reads this machine's headers. */
#ifdef __aarch64__
#define MACHINE "aarch64"
#else
#define MACHINE "x86_64"
#endif

/* So that clang takes it for no option. */
static const char *as_file(const char *path)
{
	return *path == '-' ? format("./%s", path) : path;
}

void build_program(const char *source, const char *object, char **options)
{
	const char *fixed[] = {
		getenv("CLANG") ?: "clang",
		"--target=bpf",
		"-mcpu=v3",
		"-O2",
		"-g",
		"-Wall",
		"-D_GNU_SOURCE",
		("-D__" MACHINE "__"),
		("-idirafter/usr/include/" MACHINE "-linux-gnu"),
		format("-I%s", layout_path(LAYOUT_HEADERS)),
		"-c",
		as_file(source),
		"-o",
		as_file(object),
	};
	size_t count = 0;
	char **words;

	if (strlen(object) > 2 && !strcmp(object + strlen(object) - 2, ".c"))
		die("%s would be overwritten: the second operand is the output", object);
	while (options[count])
		count++;
	words = allocated(calloc(ARRAY_SIZE(fixed) + count + 1, sizeof(*words)));
	memcpy(words, fixed, sizeof(fixed));
	memcpy(words + ARRAY_SIZE(fixed), options, count * sizeof(*words));
	execvp(words[0], words);
	die_errno("install clang, or name it in $CLANG: cannot run %s", words[0]);
}
