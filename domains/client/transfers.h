/* SPDX-License-Identifier: MIT */
/* Reads, writes, receives and sends. One that is larger than the arena is made in pieces. */
#ifndef MEMSC_DOMAIN_TRANSFERS_H
#define MEMSC_DOMAIN_TRANSFERS_H

#include "basics.h"

/* Any of those calls, other than recvmmsg() and sendmmsg(). Returns LOCAL for a local descriptor. */
long transfer(long nr, const long args[6]);

long transfer_messages(long nr, const long args[6]);

#endif
