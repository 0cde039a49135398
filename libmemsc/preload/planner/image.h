/* SPDX-License-Identifier: MIT */
/* A shared library's file, laid out as the loader would lay it out. */
#ifndef MEMSC_PLANNER_IMAGE_H
#define MEMSC_PLANNER_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct image {
	const char *path;
	unsigned char *bytes;
	size_t size;
	uint32_t text_start, text_end;
	const unsigned char *build_id;
	uint32_t *functions; /* their starts, in order */
	size_t function_count;
};

/* Exits with a message unless @path is an x86-64 glibc that can be planned. */
void image_load(struct image *image, const char *path);

/* Zeroed memory; exits if there is none. */
void *allocate(size_t count, size_t size);

#endif
