// SPDX-License-Identifier: MIT
#include "channels.h"

#include <errno.h>

#include "config.h"
#include "fastpath_switch.h"
#include "gate.h"
#include "rings.h"

/*
 * A request costs about as much as deferring one send saves. So a descriptor first makes some
 * sends directly. These misses are counted in a word of its channel that is left to user space.
 */
#define MISSES user[0]
#define MISSES_AFTER_CLOSE 4 /* the connection may be as brief as the last */
#define MISSES_TO_TAKE_OVER 64
#define MISSES_AFTER_REFUSAL 256
#define MISSES_AFTER_REFUSAL_IF_ASKED 8

#define load(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define store(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

struct memsc_channels memsc_channels;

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
static bool replace_outbox(struct memsc_outbox *old, struct memsc_outbox *box)
{
	return __atomic_compare_exchange_n(&memsc_channels.outbox, &old, box, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void unmap(void *mapping, size_t size)
{
	if (mapping && memsc_gate_enter()) {
		memsc_trap(__NR_munmap, mapping, size);
		memsc_gate_leave();
	}
}

/* Returns 0, or why there is no channel. The first request also makes the module map the outbox. */
static unsigned int send_request(struct memsc_thread *thread, struct memsc_grant *grant)
{
	bool first = !grant->outbox;
	struct memsc_outbox *box;
	int answer;

	/* A filter for all threads waits for those inside, and then revokes their numbers. */
	if (!memsc_gate_enter())
		return MEMSC_BOUNCE_SECCOMP;
	if (thread->holder <= load(memsc_channels.last_revoked))
		thread->holder =
			__atomic_add_fetch(&memsc_channels.last_holder, 1, __ATOMIC_RELAXED);
	grant->holder = thread->holder;
	answer = memsc_device_grant(grant);
	memsc_gate_leave();

	box = (struct memsc_outbox *)(unsigned long)grant->outbox;
	/* CRIU has restored the outbox as zeros. It stays mapped, since threads may be reading it. */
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

static void note_descriptor(unsigned int fd)
{
	unsigned int fds = load(memsc_channels.fds);

	while (fd >= fds && !__atomic_compare_exchange_n(&memsc_channels.fds, &fds, fd + 1, true,
							 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

unsigned int memsc_channel_request(struct memsc_thread *thread, int fd, unsigned int size)
{
	struct memsc_grant grant = {
		.outbox = (unsigned long)memsc_channels_outbox(),
		.fd = fd,
		.flags = memsc_always_defers() ? MEMSC_GRANT_ALWAYS : 0,
		.size = size,
	};
	unsigned int reason = memsc_keep_device() ?: send_request(thread, &grant);

	if (!reason) {
		note_descriptor(fd);
		memsc_set_deferring(true);
	}
	if (reason != MEMSC_BOUNCE_FILE && reason != MEMSC_TRAP_DIRECT)
		store(memsc_channels.refusal, reason);
	return reason;
}

static int misses_needed(const struct memsc_channel *channel)
{
	if (memsc_always_defers() || !load(channel->capacity))
		return 1;
	return load(channel->holder) > load(memsc_channels.last_revoked) ? MISSES_TO_TAKE_OVER :
									   MISSES_AFTER_CLOSE;
}

/* Counts a send that the channel could not take, and asks at the @needed-th. Returns 0, or why not. */
static unsigned int miss(struct memsc_thread *thread, struct memsc_channel *channel, int fd,
			 unsigned int size, int needed)
{
	int misses = (int)load(channel->MISSES) + 1;
	unsigned int reason = load(memsc_channels.refusal) ?: MEMSC_TRAP_DIRECT;

	if (misses >= needed) {
		reason = memsc_channel_request(thread, fd, size);
		misses = memsc_always_defers() ? -MISSES_AFTER_REFUSAL_IF_ASKED :
						 -MISSES_AFTER_REFUSAL;
	}
	store(channel->MISSES, reason ? misses : 0);
	return reason;
}

unsigned int memsc_channel_acquire(struct memsc_thread *thread, struct memsc_outbox *box, int fd)
{
	struct memsc_channel *channel = memsc_channel_of(box, fd);

	if (load(box->running) || memsc_always_defers())
		return miss(thread, channel, fd, 0, misses_needed(channel));
	memsc_channels_review();
	return MEMSC_BOUNCE_NO_GAIN;
}

bool memsc_channel_grow(struct memsc_thread *thread, struct memsc_outbox *box,
			const struct memsc_send *send)
{
	struct memsc_channel *channel = memsc_channel_of(box, send->fd);
	unsigned int size = 2 * load(channel->capacity);

	return size <= MEMSC_CHANNEL_BYTES &&
	       !miss(thread, channel, send->fd, size > send->size ? size : send->size, 1) &&
	       memsc_outbox_put(box, thread->holder, send) == MEMSC_PUT_DONE;
}

/*
 * The module learns of a close only once the descriptor's number is free again,
 * and by then another thread may have opened it.
 */
void memsc_channel_release(int fd)
{
	struct memsc_outbox *box = memsc_channels_outbox();
	struct memsc_channel *channel;

	if (!box)
		return;
	channel = memsc_channel_of(box, fd);
	store(channel->MISSES, 0);
	if (load(channel->fd) == fd)
		store(channel->holder, 0);
}

void memsc_channels_release(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < load(memsc_channels.fds); fd++)
		memsc_channel_release((int)fd);
}

void memsc_channels_revoke(void)
{
	__atomic_store_n(&memsc_channels.last_revoked, load(memsc_channels.last_holder),
			 __ATOMIC_SEQ_CST);
}

void memsc_channels_review(void)
{
	struct memsc_outbox *box = memsc_channels_outbox();

	if (!load(memsc_deferring) || memsc_always_defers() || !box || load(box->running))
		return;
	store(memsc_channels.refusal, MEMSC_BOUNCE_NO_GAIN);
	memsc_set_deferring(false);
	/* Another thread may have started it again meanwhile. */
	if (load(box->running))
		memsc_set_deferring(true);
}
