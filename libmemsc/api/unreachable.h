/* SPDX-License-Identifier: MIT */
/*
 * A ring whose owner can no longer ring the module's doorbell, because a seccomp filter refuses
 * that. The calls that no worker will see are withdrawn. If no other call is pending, the ring moves
 * to the trap backend, which makes them. Otherwise they fail with the doorbell's @error.
 */
#ifndef MEMSC_API_UNREACHABLE_H
#define MEMSC_API_UNREACHABLE_H

#include "ring.h"

memsc_hidden void memsc_unreachable(struct memsc_ring *ring, int error);

/* For the ordered calls behind a bounced one. These always fail. */
memsc_hidden void memsc_unreachable_ordered(struct memsc_ring *ring, int error);

#endif
