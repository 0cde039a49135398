/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Protection keys. No other core can read a thread's rights to them, so each entry names its own.
 * That grants nothing: a thread may give itself any rights, without the kernel.
 */
#ifndef MEMSC_KEYS_H
#define MEMSC_KEYS_H

#include "compat/arch.h"
#include "pool/worker.h"

/* For a ring that the current thread has just made. */
static inline void memsc_keys_init_ring(struct memsc_ring *ring)
{
	ring->control->needs_keys = memsc_arch_keys_in_use() || memsc_arch_has_key_rights();
}

/* Gives the worker the rights that @call names, or else those to the default key alone. */
static __always_inline void memsc_keys_wear(struct memsc_worker *worker, struct memsc_ring *ring,
					    const struct memsc_entry *call)
{
	unsigned int named = call->flags & MEMSC_ENTRY_KEYS_MASK;
	u32 rights = MEMSC_DEFAULT_KEY_ONLY;

	if (likely(!(named | worker->named_keys)))
		return;
	if (named)
		rights = READ_ONCE(ring->control->keys[named / MEMSC_ENTRY_KEYS(1) - 1]);
	memsc_arch_set_key_rights(rights);
	worker->named_keys = named;
}

/* Whether the call that the worker is running must bounce for naming no rights. */
static __always_inline bool memsc_keys_missing(struct memsc_worker *worker, struct memsc_ring *ring)
{
	if (likely(!memsc_arch_keys_in_use()) || worker->named_keys)
		return false;
	WRITE_ONCE(ring->control->needs_keys, 1);
	return true;
}

#endif
