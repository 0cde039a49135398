/* SPDX-License-Identifier: MIT */
/*
 * A ring's pool of buffers. A buffer is free, and then has its bit in struct memsc_control. Or a
 * backend is receiving into it. Or it is out: with a ready call, or lent to the program.
 */
#ifndef MEMSC_API_BUFFERS_H
#define MEMSC_API_BUFFERS_H

#include "list.h"
#include "memsc_abi.h"

struct memsc_buffers {
	char *memory;
	size_t size;
	unsigned int count, out;
	unsigned int retries; /* shots in flight with MEMSC_CALL_RETRY */
	struct memsc_list starved; /* calls with MEMSC_CALL_STARVED */
	__u64 lent[MEMSC_POOL_BUFFERS / 64];
};

#endif
