/* SPDX-License-Identifier: GPL-2.0 */
/* The allow-list: the table of calls, less what the operator has switched off. */
#ifndef MEMSC_ALLOWED_H
#define MEMSC_ALLOWED_H

#include <linux/compiler.h>
#include <linux/types.h>

#include "memsc_abi.h"
#include "memsc_traits.h"

/* Only MEMSC_T_ALLOWED and MEMSC_T_TRANSPARENT ever change. */
extern u16 memsc_call_traits[MEMSC_NR_CALLS];
extern bool memsc_enabled;

/* Why a call whose traits do not allow it bounces. */
static inline enum memsc_bounce memsc_refusal(void)
{
	return READ_ONCE(memsc_enabled) ? MEMSC_BOUNCE_CALL : MEMSC_BOUNCE_DISABLED;
}

#endif
