/* SPDX-License-Identifier: MIT */
/* The figure that a load prints, such as its requests per second. */
#ifndef MEMSC_TOOLS_FIGURE_H
#define MEMSC_TOOLS_FIGURE_H

#include <regex.h>

/* A figure is looked for in this many bytes at the end of the output. */
#define FIGURE_BYTES (1 << 20)

/* Dies unless @pattern is an extended regular expression with a group. */
void figure_compile(regex_t *expression, const char *pattern);

/*
 * Reads the first group of the last line that matches, in which a CR ends a line too. Returns null,
 * or what is wrong, to complete the sentence "the load ...".
 */
const char *figure_find(const regex_t *expression, const char *output, double *figure);

#endif
