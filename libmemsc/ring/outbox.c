// SPDX-License-Identifier: MIT
#include "outbox.h"

#define load(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

typedef unsigned long __attribute__((may_alias, aligned(1))) word_t;
typedef unsigned int __attribute__((may_alias, aligned(1))) half_word_t;

/* The C library's memcpy() uses vector registers, which a rewritten glibc may have in use. */
static inline void copy(char *to, const char *from, size_t size)
{
	const size_t word = sizeof(word_t), half = sizeof(half_word_t);

	if (size >= word) {
		*(word_t *)(to + size - word) = *(const word_t *)(from + size - word);
		memsc_copy_words(to, from, size / word);
	} else if (size >= half) {
		*(half_word_t *)to = *(const half_word_t *)from;
		*(half_word_t *)(to + size - half) = *(const half_word_t *)(from + size - half);
	} else if (size) {
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
}

static inline void copy_pieces(char *buffer, unsigned int capacity, unsigned int head,
			       const struct memsc_send *send)
{
	size_t left = send->size;

	for (unsigned int i = 0; i < send->count; i++) {
		const char *data = send->pieces[i].data;
		size_t size = send->pieces[i].size < left ? send->pieces[i].size : left;
		size_t at = head & (capacity - 1), room = capacity - at;

		if (memsc_unlikely(size > room)) {
			copy(buffer, data + room, size - room);
			copy(buffer + at, data, room);
		} else {
			copy(buffer + at, data, size);
		}
		head += size;
		left -= size;
	}
}

/* For a channel whose WRITING the caller has set, so that it stays with its socket. */
static inline enum memsc_put admit(const struct memsc_outbox *outbox,
				   const struct memsc_channel *channel, unsigned int head,
				   const struct memsc_send *send)
{
	/* Pairs with the module's set_limit(). */
	unsigned int credit = __atomic_load_n(&channel->limit, __ATOMIC_ACQUIRE) - head;
	unsigned int queued = head - load(channel->tail);

	if (memsc_unlikely(send->size > credit))
		return send->size + queued > load(channel->capacity) ? MEMSC_PUT_FULL :
								       MEMSC_PUT_DIRECT;
	/* Joining bytes that are waiting anyway gives the senders next to no more work. */
	if (!(load(channel->calls) & send->call) || (load(outbox->behind) && !queued))
		return MEMSC_PUT_DIRECT;
	return MEMSC_PUT_DONE;
}

/* After the swap, which is a full barrier: a sender clears the bit before it reads the head. */
static inline void announce(struct memsc_outbox *outbox, unsigned int index)
{
	__u64 *word = &outbox->ready[index / 64], bit = 1ULL << (index % 64);

	if (!(__atomic_load_n(word, __ATOMIC_SEQ_CST) & bit))
		__atomic_fetch_or(word, bit, __ATOMIC_SEQ_CST);
}

enum memsc_put memsc_outbox_put(struct memsc_outbox *outbox, unsigned int holder,
				const struct memsc_send *send)
{
	const __u64 flags = MEMSC_CHANNEL_OPEN | MEMSC_CHANNEL_WRITING;
	unsigned int index = (unsigned int)send->fd % MEMSC_CHANNELS, head;
	struct memsc_channel *channel = &outbox->channels[index];
	__u64 state = load(channel->state), next;
	/* Once set it never changes, except to zero in a child that a signal handler forks. */
	char *buffer = (char *)(unsigned long)load(channel->buffer);
	enum memsc_put result = MEMSC_PUT_NOT_HELD;

	if ((state & flags) != MEMSC_CHANNEL_OPEN || !buffer ||
	    !__atomic_compare_exchange_n(&channel->state, &state, state | MEMSC_CHANNEL_WRITING,
					 false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return MEMSC_PUT_CLOSED;

	head = state >> MEMSC_CHANNEL_HEAD_SHIFT;
	if (memsc_channel_is_held(channel, holder, send->fd))
		result = admit(outbox, channel, head, send);
	if (result == MEMSC_PUT_DONE) {
		/* In a forked child the capacity is zero, but the buffer is still mapped. */
		copy_pieces(buffer, load(channel->capacity) ?: MEMSC_CHANNEL_BYTES, head, send);
		next = (__u64)(head + send->size) << MEMSC_CHANNEL_HEAD_SHIFT |
		       (__u32)(state + (1U << MEMSC_CHANNEL_SENDS_SHIFT));
		state |= MEMSC_CHANNEL_WRITING;
		if (__atomic_compare_exchange_n(&channel->state, &state, next, false,
						__ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
			announce(outbox, index);
			return result;
		}
		result = MEMSC_PUT_CLOSED;
	}
	__atomic_fetch_and(&channel->state, ~MEMSC_CHANNEL_WRITING, __ATOMIC_RELEASE);
	return result;
}
