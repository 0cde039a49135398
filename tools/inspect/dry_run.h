/* SPDX-License-Identifier: MIT */
/* Tries `memsc run` on a harmless program, under this process's filters and limits. */
#ifndef MEMSC_TOOLS_DRY_RUN_H
#define MEMSC_TOOLS_DRY_RUN_H

#include <stdbool.h>

/* A container may have only musl. The program then uses that. */
bool has_glibc(void);

/*
 * @options are for `memsc run`, and @variables are as in struct child; each is null or ends
 * with a null. It goes without --threads. Returns null, or what went wrong.
 */
const char *dry_run(char **options, char **variables);

#endif
