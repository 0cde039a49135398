/* SPDX-License-Identifier: MIT */
/* What all subcommands have in common: exit statuses, options and output. */
#ifndef MEMSC_TOOLS_CLI_H
#define MEMSC_TOOLS_CLI_H

#include <err.h>
#include <getopt.h>
#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* As in env(1), so that they seldom clash with a program's own. */
enum {
	EXIT_TROUBLE = 125,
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

/* Whether @text is @word, but for case and the space around it. */
bool is_word(const char *text, const char *word);

/* A new private directory in the first that works of @parent, /dev/shm, $TMPDIR and /tmp. */
char *make_temporary_directory(const char *parent);

/* Returns 0, or dies if anything written to stdout was lost. */
int finish_output(void);

#endif
