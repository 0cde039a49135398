/* SPDX-License-Identifier: MIT */
/* How long an exit or exec waits for a call. */
#ifndef MEMSC_API_PATIENCE_H
#define MEMSC_API_PATIENCE_H

#include "clock.h"
#include "ring.h"

/* After this, a call has had its chance to end at once. */
#define MOMENT_NS MEMSC_MILLISECOND
/* For a call that depends on another party, such as a write to a pipe whose reader is behind. */
#define GRACE_NS MEMSC_SECOND

/*
 * How much longer to wait for a call that has been next in line for a moment, and may be the @last.
 * It is @watched unless its owner waits for it in the ordinary way.
 */
memsc_hidden int64_t memsc_patience(const struct memsc_entry *entry, bool last, bool watched);

#endif
