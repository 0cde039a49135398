/* SPDX-License-Identifier: MIT */
/* Checks a program's pointer before the router follows it, so that a bad one still gives EFAULT. */
#ifndef MEMSC_USERMEM_H
#define MEMSC_USERMEM_H

#include <errno.h>

#include "gate.h"

/* Whether the kernel could read 32 bytes there. False also if it may not be asked. */
static inline bool memsc_readable(const void *address)
{
	bool readable;

	/* A C library passes its own copy, from a frame just above this one. */
	if ((unsigned long)address - (unsigned long)&readable < 2048)
		return true;
	if (!address || !memsc_gate_enter())
		return false;
	/* The kernel reads the action before it rejects the signal's number. */
	readable = memsc_trap(__NR_rt_sigaction, 0, address, 0, sizeof(long)) != -EFAULT;
	memsc_gate_leave();
	return readable;
}

#endif
