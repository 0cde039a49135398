/* SPDX-License-Identifier: MIT */
/* What all subcommands have in common: exit statuses, options and output. */
#ifndef MEMSC_TOOLS_CLI_H
#define MEMSC_TOOLS_CLI_H

#include <err.h>
#include <getopt.h>
#include <sched.h>
#include <stdbool.h>

#include "settings.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* As in env(1), like EXIT_TROUBLE. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define die(...) errx(EXIT_TROUBLE, __VA_ARGS__)
#define die_errno(...) err(EXIT_TROUBLE, __VA_ARGS__)

/* Returns @pointer, or dies if an allocation has left it null. */
void *allocated(void *pointer) __attribute__((returns_nonnull));

/* The printf of @template, in memory from malloc(). */
char *format(const char *template, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/*
 * The next of @command's options, as from getopt_long(), with -h as the only short one. Dies on a
 * bad one. Unless @mixed, the options end at the first operand.
 */
int next_option(const char *command, int argc, char **argv, const struct option *options,
		bool mixed);

/* The same, with the short options of getopt()'s @letters, which start with ':'. */
int next_option_or_letter(const char *command, int argc, char **argv, const struct option *options,
			  const char *letters);

/* "--name", for a value that next_option() has returned. */
char *option_name(const struct option *options, int option);

/* Dies unless @text is a number in the range, which starts at 0 or above. @what names it. */
long parse_number(const char *what, const char *text, long least, long most);

/* The CPUs in a list such as "0,2-3". The set is empty if @list is null or malformed. */
cpu_set_t parse_cpus(const char *list);

void export_variable(const char *name, const char *value);

/* A new private directory in the first that works of @parent, /dev/shm, $TMPDIR and /tmp. */
char *make_temporary_directory(const char *parent);

void sleep_seconds(double seconds);

/* Returns 0, or dies if anything written to stdout was lost. */
int finish_output(void);

#endif
