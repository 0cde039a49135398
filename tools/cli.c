// SPDX-License-Identifier: MIT
#include "cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cpulist.h"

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
	return next_option_or_letter(command, argc, argv, options, mixed ? ":h" : "+:h");
}

int next_option_or_letter(const char *command, int argc, char **argv, const struct option *options,
			  const char *letters)
{
	int before = optind;
	int option = getopt_long(argc, argv, letters, options, NULL);

	if (option == ':')
		die("%s needs a value; see 'memsc %s --help'", argv[optind - 1], command);
	/* Inside a group of letters, optind has not moved past the word yet. */
	if (option == '?' && (optind == before || strncmp(argv[optind - 1], "--", 2) != 0))
		die("bad option '-%c'; see 'memsc %s --help'", optopt, command);
	if (option == '?')
		die("bad option '%s'; see 'memsc %s --help'", argv[optind - 1], command);
	return option;
}

char *option_name(const struct option *options, int option)
{
	while (options->val != option)
		options++;
	return format("--%s", options->name);
}

long parse_number(const char *what, const char *text, long least, long most)
{
	long number = memsc_parse_number(text, most);

	if (number < least)
		die("%s must be a number from %ld to %ld, not '%s'", what, least, most, text);
	return number;
}

cpu_set_t parse_cpus(const char *list)
{
	union {
		unsigned long words[MEMSC_CPU_WORDS];
		cpu_set_t set;
	} cpus;

	if (!list || !memsc_parse_cpus(list, cpus.words))
		CPU_ZERO(&cpus.set);
	return cpus.set;
}

void export_variable(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		die_errno("cannot set %s", name);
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

void sleep_seconds(double seconds)
{
	struct timespec time = { .tv_sec = (time_t)seconds };

	time.tv_nsec = (long)((seconds - time.tv_sec) * 1e9);
	nanosleep(&time, NULL);
}

int finish_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die_errno("cannot write the output");
	return 0;
}
