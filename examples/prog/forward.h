/* SPDX-License-Identifier: MIT */
#ifndef FORWARD_H
#define FORWARD_H

#include <memsc.h>

#define FORWARD_BATCH 16

struct forward {
	long packets;
	long dropped; /* of those */
	char buffer[65536];
};

/*
 * Passes packets from the socket in its first argument to the connected one in its second, until
 * it has had as many as a nonzero third says. A nonzero fourth has it copy them, for comparison.
 */
extern const struct memsc_program forward_program;

#endif
