/* SPDX-License-Identifier: GPL-2.0 */
/* The allow-list: the table of calls, less what the operator has switched off. */
#ifndef MEMSC_ALLOWED_H
#define MEMSC_ALLOWED_H

#include <linux/bits.h>
#include <linux/types.h>

#include "memsc_abi.h"
#include "memsc_traits.h"

/* Beside the traits, so that one load gives both a refusal and its cause. */
#define MEMSC_T_SWITCHED_OFF BIT(16)

/* Only that, MEMSC_T_ALLOWED and MEMSC_T_TRANSPARENT ever change. */
extern u32 memsc_call_traits[MEMSC_NR_CALLS];
extern bool memsc_enabled;

/* Why a call whose traits do not allow it bounces. A number past the table has no traits at all. */
static inline enum memsc_bounce memsc_refusal(unsigned int traits)
{
	if ((traits & MEMSC_T_SWITCHED_OFF) || !READ_ONCE(memsc_enabled))
		return MEMSC_BOUNCE_DISABLED;
	return MEMSC_BOUNCE_CALL;
}

#endif
