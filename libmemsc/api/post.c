// SPDX-License-Identifier: MIT
/* The public functions that post calls. */
#include "calls.h"
#include "clock.h"
#include "complete.h"
#include "divert.h"
#include "idle.h"
#include "launch.h"
#include "lifetime.h"
#include "notify.h"
#include "fallback/attempt.h"
#include "fallback/fallback.h"
#include "prog/prog.h"
#include "serial.h"
#include "slots.h"
#include "sparse.h"
#include "submit.h"
#include "wake.h"

#define STEP_FLAGS (MEMSC_ENTRY_REFS | MEMSC_ENTRY_CLEANUP)

_Static_assert((MEMSC_STEP_REF(5) | MEMSC_STEP_CLEANUP) ==
		       (MEMSC_ENTRY_REF(5) + MEMSC_ENTRY_CLEANUP),
	       "steps carry the ABI's flags");
_Static_assert(MEMSC_MAX_STEPS == MEMSC_MAX_CHAIN, "the kernel runs whole chains");

memsc_inline bool always_allowed(int sysno)
{
	return (memsc_traits(sysno) & (MEMSC_T_ALLOWED | MEMSC_T_COMMAND)) == MEMSC_T_ALLOWED;
}

memsc_inline bool allowed(int sysno, const long args[6])
{
	return memsc_likely(always_allowed(sysno)) ||
	       ((memsc_traits(sysno) & MEMSC_T_ALLOWED) && memsc_command_allowed(sysno, args));
}

/* Gives a handle to a call that the owner has made. */
memsc_inline memsc_idx admit_trapped(struct memsc_ring *ring, int sysno, long command, long result)
{
	int slot = (int)memsc_queue_take(&ring->queue);
	memsc_idx handle = memsc_admit(ring, slot, 1, 0);

	ring->counters.trapped++;
	/* For memsc_close_orphans(). */
	memsc_entry_at(ring, slot)->nr = sysno;
	memsc_entry_at(ring, slot)->args[1] = command;
	memsc_make_ready(ring, slot, result);
	if (memsc_unlikely(ring->watched))
		memsc_notify_ready(ring);
	return handle;
}

/* In a service domain, prepared ordered calls are kept for a submit, to go there together. */
memsc_inline bool is_kept(enum memsc_stream_id stream, enum memsc_when when)
{
	return when == MEMSC_LATER && stream == MEMSC_ORDERED && memsc_unlikely(memsc_in_domain());
}

/* Whether the trap backend may make a call without a stream, as it has none to follow or submit. */
memsc_inline bool may_go_first(const struct memsc_ring *ring, enum memsc_stream_id stream)
{
	return ring->backend == MEMSC_BACKEND_TRAP &&
	       (stream == MEMSC_UNORDERED ? !ring->unsubmitted_ordered : !memsc_any_ordered(ring));
}

/* On the trap backend, a call that cannot wait for another party or call needs no stream. */
memsc_inline bool needs_no_stream(const struct memsc_ring *ring, int sysno,
				  enum memsc_stream_id stream)
{
	return may_go_first(ring, stream) && memsc_never_waits(sysno, stream == MEMSC_ORDERED);
}

/* Likewise a transfer, if it turns out not to wait. */
static bool transfers_at_once(struct memsc_ring *ring, int sysno, const long args[6],
			      enum memsc_stream_id stream, long *result)
{
	return may_go_first(ring, stream) && (memsc_traits(sysno) & (MEMSC_T_IN | MEMSC_T_OUT)) &&
	       memsc_fallback_try(ring->fallback, ring->queue.tail[stream], sysno, args, result);
}

memsc_inline bool is_sparse(const struct memsc_ring *ring)
{
	return ring->backend == MEMSC_BACKEND_KMOD && ring->may_trap && !ring->unsubmitted;
}

static __attribute__((noinline)) memsc_idx post_slowly(struct memsc_ring *ring, int sysno,
						       long args[6], enum memsc_stream_id stream,
						       enum memsc_when when, int64_t timeout_ns)
{
	bool kept = is_kept(stream, when);
	long result = 0;
	int slot;

	if (!allowed(sysno, args))
		return -EOPNOTSUPP;
	if (memsc_unlikely(!memsc_has_room(ring))) {
		int error = memsc_make_room(ring, 1);

		if (error)
			return error;
	}
	if (!kept && needs_no_stream(ring, sysno, stream))
		return admit_trapped(ring, sysno, args[1], memsc_make_call(sysno, args));
	if (!kept && transfers_at_once(ring, sysno, args, stream, &result))
		return admit_trapped(ring, sysno, args[1], result);
	if (is_sparse(ring) && memsc_sparse_try(ring, stream, sysno, args, &result))
		return admit_trapped(ring, sysno, args[1], result);
	slot = (int)memsc_queue_fill(&ring->queue, stream, sysno, args, memsc_keys(ring));
	ring->calls[slot].result = result;
	return memsc_launch(ring, stream, slot, 1, result ? MEMSC_CALL_BEGUN : 0,
			    memsc_deadline(timeout_ns), kept ? when : memsc_when_on(ring, when));
}

static __attribute__((noinline)) memsc_idx post_first(int sysno, long args[6],
						      enum memsc_stream_id stream,
						      enum memsc_when when)
{
	return memsc_register() ?:
		       post_slowly(memsc_own_ring, sysno, args, stream, when, MEMSC_FOREVER);
}

/* @ring is NULL for the thread's own, if that has yet to be made. */
memsc_inline memsc_idx post(struct memsc_ring *ring, int sysno, const long args[6],
			    enum memsc_stream_id stream, enum memsc_when when)
{
	long copy[6];

	if (memsc_likely(ring && always_allowed(sysno) && memsc_has_room(ring))) {
		if (memsc_likely(!ring->may_trap && !memsc_client_needs_keys(&ring->queue.client)))
			return memsc_launch(
				ring, stream,
				(int)memsc_queue_fill(&ring->queue, stream, sysno, args, 0), 1, 0,
				MEMSC_NEVER, when);
		if (needs_no_stream(ring, sysno, stream) && !is_kept(stream, when))
			return admit_trapped(ring, sysno, args[1], memsc_make_call(sysno, args));
	}
	/* Only this copy has to be in memory. */
#pragma GCC unroll 6
	for (int i = 0; i < 6; i++)
		copy[i] = args[i];
	return ring ? post_slowly(ring, sysno, copy, stream, when, MEMSC_FOREVER) :
		      post_first(sysno, copy, stream, when);
}

/*
 * Like syscall(2), the variadic functions take six arguments however many were passed. Both of the
 * supported ABIs pass variadic integers as they do named ones, so these are defined with names,
 * which keeps them in registers. The last ones may be any part of the caller's frame, and must not
 * be written: hence const, and no tail call from here may have arguments on the stack.
 */
#define SIX_LONGS const long a, const long b, const long c, const long d, const long e, const long f
#define SIX_ARGUMENTS ((long[6]){ a, b, c, d, e, f })
#define DEFINE_VARIADIC(name, ...)                                     \
	__attribute__((visibility("default")))                         \
	memsc_idx name##_named(__VA_ARGS__, SIX_LONGS) __asm__(#name); \
	memsc_idx name##_named(__VA_ARGS__, SIX_LONGS)

/* Defines a function for the thread's own ring, and its namesake for an explicit one. */
#define DEFINE_POST(own, explicit, stream, when)                                            \
	DEFINE_VARIADIC(own, int sysno)                                                     \
	{                                                                                   \
		return post(memsc_own(), sysno, SIX_ARGUMENTS, stream, when);               \
	}                                                                                   \
	DEFINE_VARIADIC(explicit, struct memsc_ring *ring, int sysno)                       \
	{                                                                                   \
		return memsc_check(ring) ?: post(ring, sysno, SIX_ARGUMENTS, stream, when); \
	}

DEFINE_POST(memsc_add, memsc_ring_add, MEMSC_ORDERED, MEMSC_NOW)
DEFINE_POST(memsc_add_async, memsc_ring_add_async, MEMSC_UNORDERED, MEMSC_NOW)
DEFINE_POST(memsc_prepare, memsc_ring_prepare, MEMSC_ORDERED, MEMSC_LATER)
DEFINE_POST(memsc_prepare_async, memsc_ring_prepare_async, MEMSC_UNORDERED, MEMSC_LATER)

static __attribute__((noinline)) memsc_idx post_serial(struct memsc_ring *ring, int sysno,
						       long args[6])
{
	int error = !allowed(sysno, args)		 ? -EOPNOTSUPP :
		    !(memsc_traits(sysno) & MEMSC_T_FD0) ? -EINVAL :
		    memsc_has_room(ring)		 ? 0 :
							   memsc_make_room(ring, 1);
	int before, slot;
	memsc_idx handle;
	long result = 0;

	if (!error && !ring->lines)
		error = memsc_serial_init(ring);
	if (error)
		return error;
	before = memsc_serial_last(ring, (int)args[0]);
	if (before == MEMSC_NO_SLOT &&
	    (transfers_at_once(ring, sysno, args, MEMSC_UNORDERED, &result) ||
	     (is_sparse(ring) ? memsc_sparse_try(ring, MEMSC_UNORDERED, sysno, args, &result) :
				memsc_idle_try(ring, sysno, args, &result))))
		return admit_trapped(ring, sysno, args[1], result);
	slot = (int)memsc_queue_fill(&ring->queue, MEMSC_UNORDERED, sysno, args,
				     memsc_keys(ring) |
					     (before == MEMSC_NO_SLOT ? 0 : MEMSC_ENTRY_AFTER));
	memsc_entry_at(ring, slot)->after = (__u16)before;
	ring->calls[slot].result = result;
	handle = memsc_launch(ring, MEMSC_UNORDERED, slot, 1, result ? MEMSC_CALL_BEGUN : 0,
			      MEMSC_NEVER, MEMSC_LATER);
	memsc_serial_add(ring, slot, before);
	return memsc_end_prepare(ring, handle);
}

DEFINE_VARIADIC(memsc_ring_prepare_serial, struct memsc_ring *ring, int sysno)
{
	return memsc_check(ring) ?: post_serial(ring, sysno, SIX_ARGUMENTS);
}

DEFINE_VARIADIC(memsc_add_timed, int64_t timeout_ns, int sysno)
{
	return memsc_need_own() ?:
		       post_slowly(memsc_own_ring, sysno, SIX_ARGUMENTS, MEMSC_UNORDERED, MEMSC_NOW,
				   timeout_ns);
}

DEFINE_VARIADIC(memsc_ring_add_timed, struct memsc_ring *ring, int64_t timeout_ns, int sysno)
{
	return memsc_check(ring) ?:
				   post_slowly(ring, sysno, SIX_ARGUMENTS, MEMSC_UNORDERED, MEMSC_NOW,
					       timeout_ns);
}

void memsc_submit(void)
{
	if (memsc_own())
		memsc_submit_prepared(memsc_own_ring);
}

int memsc_ring_submit(struct memsc_ring *ring)
{
	int error = memsc_check(ring);

	if (!error)
		memsc_submit_prepared(ring);
	return error;
}

memsc_inline int check_step(const struct memsc_step *step, unsigned int index)
{
	if (step->flags & ~STEP_FLAGS)
		return -EINVAL;
	for (unsigned int refs = step->flags & MEMSC_ENTRY_REFS; refs; refs &= refs - 1)
		if ((unsigned long)step->args[__builtin_ctz(refs)] >= index)
			return -EINVAL;
	/* A command that is only known later cannot be checked against the table. */
	if ((memsc_traits(step->sysno) & MEMSC_T_COMMAND) &&
	    (step->flags & MEMSC_STEP_REF(memsc_command_index(step->sysno))))
		return -EOPNOTSUPP;
	return allowed(step->sysno, step->args) ? 0 : -EOPNOTSUPP;
}

static memsc_idx post_chain(struct memsc_ring *ring, const struct memsc_step *steps,
			    unsigned int count, int64_t timeout_ns, enum memsc_when when)
{
	int error = steps && count && count <= MEMSC_MAX_STEPS ? 0 : -EINVAL;
	int first = (int)ring->queue.tail[MEMSC_UNORDERED];

	for (unsigned int i = 0; !error && i < count; i++)
		error = check_step(&steps[i], i);
	if (!error)
		error = memsc_make_room(ring, count);
	if (error)
		return error;

	for (unsigned int i = 0; i < count; i++) {
		unsigned int flags = steps[i].flags | (i + 1 < count ? MEMSC_ENTRY_LINK : 0);
		unsigned int slot = memsc_queue_fill(&ring->queue, MEMSC_UNORDERED, steps[i].sysno,
						     steps[i].args, flags | memsc_keys(ring));

		ring->calls[slot].out = steps[i].result;
		/* Only the first entry leads here, and its post releases these stores. */
		if (i)
			__atomic_store_n(&memsc_entry_at(ring, slot)->state, MEMSC_POSTED,
					 __ATOMIC_RELAXED);
	}
	return memsc_launch(ring, MEMSC_UNORDERED, first, count, MEMSC_CALL_COMPOUND,
			    memsc_deadline(timeout_ns), memsc_when_on(ring, when));
}

memsc_idx memsc_add_chain(const struct memsc_step *steps, unsigned int count, int64_t timeout_ns)
{
	return memsc_need_own() ?: post_chain(memsc_own_ring, steps, count, timeout_ns, MEMSC_NOW);
}

memsc_idx memsc_ring_add_chain(struct memsc_ring *ring, const struct memsc_step *steps,
			       unsigned int count, int64_t timeout_ns)
{
	return memsc_check(ring) ?: post_chain(ring, steps, count, timeout_ns, MEMSC_NOW);
}

memsc_idx memsc_prepare_chain(const struct memsc_step *steps, unsigned int count,
			      int64_t timeout_ns)
{
	return memsc_need_own() ?:
				  post_chain(memsc_own_ring, steps, count, timeout_ns, MEMSC_LATER);
}

memsc_idx memsc_ring_prepare_chain(struct memsc_ring *ring, const struct memsc_step *steps,
				   unsigned int count, int64_t timeout_ns)
{
	return memsc_check(ring) ?: post_chain(ring, steps, count, timeout_ns, MEMSC_LATER);
}

/* A program that is not in the kernel has no descriptor, and so bounces to the fallback. */
memsc_idx memsc_ring_add_prog(struct memsc_ring *ring, struct memsc_prog *prog, const long *args,
			      unsigned int count, int64_t timeout_ns)
{
	int error = memsc_check(ring)		     ?:
			    memsc_make_room(ring, 1) ?:
						       memsc_prog_begin(prog, args, count);
	unsigned int slot;

	if (error)
		return error;
	slot = memsc_queue_fill(&ring->queue, MEMSC_UNORDERED, MEMSC_NR_RUN,
				(long[6]){ prog->fd, (long)prog }, memsc_keys(ring));
	return memsc_launch(ring, MEMSC_UNORDERED, (int)slot, 1, MEMSC_CALL_COMPOUND,
			    memsc_deadline(timeout_ns), MEMSC_NOW);
}

memsc_idx memsc_add_prog(struct memsc_prog *prog, const long *args, unsigned int count,
			 int64_t timeout_ns)
{
	return memsc_need_own() ?:
				  memsc_ring_add_prog(memsc_own_ring, prog, args, count, timeout_ns);
}

memsc_idx memsc_ring_expect_wake(struct memsc_ring *ring)
{
	int error = memsc_check(ring) ?: ring->wake_slot != MEMSC_NO_SLOT ? -EBUSY : 0;
	memsc_idx handle;

	if (!error)
		error = memsc_notify_open(ring) ?: memsc_make_room(ring, 1);
	if (error)
		return error;
	handle = memsc_admit(ring, (int)memsc_queue_take(&ring->queue), 1, MEMSC_CALL_UNORDERED);
	memsc_wake_expect(ring, (int)(handle & MEMSC_SLOT_MASK));
	return handle;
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
