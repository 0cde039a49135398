/* SPDX-License-Identifier: MIT */
/* Builds a path in place, since the library never allocates. */
#ifndef MEMSC_PRELOAD_PATH_H
#define MEMSC_PRELOAD_PATH_H

#include <linux/limits.h>
#include <stdbool.h>
#include <string.h>

struct path {
	size_t length;
	char text[PATH_MAX];
};

/* These return false if the result does not fit. */
static inline bool path_add_part(struct path *path, const char *text, size_t length)
{
	if (length >= sizeof(path->text) - path->length)
		return false;
	memcpy(path->text + path->length, text, length);
	path->length += length;
	path->text[path->length] = '\0';
	return true;
}

static inline bool path_add(struct path *path, const char *text)
{
	return path_add_part(path, text, strlen(text));
}

/* Adds @file up to and with its last slash. */
static inline bool path_add_directory_of(struct path *path, const char *file)
{
	size_t length = strlen(file);

	while (length && file[length - 1] != '/')
		length--;
	return path_add_part(path, file, length);
}

#endif
