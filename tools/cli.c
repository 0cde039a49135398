// SPDX-License-Identifier: MIT
#include "cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"

void *allocated(void *pointer)
{
	if (!pointer)
		die("out of memory");
	return pointer;
}

char *format(const char *template, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, template);
	if (vasprintf(&text, template, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return allocated(text);
}

int next_option(const char *command, int argc, char **argv, const struct option *options,
		bool mixed)
{
	int before = optind;
	int option = getopt_long(argc, argv, mixed ? ":h" : "+:h", options, NULL);

	if (option == ':')
		die("%s needs a value; see 'memsc %s --help'", argv[optind - 1], command);
	/* Inside a group of letters, optind has not moved past the word yet. */
	if (option == '?' && (optind == before || strncmp(argv[optind - 1], "--", 2) != 0))
		die("bad option '-%c'; see 'memsc %s --help'", optopt, command);
	if (option == '?')
		die("bad option '%s'; see 'memsc %s --help'", argv[optind - 1], command);
	return option;
}

bool is_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	text += strspn(text, SPACE);
	return !strncasecmp(text, word, length) && !text[length + strspn(text + length, SPACE)];
}

char *make_temporary_directory(const char *parent)
{
	const char *const parents[] = { parent, "/dev/shm", getenv("TMPDIR"), "/tmp" };

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		char *path;

		if (!parents[i] || parents[i][0] != '/')
			continue;
		path = format("%s/memsc-XXXXXX", parents[i]);
		if (mkdtemp(path))
			return path;
		free(path);
	}
	die_errno("cannot make a directory in /dev/shm, $TMPDIR or /tmp");
}

int finish_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die_errno("cannot write the output");
	return 0;
}
