/* SPDX-License-Identifier: MIT */
/*
 * The client of a ring with many calls in flight: its free slots, the tails of its streams, and
 * its completion map. libmemsc and the scheduler share it, and each keeps its own record of the
 * call in a slot. One thread at a time may use a queue, except where a function says otherwise.
 *
 *	if (!memsc_queue_reserve(queue)) {
 *		slot = memsc_queue_prepare(queue, MEMSC_UNORDERED, nr, args, 0);
 *		... more calls ...
 *		if (memsc_queue_submit(queue))
 *			memsc_client_enter(&queue->client, 0, 0, 0);
 *	}
 *	memsc_queue_take_done(queue, complete, context);  // which calls memsc_queue_free()
 */
#ifndef MEMSC_QUEUE_H
#define MEMSC_QUEUE_H

#include "client.h"

struct memsc_queue {
	struct memsc_client client;
	__u16 *free_slots,
		*free_top; /* a stack, so that a slot is reused while it is in the cache */
	unsigned int tail[MEMSC_STREAMS]; /* the slot of each stream's next call */
	__u64 posted; /* unordered calls and chains, as struct memsc_control's @taken counts them */
};

/*
 * For a queue whose @client is a new ring with the unordered stream. It touches only as much of
 * @stack as the ring has slots.
 */
memsc_hidden void memsc_queue_init(struct memsc_queue *queue, __u16 stack[MEMSC_MAX_SLOTS]);

/* Gives the ring at least @slots in all. Nothing moves. Returns 0 or -errno. */
memsc_hidden int memsc_queue_grow(struct memsc_queue *queue, unsigned int slots);

/* Undoes that, for a caller that cannot use the new slots and has not taken any. */
static inline void memsc_queue_ungrow(struct memsc_queue *queue, unsigned int slots)
{
	queue->free_top -= queue->client.slots - slots;
	queue->client.slots = slots;
}

/*
 * Ends the call in @slot as soon as it can be ended; its entry comes back as any other does.
 * Returns an enum memsc_cancel_status, or -errno.
 */
static inline int memsc_queue_cancel(const struct memsc_queue *queue, unsigned int slot)
{
	return memsc_client_request(&queue->client, MEMSC_IOC_CANCEL, (int)slot);
}

memsc_inline unsigned int memsc_queue_free_count(const struct memsc_queue *queue)
{
	return queue->free_top - queue->free_slots;
}

memsc_inline bool memsc_queue_any_free(const struct memsc_queue *queue)
{
	return memsc_likely(queue->free_top != queue->free_slots);
}

/* Makes sure of a free slot, by doubling the ring if need be. Returns 0 or -errno. */
memsc_inline int memsc_queue_reserve(struct memsc_queue *queue)
{
	return memsc_queue_any_free(queue) ? 0 : memsc_queue_grow(queue, 2 * queue->client.slots);
}

/* There must be a free slot, as for each function that fills an entry. */
memsc_inline unsigned int memsc_queue_take(struct memsc_queue *queue)
{
	return *--queue->free_top;
}

/* For a slot whose entry has ended, and has been read. */
memsc_inline void memsc_queue_free(struct memsc_queue *queue, unsigned int slot)
{
	*queue->free_top++ = slot;
}

/* Fills the entry at the stream's tail but for its state and deadline. Returns its slot. */
memsc_inline unsigned int memsc_queue_fill(struct memsc_queue *queue, enum memsc_stream_id stream,
					   long nr, const long args[6], unsigned int flags)
{
	unsigned int slot = queue->tail[stream];
	struct memsc_entry *entry = &queue->client.entries[slot];

#pragma GCC unroll 6
	for (int i = 0; i < 6; i++)
		entry->args[i] = args[i];
	entry->nr = nr;
	entry->flags = flags;
	entry->next = queue->tail[stream] = memsc_queue_take(queue);
	entry->cancel = 0;
	return slot;
}

/*
 * Hands over a filled entry, or the first of a chain, without a barrier. A worker that is polling
 * starts it at once; memsc_queue_submit() makes sure that one does.
 */
memsc_inline void memsc_queue_post(struct memsc_queue *queue, enum memsc_stream_id stream,
				   unsigned int slot)
{
	/* Pairs with the module's memsc_entry_posted(), for the arguments. */
	__atomic_store_n(&queue->client.entries[slot].state, MEMSC_POSTED, __ATOMIC_RELEASE);
	queue->posted += stream == MEMSC_UNORDERED;
}

/* Fills and posts an entry. Returns its slot. */
memsc_inline unsigned int memsc_queue_prepare(struct memsc_queue *queue,
					      enum memsc_stream_id stream, long nr,
					      const long args[6], unsigned int flags)
{
	unsigned int slot = memsc_queue_fill(queue, stream, nr, args, flags);

	memsc_queue_post(queue, stream, slot);
	return slot;
}

/* The first half of memsc_queue_submit(): whether a worker is sure to see what has been posted. */
memsc_inline bool memsc_queue_seen(const struct memsc_queue *queue)
{
	/* Between the states and @needs. The module's memsc_ring_cool() has the mirror image. */
	memsc_full_barrier();
	return memsc_likely(memsc_client_hot(&queue->client));
}

/*
 * Follows any number of posts. If it returns true, nothing runs until a thread enters. It needs no
 * lock, and is not for a batch ring, where only entering runs calls.
 */
memsc_inline bool memsc_queue_submit(const struct memsc_queue *queue)
{
	return !memsc_queue_seen(queue) && memsc_client_announce(&queue->client);
}

/* Whether every unordered call has been taken off its stream. */
memsc_inline bool memsc_queue_all_taken(const struct memsc_queue *queue)
{
	return __atomic_load_n(&queue->client.control->taken, __ATOMIC_RELAXED) == queue->posted;
}

/* The end of the words of the completion map's summary that the ring's slots reach. */
memsc_inline __u64 *memsc_queue_summary_end(const struct memsc_queue *queue)
{
	unsigned int slots = __atomic_load_n(&queue->client.slots, __ATOMIC_RELAXED);

	return queue->client.control->done_summary + (slots - 1) / (64 * 64) + 1;
}

/* Whether the completion map may name a slot. It needs no lock. */
memsc_inline bool memsc_queue_any_done(const struct memsc_queue *queue)
{
	const __u64 *word = queue->client.control->done_summary;

	for (const __u64 *end = memsc_queue_summary_end(queue); word < end; word++)
		if (__atomic_load_n(word, __ATOMIC_RELAXED))
			return true;
	return false;
}

/*
 * Empties the completion map, and calls @complete for each slot that it named. Returns whether the
 * summary had any bit. An entry ends before its bit is set: if the caller frees slots anywhere but
 * in @complete, a bit may name a slot that is free or holds a later call.
 *
 * The server ends the entry, sets its bit, then sets the summary's bit. Taking them in the opposite
 * order misses none: at worst a summary bit is left for a word that is already empty.
 */
memsc_inline bool memsc_queue_take_done(struct memsc_queue *queue,
					void (*complete)(void *context, unsigned int slot),
					void *context)
{
	__u64 *first = queue->client.control->done_summary, *end = memsc_queue_summary_end(queue);
	bool any = false;

	for (__u64 *summary = first; summary < end; summary++) {
		if (!__atomic_load_n(summary, __ATOMIC_SEQ_CST))
			continue;
		any = true;
		for (__u64 words = __atomic_exchange_n(summary, 0, __ATOMIC_SEQ_CST); words;
		     words &= words - 1) {
			unsigned int word = (summary - first) * 64 + __builtin_ctzll(words);
			__u64 *done = &queue->client.done[word];

			for (__u64 bits = __atomic_exchange_n(done, 0, __ATOMIC_SEQ_CST); bits;
			     bits &= bits - 1)
				complete(context, word * 64 + __builtin_ctzll(bits));
		}
	}
	return any;
}

#endif
