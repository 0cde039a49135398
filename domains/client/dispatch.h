/* SPDX-License-Identifier: MIT */
/* Takes each call of the program, in place of the router. */
#ifndef MEMSC_DOMAIN_DISPATCH_H
#define MEMSC_DOMAIN_DISPATCH_H

#include "divert.h"

/* The bits of a cancellation point's word that say that the thread has been canceled. */
extern int dispatch_cancel_bits;

extern const struct memsc_diverter dispatch_diverter;

#endif
