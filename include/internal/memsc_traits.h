/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What calls.tbl says about each call, for the module and the libraries. */
#ifndef MEMSC_TRAITS_H
#define MEMSC_TRAITS_H

#include "memsc_calls.h"

/* calls.tbl explains each of these. */
enum memsc_trait {
	MEMSC_T_ALLOWED = 1 << 0, /* transparent or explicit */
	MEMSC_T_TRANSPARENT = 1 << 1,
	MEMSC_T_FD0 = 1 << 2,
	MEMSC_T_FD1 = 1 << 3,
	MEMSC_T_FD2 = 1 << 4,
	MEMSC_T_PATH0 = 1 << 5,
	MEMSC_T_PATH1 = 1 << 6,
	MEMSC_T_OPENS = 1 << 7,
	MEMSC_T_IN = 1 << 8,
	MEMSC_T_OUT = 1 << 9,
	MEMSC_T_MSG2 = 1 << 10,
	MEMSC_T_MSG3 = 1 << 11,
	MEMSC_T_WAITS = 1 << 12,
	MEMSC_T_COMMAND = 1 << 13,
	MEMSC_T_HOOK = 1 << 14,
	MEMSC_T_NEWFD = 1 << 15,
};

/* Every listed call's number is below this. */
#define MEMSC_NR_CALLS 512

/* For a call with MEMSC_T_COMMAND: which argument is its command, or its options. */
static inline int memsc_command_index(long nr)
{
	return nr == __NR_waitid ? 3 : nr == __NR_wait4 ? 2 : 1;
}

#endif
