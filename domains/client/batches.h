/* SPDX-License-Identifier: MIT */
/*
 * Sends a run of libmemsc's ordered calls to their domain in one round trip. It takes only calls that
 * wait for no other party, and whose arguments no earlier call of the run can change.
 */
#ifndef MEMSC_DOMAIN_BATCHES_H
#define MEMSC_DOMAIN_BATCHES_H

#include "memsc_abi.h"

/* See struct memsc_diverter. */
unsigned int batches_run(struct memsc_entry *calls, unsigned int count);

#endif
