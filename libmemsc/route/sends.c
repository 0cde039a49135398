// SPDX-License-Identifier: MIT
#include "sends.h"

#include "channels.h"
#include "fastpath_switch.h"
#include "gate.h"
#include "sendload.h"

/* The kernel's headers leave these to the C library. */
#define KERNEL_MSG_DONTWAIT 0x40
#define KERNEL_MSG_NOSIGNAL 0x4000
#define PLAIN_FLAGS (KERNEL_MSG_DONTWAIT | KERNEL_MSG_NOSIGNAL)

/* The start of a struct msghdr. */
struct message_header {
	void *name;
	int name_size;
	const struct memsc_piece *pieces;
	size_t count;
	void *control;
	size_t control_size;
};

#define MOST_PIECES 1024
/* No address below the first or from the second on is plainly a program's own. */
#define LOWEST_ADDRESS 4096
#define ADDRESS_LIMIT (1UL << 56)

#define load(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)

static bool is_address(const void *pointer)
{
	return (unsigned long)pointer - LOWEST_ADDRESS < ADDRESS_LIMIT - LOWEST_ADDRESS;
}

static inline bool measure(struct memsc_send *send, const struct memsc_piece *pieces, size_t count)
{
	size_t size = 0;

	if (count > MOST_PIECES || !is_address(pieces))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (pieces[i].size > MEMSC_CHANNEL_BYTES ||
		    (pieces[i].size && !is_address(pieces[i].data)))
			return false;
		size += pieces[i].size;
	}
	send->pieces = pieces;
	send->count = count;
	send->size = size;
	return size && size <= MEMSC_CHANNEL_BYTES;
}

/* False unless the call does nothing but append a few bytes. @piece is room for a lone buffer. */
static inline bool describe(struct memsc_send *send, struct memsc_piece *piece, const long args[6])
{
	const struct message_header *message = (const struct message_header *)args[1];

	switch (send->call) {
	case MEMSC_SEND_WRITEV:
		return measure(send, (const struct memsc_piece *)args[1], args[2]);
	case MEMSC_SEND_SENDMSG:
		return !((int)args[2] & ~PLAIN_FLAGS) && is_address(message) && !message->name &&
		       !message->control_size && measure(send, message->pieces, message->count);
	case MEMSC_SEND_SENDTO:
		if (((int)args[3] & ~PLAIN_FLAGS) || args[4])
			return false;
		/* fall through */
	default:
		*piece = (struct memsc_piece){ (const char *)args[1], args[2] };
		return measure(send, piece, 1);
	}
}

/* For a process that is not deferring, or has no outbox yet. True if it now is, and has one. */
static __attribute__((noinline)) bool start(struct memsc_thread *thread, int fd)
{
	enum memsc_send_load level = memsc_send_load(thread, fd);

	if (level == MEMSC_LOAD_LIGHT || level == MEMSC_LOAD_BARRED)
		__atomic_store_n(&memsc_channels.refusal,
				 level == MEMSC_LOAD_LIGHT ? MEMSC_TRAP_LIGHT_LOAD :
							     memsc_halt_reason(),
				 __ATOMIC_RELAXED);
	return level == MEMSC_LOAD_HEAVY && !memsc_channel_request(thread, fd, 0);
}

unsigned int memsc_sends_offer(struct memsc_thread *thread, unsigned int call, const long args[6],
			       long *result)
{
	struct memsc_outbox *box = memsc_channels_outbox();
	struct memsc_send send = { .fd = (int)args[0], .call = call };
	struct memsc_piece piece;
	enum memsc_put outcome;

	if (!memsc_may_defer(thread) || thread->suspended)
		return 0;
	if (memsc_unlikely(!box || !load(memsc_deferring))) {
		if ((thread->backoff > 0 && !memsc_always_defers()) || !start(thread, send.fd))
			return load(memsc_channels.refusal);
		/* The host has not yet seen memsc_deferring, so it has skipped its checks for this send. */
		if (!memsc_always_defers())
			return MEMSC_TRAP_DIRECT;
		box = memsc_channels_outbox();
	}
	if (memsc_unlikely(!memsc_channel_usable(thread, box, send.fd))) {
		unsigned int reason = memsc_channel_acquire(thread, box, send.fd);

		if (reason)
			return reason == MEMSC_BOUNCE_FILE ? 0 : reason;
	}

	/* The pointers are followed only now, so that on other files a bad one gives EFAULT. */
	if (!describe(&send, &piece, args))
		return MEMSC_TRAP_DIRECT;
	outcome = memsc_outbox_put(box, thread->holder, &send);
	if (outcome != MEMSC_PUT_DONE &&
	    !(outcome == MEMSC_PUT_FULL && memsc_channel_grow(thread, box, &send)))
		return MEMSC_TRAP_DIRECT;
	*result = send.size;
	return MEMSC_DEFERRED;
}
