/* SPDX-License-Identifier: MIT */
/*
 * Sparse calls. Waking a worker for a lone call costs several times what a short call does, so after
 * a run of lone calls the owner makes them itself, where the kernel can promise that it will not wait.
 */
#ifndef MEMSC_API_SPARSE_H
#define MEMSC_API_SPARSE_H

#include "ring.h"

/* For a call or a batch that has had to wake a worker. */
memsc_hidden void memsc_sparse_note_doorbell(struct memsc_ring *ring);

/*
 * Makes the call in the owner, if it is a lone one and need not wait. True if it has ended, with
 * @result. Otherwise it has moved @result bytes, perhaps none, and @args are those of the rest.
 */
memsc_hidden bool memsc_sparse_try(struct memsc_ring *ring, enum memsc_stream_id stream, int sysno,
				   long args[6], long *result);

/* The same for any call, lone or not. It leaves @result alone if it has done nothing. */
memsc_hidden bool memsc_make_in_owner(int sysno, long args[6], long *result);

#endif
