/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_WOULDBLOCK_H
#define MEMSC_WOULDBLOCK_H

#include "arch.h"

/*
 * Whether a call would sleep if it were made now. In doubt this is false, since a call that does
 * not block must never give EINTR. The caller is inside the gate.
 */
memsc_hidden bool memsc_would_block(long nr, const long *args);

#endif
