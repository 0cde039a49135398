/* SPDX-License-Identifier: MIT */
/* Look-ups in the table of calls. */
#ifndef MEMSC_CALLS_H
#define MEMSC_CALLS_H

#include "arch.h"
#include "memsc_traits.h"

extern memsc_hidden const unsigned short memsc_call_traits[MEMSC_NR_CALLS];

/* The MEMSC_T_* bits of a call; none if it is unknown. */
static inline unsigned int memsc_traits(long nr)
{
	return (unsigned long)nr < MEMSC_NR_CALLS ? memsc_call_traits[nr] : 0;
}

/* Whether a call with these @traits is a transfer or an accept whose flags allow it to wait. */
static inline bool memsc_may_wait(unsigned int traits, const long args[6])
{
	/* MSG_OOB, MSG_DONTWAIT and MSG_ERRQUEUE, which the kernel's headers leave to the C library. */
	const long out_of_band = 0x1, dont_wait = 0x40, error_queue = 0x2000;
	long flags = dont_wait | (traits & MEMSC_T_IN ? out_of_band | error_queue : 0);

	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3))
		return !(args[traits & MEMSC_T_MSG2 ? 2 : 3] & flags);
	return traits & (MEMSC_T_IN | MEMSC_T_OUT);
}

static inline long memsc_trap_array(long nr, const long args[6])
{
	return memsc_trap6(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static inline bool memsc_sets_limit(long nr, const long args[6], int resource)
{
	return nr == __NR_setrlimit ? (int)args[0] == resource :
				      nr == __NR_prlimit64 && args[2] && (int)args[1] == resource;
}

/* Whether the call sets user ids, group ids or supplementary groups. */
static inline bool memsc_sets_ids(long nr)
{
	return nr == __NR_setuid || nr == __NR_setreuid || nr == __NR_setresuid ||
	       nr == __NR_setfsuid || nr == __NR_setgid || nr == __NR_setregid ||
	       nr == __NR_setresgid || nr == __NR_setfsgid || nr == __NR_setgroups;
}

/* For a call with MEMSC_T_COMMAND. */
memsc_hidden bool memsc_command_allowed(long nr, const long args[6]);

#endif
