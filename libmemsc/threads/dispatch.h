/* SPDX-License-Identifier: MIT */
/* A carrier's main loop: it picks the next fiber, runs it, and sleeps when there is none. */
#ifndef MEMSC_DISPATCH_H
#define MEMSC_DISPATCH_H

#include "arch.h"

/* Runs the carrier's @fiber if it has one, and then those of any run queue that it gets. */
memsc_hidden int memsc_carrier_main(void *carrier);

#endif
