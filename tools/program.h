/* SPDX-License-Identifier: MIT */
/* Works out what execvp() would run for a command line, through PATH and "#!" lines. */
#ifndef MEMSC_TOOLS_PROGRAM_H
#define MEMSC_TOOLS_PROGRAM_H

#include <stdbool.h>

#include "binary.h"

struct program {
	char *path; /* the command's file */
	char *binary; /* the same, or the interpreter of a script */
	char **arguments; /* as @binary would receive them */
	enum binary_kind kind; /* of @binary */
	bool dynamic, loads_client; /* likewise */
};

/* Returns 0, or the errno with which executing program->binary would fail. */
int program_find(struct program *program, char **command);

/*
 * Why --threads will leave its threads ordinary, to complete the sentence "PATH ...", and what would
 * help; or null. @filtered says whether it runs under a seccomp filter.
 */
const char *program_threads_obstacle(const struct program *program, bool filtered,
				     const char **fix);

/* @arguments, a null-terminated list, with its first word replaced by @count @words. */
char **replace_first_word(char *const *arguments, char *const *words, unsigned int count);

#endif
