// SPDX-License-Identifier: MIT
/* Posting calls and chains. */
#include <stdarg.h>

#include "calls.h"
#include "clock.h"
#include "fallback/attempt.h"
#include "prog/prog.h"
#include "ring.h"

#define STEP_FLAGS (MEMSC_ENTRY_REFS | MEMSC_ENTRY_CLEANUP)

_Static_assert((MEMSC_STEP_REF(5) | MEMSC_STEP_CLEANUP) ==
		       (MEMSC_ENTRY_REF(5) + MEMSC_ENTRY_CLEANUP),
	       "steps carry the ABI's flags");
_Static_assert(MEMSC_MAX_STEPS == MEMSC_MAX_CHAIN, "the kernel runs whole chains");

/*
 * Like syscall(2), these take six arguments however many were passed, so the last ones may come
 * from anywhere in the caller's frame.
 */
#define variadic __attribute__((no_sanitize("address", "thread")))
#define TAKE_ARGUMENTS(args, last)              \
	do {                                    \
		va_list list;                   \
		va_start(list, last);           \
		(args)[0] = va_arg(list, long); \
		(args)[1] = va_arg(list, long); \
		(args)[2] = va_arg(list, long); \
		(args)[3] = va_arg(list, long); \
		(args)[4] = va_arg(list, long); \
		(args)[5] = va_arg(list, long); \
		va_end(list);                   \
	} while (0)

memsc_inline bool allowed(int sysno, long command)
{
	unsigned int traits = memsc_traits(sysno) & (MEMSC_T_ALLOWED | MEMSC_T_COMMAND);

	if (memsc_likely(traits == MEMSC_T_ALLOWED))
		return true;
	return (traits & MEMSC_T_ALLOWED) && memsc_command_allowed(sysno, command);
}

/* Fills the entry at the stream's tail, and gives the stream a free slot as its new tail. */
memsc_inline struct memsc_entry *append(struct memsc_ring *ring, enum memsc_stream_id stream,
					int sysno, const long args[6], unsigned int flags)
{
	unsigned int keys = memsc_client_keys(&ring->client, !ring->pending);
	int slot = ring->tail[stream], next = ring->free;
	struct memsc_entry *entry = &ring->client.entries[slot];

	ring->free = ring->calls[next].next;
	ring->calls[slot].next = next;
	ring->tail[stream] = next;

	entry->cancel = 0;
	entry->flags = flags | keys;
	entry->nr = sysno;
	entry->next = next;
	entry->args[0] = args[0];
	entry->args[1] = args[1];
	entry->args[2] = args[2];
	entry->args[3] = args[3];
	entry->args[4] = args[4];
	entry->args[5] = args[5];
	return entry;
}

/* Gives the call in @slot its handle, and its place in the ring. */
memsc_inline memsc_idx admit(struct memsc_ring *ring, int slot, unsigned int steps)
{
	struct memsc_call *call = &ring->calls[slot];

	call->handle = ring->serial | slot;
	call->user = 0;
	call->steps = steps;
	ring->serial = (memsc_idx)((__u64)ring->serial + (1 << MEMSC_SLOT_BITS));
	ring->room -= steps;
	ring->pending++;
	return call->handle;
}

/* Posts the filled entry in @slot. The records are written while the server is already at work. */
memsc_inline memsc_idx launch(struct memsc_ring *ring, enum memsc_stream_id stream, int slot,
			      unsigned int steps, __u64 deadline, unsigned int flags)
{
	struct memsc_entry *entry = &ring->client.entries[slot];
	struct memsc_call *call = &ring->calls[slot];
	memsc_idx handle;

	if (deadline != MEMSC_NEVER) {
		entry->flags |= MEMSC_ENTRY_DEADLINE;
		entry->deadline = deadline;
	}
	memsc_entry_post(entry);

	handle = admit(ring, slot, steps);
	call->flags = MEMSC_CALL_LENT | flags;
	if (stream == MEMSC_UNORDERED) {
		call->flags |= MEMSC_CALL_UNORDERED;
		call->deadline = deadline;
		ring->lent_unordered++;
		ring->posted_unordered++;
	}
	ring->newest[stream] = slot;

	if (memsc_client_needs_doorbell(&ring->client)) {
		int error = memsc_backend_doorbell(ring);

		memsc_sparse_note_doorbell(ring);
		if (error)
			memsc_strand_post(ring, slot, error);
	}
	return handle;
}

/* On the trap backend, a call that cannot wait for another party or call needs no stream. */
memsc_inline bool needs_no_stream(const struct memsc_ring *ring, enum memsc_stream_id stream,
				  int sysno)
{
	return memsc_never_waits(sysno, stream == MEMSC_ORDERED) &&
	       (stream == MEMSC_UNORDERED || !memsc_ordered_lent(ring));
}

/* Gives a handle to a call that the owner has made. */
memsc_inline memsc_idx admit_trapped(struct memsc_ring *ring, int sysno, long result)
{
	int slot = ring->free;
	memsc_idx handle = admit(ring, slot, 1);

	ring->free = ring->calls[slot].next;
	ring->counters.trapped++;
	/* For memsc_close_orphans(). */
	ring->client.entries[slot].nr = sysno;
	memsc_make_ready(ring, slot, result);
	if (memsc_unlikely(ring->watched))
		memsc_notify_ready(ring);
	return handle;
}

static __attribute__((noinline)) memsc_idx post_sparse(struct memsc_ring *ring,
						       enum memsc_stream_id stream, int sysno,
						       long args[6], __u64 deadline)
{
	long result;
	int slot;

	if (memsc_sparse_try(ring, stream, sysno, args, &result))
		return admit_trapped(ring, sysno, result);
	slot = ring->tail[stream];
	append(ring, stream, sysno, args, 0);
	ring->calls[slot].result = result;
	return launch(ring, stream, slot, 1, deadline, result ? MEMSC_CALL_BEGUN : 0);
}

memsc_inline memsc_idx post(struct memsc_ring *ring, enum memsc_stream_id stream, int sysno,
			    const long args[6], __u64 deadline)
{
	int slot;

	if (!allowed(sysno, args[1]))
		return -EOPNOTSUPP;
	if (memsc_unlikely(!ring->room || ring->free == MEMSC_NO_SLOT ||
			   memsc_out_of_serials(ring))) {
		int error = memsc_slots_prepare(ring, 1);

		if (error)
			return error;
	}
	if (memsc_unlikely(ring->may_trap)) {
		if (ring->backend == MEMSC_BACKEND_KMOD)
			return post_sparse(
				ring, stream, sysno,
				(long[6]){ args[0], args[1], args[2], args[3], args[4], args[5] },
				deadline);
		if (needs_no_stream(ring, stream, sysno))
			return admit_trapped(ring, sysno,
					     memsc_trap6(sysno, args[0], args[1], args[2], args[3],
							 args[4], args[5]));
	}
	slot = ring->tail[stream];
	append(ring, stream, sysno, args, 0);
	return launch(ring, stream, slot, 1, deadline, 0);
}

variadic memsc_idx memsc_add(int sysno, ...)
{
	struct memsc_ring *ring;
	long args[6];

	TAKE_ARGUMENTS(args, sysno);
	return memsc_need_own(&ring) ?: post(ring, MEMSC_ORDERED, sysno, args, MEMSC_NEVER);
}

variadic memsc_idx memsc_ring_add(struct memsc_ring *ring, int sysno, ...)
{
	long args[6];

	TAKE_ARGUMENTS(args, sysno);
	return memsc_check(ring) ?: post(ring, MEMSC_ORDERED, sysno, args, MEMSC_NEVER);
}

variadic memsc_idx memsc_add_async(int sysno, ...)
{
	struct memsc_ring *ring;
	long args[6];

	TAKE_ARGUMENTS(args, sysno);
	return memsc_need_own(&ring) ?: post(ring, MEMSC_UNORDERED, sysno, args, MEMSC_NEVER);
}

variadic memsc_idx memsc_ring_add_async(struct memsc_ring *ring, int sysno, ...)
{
	long args[6];

	TAKE_ARGUMENTS(args, sysno);
	return memsc_check(ring) ?: post(ring, MEMSC_UNORDERED, sysno, args, MEMSC_NEVER);
}

static memsc_idx post_timed(struct memsc_ring *ring, int sysno, const long args[6],
			    int64_t timeout_ns)
{
	return post(ring, MEMSC_UNORDERED, sysno, args, memsc_deadline(timeout_ns));
}

variadic memsc_idx memsc_add_timed(int64_t timeout_ns, int sysno, ...)
{
	struct memsc_ring *ring;
	long args[6];

	TAKE_ARGUMENTS(args, sysno);
	return memsc_need_own(&ring) ?: post_timed(ring, sysno, args, timeout_ns);
}

variadic memsc_idx memsc_ring_add_timed(struct memsc_ring *ring, int64_t timeout_ns, int sysno, ...)
{
	long args[6];

	TAKE_ARGUMENTS(args, sysno);
	return memsc_check(ring) ?: post_timed(ring, sysno, args, timeout_ns);
}

memsc_inline int check_step(const struct memsc_step *step, unsigned int index)
{
	if (step->flags & ~STEP_FLAGS)
		return -EINVAL;
	for (unsigned int refs = step->flags & MEMSC_ENTRY_REFS; refs; refs &= refs - 1)
		if ((unsigned long)step->args[__builtin_ctz(refs)] >= index)
			return -EINVAL;
	/* A command that is only known later cannot be checked against the table. */
	if ((memsc_traits(step->sysno) & MEMSC_T_COMMAND) && (step->flags & MEMSC_STEP_REF(1)))
		return -EOPNOTSUPP;
	return allowed(step->sysno, step->args[1]) ? 0 : -EOPNOTSUPP;
}

static memsc_idx post_chain(struct memsc_ring *ring, const struct memsc_step *steps,
			    unsigned int count, int64_t timeout_ns)
{
	int error = steps && count && count <= MEMSC_MAX_STEPS ? 0 : -EINVAL;
	int first;

	for (unsigned int i = 0; !error && i < count; i++)
		error = check_step(&steps[i], i);
	if (!error)
		error = memsc_slots_prepare(ring, count);
	if (error)
		return error;

	first = ring->tail[MEMSC_UNORDERED];
	for (unsigned int i = 0; i < count; i++) {
		unsigned int link = i + 1 < count ? MEMSC_ENTRY_LINK : 0;
		struct memsc_entry *entry;

		ring->calls[ring->tail[MEMSC_UNORDERED]].out = steps[i].result;
		entry = append(ring, MEMSC_UNORDERED, steps[i].sysno, steps[i].args,
			       steps[i].flags | link);
		/* Only the first entry leads here, and its post releases these stores. */
		if (i)
			__atomic_store_n(&entry->state, MEMSC_POSTED, __ATOMIC_RELAXED);
	}
	return launch(ring, MEMSC_UNORDERED, first, count,
		      timeout_ns < 0 ? MEMSC_NEVER : memsc_deadline(timeout_ns), 0);
}

memsc_idx memsc_add_chain(const struct memsc_step *steps, unsigned int count, int64_t timeout_ns)
{
	struct memsc_ring *ring;

	return memsc_need_own(&ring) ?: post_chain(ring, steps, count, timeout_ns);
}

memsc_idx memsc_ring_add_chain(struct memsc_ring *ring, const struct memsc_step *steps,
			       unsigned int count, int64_t timeout_ns)
{
	return memsc_check(ring) ?: post_chain(ring, steps, count, timeout_ns);
}

/* A program that is not in the kernel has no descriptor, and so bounces to the fallback. */
static memsc_idx post_run(struct memsc_ring *ring, struct memsc_prog *prog, const long *args,
			  unsigned int count, int64_t timeout_ns)
{
	int error = memsc_slots_prepare(ring, 1) ?: memsc_prog_begin(prog, args, count);
	int slot = ring->tail[MEMSC_UNORDERED];

	if (error)
		return error;
	append(ring, MEMSC_UNORDERED, MEMSC_NR_RUN, (long[6]){ prog->fd, (long)prog }, 0);
	return launch(ring, MEMSC_UNORDERED, slot, 1, memsc_deadline(timeout_ns), 0);
}

memsc_idx memsc_add_prog(struct memsc_prog *prog, const long *args, unsigned int count,
			 int64_t timeout_ns)
{
	struct memsc_ring *ring;

	return memsc_need_own(&ring) ?: post_run(ring, prog, args, count, timeout_ns);
}

memsc_idx memsc_ring_add_prog(struct memsc_ring *ring, struct memsc_prog *prog, const long *args,
			      unsigned int count, int64_t timeout_ns)
{
	return memsc_check(ring) ?: post_run(ring, prog, args, count, timeout_ns);
}

memsc_inline memsc_idx set_user(struct memsc_ring *ring, memsc_idx idx, uint64_t user)
{
	int slot = memsc_slot_of(ring, idx);

	if (slot == MEMSC_NO_SLOT)
		return memsc_handle_error(idx);
	ring->calls[slot].user = user;
	return idx;
}

memsc_idx memsc_set_user(memsc_idx idx, uint64_t user)
{
	return set_user(memsc_own(), idx, user);
}

memsc_idx memsc_ring_set_user(struct memsc_ring *ring, memsc_idx idx, uint64_t user)
{
	return memsc_check(ring) ?: set_user(ring, idx, user);
}
