/* SPDX-License-Identifier: MIT */
/* A program's handle. Both builds work on one area, so either can make any pass of a run. */
#ifndef MEMSC_API_PROG_H
#define MEMSC_API_PROG_H

#include "arch.h"
#include "memsc_prog.h"

struct memsc_packet {
	char *buffer; /* kept for the next packet with this number */
	long start, size;
	bool held;
};

struct memsc_prog {
	int fd; /* of the module's instance, or -1 */
	struct memsc_program fallback; /* its function is NULL if there is none */
	const char *fallback_reason;
	struct memsc_area_head *head;
	size_t size; /* of @head and the area */
	unsigned long epoch;
	bool busy; /* atomic; a run owns the rest */

	uint64_t kernel_passes, user_passes; /* atomic, for memsc_prog_get_counters() */
	uint64_t user_passes_now;
	struct memsc_packet packets[MEMSC_PROG_MAX_PACKETS];
};

/* A run is memsc_prog_begin(), any number of attempts to go on with it, and memsc_prog_end(). */
memsc_hidden int memsc_prog_begin(struct memsc_prog *prog, const long *args, unsigned int count);
/* Ends with -EINTR, between two passes, once *@stop is nonzero. */
memsc_hidden long memsc_prog_go_on(struct memsc_prog *prog, const unsigned char *stop);
/* Returns what the caller is to be told. */
memsc_hidden long memsc_prog_end(struct memsc_prog *prog, long result);

#endif
