// SPDX-License-Identifier: MIT
#include "sends.h"

#include <errno.h>

#include "config.h"
#include "sendload.h"
#include "gate.h"
#include "hooks.h"
#include "outbox.h"
#include "rings.h"

/* The kernel's headers leave these to the C library. */
#define KERNEL_MSG_DONTWAIT 0x40
#define KERNEL_MSG_NOSIGNAL 0x4000
#define PLAIN_FLAGS (KERNEL_MSG_DONTWAIT | KERNEL_MSG_NOSIGNAL)

struct message {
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

/*
 * A request costs about as much as deferring one send saves. So a descriptor
 * first makes this many sends, which its channel counts in a word of the router's.
 */
#define MISSES user[0]
#define MISSES_AFTER_CLOSE 4 /* the connection may be as brief as the last */
#define MISSES_TO_TAKE_OVER 64
#define MISSES_AFTER_REFUSAL 256
#define MISSES_AFTER_REFUSAL_IF_ASKED 8

#define load(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define store(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

bool memsc_deferring;

static void *outbox;

/* Holders are numbered as they appear. Those up to @last_revoked are void. */
static unsigned int last_holder, last_revoked;
/* Why the process's TCP sends trap, or 0 if it is not known to make any. */
static unsigned int refusal;

static bool is_asked_for(void)
{
	return memsc_config.sends == MEMSC_SENDS_DEFER;
}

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
	const struct message *message = (const struct message *)args[1];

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

static void set_deferring(bool deferring)
{
	if (load(memsc_deferring) == deferring)
		return;
	__atomic_store_n(&memsc_deferring, deferring, __ATOMIC_SEQ_CST);
	memsc_fastpath_update();
}

static unsigned int explain(int answer)
{
	if (answer >= 0)
		return answer < MEMSC_BOUNCE_LIMIT ? answer : MEMSC_BOUNCE_INVALID;
	return answer == -EBUSY ? MEMSC_TRAP_DIRECT : MEMSC_TRAP_NO_CHANNEL;
}

/*
 * Stores a new outbox's address, unless another thread has been first. A lock
 * in place of this would stay held in a child that is forked meanwhile.
 */
static bool replace_outbox(void *old, void *box)
{
	return __atomic_compare_exchange_n(&outbox, &old, box, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

static void unmap(void *mapping, size_t size)
{
	if (mapping && memsc_gate_enter()) {
		memsc_trap(__NR_munmap, mapping, size);
		memsc_gate_leave();
	}
}

/* The module maps the outbox when it is first asked. */
static unsigned int send_request(struct memsc_thread *thread, struct memsc_grant *grant)
{
	bool first = !grant->outbox;
	struct memsc_outbox *box;
	int answer;

	/* A filter for all threads waits for those inside, and then revokes their numbers. */
	if (!memsc_gate_enter())
		return MEMSC_BOUNCE_SECCOMP;
	if (thread->holder <= load(last_revoked))
		thread->holder = __atomic_add_fetch(&last_holder, 1, __ATOMIC_RELAXED);
	grant->holder = thread->holder;
	answer = memsc_device_grant(grant);
	memsc_gate_leave();

	box = (struct memsc_outbox *)(unsigned long)grant->outbox;
	/* A restored process has only zeros there. They stay, for threads that are reading them. */
	if (!first && answer == -EINVAL) {
		replace_outbox(box, 0);
		return MEMSC_TRAP_DIRECT;
	}
	if (!first || !box || replace_outbox(0, box))
		return explain(answer);
	unmap(memsc_segment_of(box, grant->fd), MEMSC_SEGMENT_BYTES);
	unmap(box, sizeof(*box));
	return MEMSC_TRAP_DIRECT;
}

/* Asks for the descriptor's channel, with room for @size bytes. Returns 0, or why not. */
static __attribute__((noinline)) unsigned int request(struct memsc_thread *thread, int fd,
						      unsigned int size)
{
	struct memsc_grant grant = {
		.outbox = (unsigned long)__atomic_load_n(&outbox, __ATOMIC_ACQUIRE),
		.fd = fd,
		.flags = is_asked_for() ? MEMSC_GRANT_ALWAYS : 0,
		.size = size,
	};
	unsigned int reason = memsc_keep_device() ?: send_request(thread, &grant);

	if (!reason)
		set_deferring(true);
	if (reason != MEMSC_BOUNCE_FILE && reason != MEMSC_TRAP_DIRECT)
		store(refusal, reason);
	return reason;
}

static int misses_needed(const struct memsc_channel *channel)
{
	if (is_asked_for() || !load(channel->capacity))
		return 1;
	return load(channel->holder) > load(last_revoked) ? MISSES_TO_TAKE_OVER :
							    MISSES_AFTER_CLOSE;
}

/* Counts a send that the channel could not take, and asks at the @needed-th. Returns as request(). */
static unsigned int miss(struct memsc_thread *thread, struct memsc_channel *channel, int fd,
			 unsigned int size, int needed)
{
	int misses = (int)load(channel->MISSES) + 1;
	unsigned int reason = load(refusal) ?: MEMSC_TRAP_DIRECT;

	if (misses >= needed) {
		reason = request(thread, fd, size);
		misses = is_asked_for() ? -MISSES_AFTER_REFUSAL_IF_ASKED : -MISSES_AFTER_REFUSAL;
	}
	store(channel->MISSES, reason ? misses : 0);
	return reason;
}

/* For a thread that lacks the channel, or an outbox that has stopped. Returns as request(). */
static __attribute__((noinline)) unsigned int acquire(struct memsc_thread *thread,
						      struct memsc_outbox *box, int fd)
{
	struct memsc_channel *channel = memsc_channel_of(box, fd);

	if (load(box->running) || is_asked_for())
		return miss(thread, channel, fd, 0, misses_needed(channel));
	memsc_sends_review();
	return MEMSC_BOUNCE_NO_GAIN;
}

/* For a send that its channel is too small for. True if it has gone into a larger one. */
static __attribute__((noinline)) bool grow(struct memsc_thread *thread, struct memsc_outbox *box,
					   const struct memsc_send *send)
{
	struct memsc_channel *channel = memsc_channel_of(box, send->fd);
	unsigned int size = 2 * load(channel->capacity);

	return size <= MEMSC_CHANNEL_BYTES &&
	       !miss(thread, channel, send->fd, size > send->size ? size : send->size, 1) &&
	       memsc_outbox_put(box, thread->holder, send) == MEMSC_PUT_DONE;
}

/* For a process that is not deferring, or has no outbox yet. True if it now is, and has one. */
static __attribute__((noinline)) bool start(struct memsc_thread *thread, int fd)
{
	enum memsc_send_load level = memsc_send_load(thread, fd);

	if (level == MEMSC_LOAD_LIGHT)
		store(refusal, MEMSC_TRAP_LIGHT_LOAD);
	else if (level == MEMSC_LOAD_BARRED)
		store(refusal, memsc_halt_reason());
	return level == MEMSC_LOAD_HEAVY && !request(thread, fd, 0);
}

static inline bool holds(const struct memsc_thread *thread, struct memsc_outbox *box, int fd)
{
	return thread->holder > load(last_revoked) && load(box->running) &&
	       memsc_channel_is_held(memsc_channel_of(box, fd), thread->holder, fd);
}

unsigned int memsc_sends_offer(struct memsc_thread *thread, long nr, const long args[6],
			       long *result)
{
	struct memsc_outbox *box = __atomic_load_n(&outbox, __ATOMIC_ACQUIRE);
	struct memsc_send send = { .fd = (int)args[0], .call = memsc_send_call(nr) };
	struct memsc_piece piece;
	enum memsc_put outcome;

	if (memsc_config.sends == MEMSC_SENDS_DIRECT || thread->suspended ||
	    (thread->mode != MEMSC_MODE_TRAP && !is_asked_for()))
		return 0;
	if (memsc_unlikely(!box || !load(memsc_deferring))) {
		if ((thread->backoff > 0 && !is_asked_for()) || !start(thread, send.fd))
			return load(refusal);
		/* A host prepares for a deferred send only if it has seen memsc_deferring. */
		if (!is_asked_for())
			return MEMSC_TRAP_DIRECT;
		box = __atomic_load_n(&outbox, __ATOMIC_ACQUIRE);
	}
	if (memsc_unlikely(!holds(thread, box, send.fd))) {
		unsigned int reason = acquire(thread, box, send.fd);

		if (reason)
			return reason == MEMSC_BOUNCE_FILE ? 0 : reason;
	}

	/* Only now, so that on any other file a bad pointer still gives EFAULT. */
	if (!describe(&send, &piece, args))
		return MEMSC_TRAP_DIRECT;
	outcome = memsc_outbox_put(box, thread->holder, &send);
	if (outcome != MEMSC_PUT_DONE && !(outcome == MEMSC_PUT_FULL && grow(thread, box, &send)))
		return MEMSC_TRAP_DIRECT;
	*result = send.size;
	return MEMSC_DEFERRED;
}

/*
 * The module learns of a close only once the descriptor's number is free again,
 * and by then another thread may have opened it.
 */
static void before_close(int fd)
{
	struct memsc_outbox *box = __atomic_load_n(&outbox, __ATOMIC_ACQUIRE);
	struct memsc_channel *channel;

	if (!box)
		return;
	channel = memsc_channel_of(box, fd);
	store(channel->MISSES, 0);
	if (load(channel->fd) == fd)
		store(channel->holder, 0);
}

void memsc_sends_before(const struct memsc_thread *thread, long nr, const long args[6])
{
	switch (nr) {
	case __NR_close:
		before_close((int)args[0]);
		break;
#ifdef __NR_dup2
	case __NR_dup2:
#endif
	case __NR_dup3:
		before_close((int)args[1]);
		break;
	case __NR_close_range:
	case __NR_unshare:
		memsc_sends_revoke();
		break;
	default:
		break;
	}
	/* The trigger pages go on working where /dev/memsc is out of reach. */
	if (memsc_confines(nr) && !thread->suspended && memsc_config.sends != MEMSC_SENDS_DIRECT)
		memsc_keep_device();
}

void memsc_sends_revoke(void)
{
	__atomic_store_n(&last_revoked, load(last_holder), __ATOMIC_SEQ_CST);
}

void memsc_sends_review(void)
{
	struct memsc_outbox *box = __atomic_load_n(&outbox, __ATOMIC_ACQUIRE);

	if (!load(memsc_deferring) || is_asked_for() || !box || load(box->running))
		return;
	store(refusal, MEMSC_BOUNCE_NO_GAIN);
	set_deferring(false);
	/* Another thread may have started it again meanwhile. */
	if (load(box->running))
		set_deferring(true);
}
