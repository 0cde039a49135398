/* SPDX-License-Identifier: MIT */
/* Text from users and from the kernel's files, and text for people and programs to read. */
#ifndef MEMSC_TOOLS_TEXTIO_H
#define MEMSC_TOOLS_TEXTIO_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "ranking.h"

#define STYLE_PLAIN "\033[0m"
#define STYLE_BOLD "\033[1m"
#define STYLE_RED "\033[31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"

/* Whether @stream is a terminal that can move its cursor. */
bool is_screen(FILE *stream);

/* @style if stdout should have colour, and otherwise "". */
const char *style(const char *style);

/* A file's contents without the last newline, from malloc(). Null with errno set if unreadable. */
char *read_text(const char *template, ...) __attribute__((format(printf, 1, 2)));

/* A copy in valid UTF-8, with '?' for each control character and each stray byte. */
char *printable(const char *text);

/* @part of @whole, rounded down to a tenth, so that 100.0 means all. 0 if @whole is. */
double percentage(__u64 part, __u64 whole);

/* An object with the count of each call that has one, by name. */
json_t *calls_as_json(const struct call_counts *counts);

/* Prints @value on one line, and frees it. */
void print_json(json_t *value);

#endif
