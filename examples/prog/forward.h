/* SPDX-License-Identifier: MIT */
#ifndef FORWARD_H
#define FORWARD_H

#include <memsc.h>

#define FORWARD_BATCH 16

struct forward {
	long packets;
	long dropped; /* those of @packets that could not be sent */
	char buffer[65536];
};

/*
 * forward(in, out, limit, copies) passes packets from the socket @in to the connected socket @out.
 * It returns after @limit packets, or with 0 never. @copies makes it copy them, for comparison.
 */
extern const struct memsc_program forward_program;

#endif
