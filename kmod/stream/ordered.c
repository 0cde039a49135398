// SPDX-License-Identifier: GPL-2.0
#include "ordered.h"

#include "pool/dispatch.h"
#include "pool/interrupt.h"
#include "ring/stats.h"
#include "ring/work.h"

/* Groups from one ring before other work gets its turn. */
#define BUDGET 4
#define LOOK_AHEAD 8
/* An idle poller keeps its claim for this many looks at its other work, and polls the head between. */
#define CLAIM_ROUNDS 16
#define HEAD_POLLS 16

/* Comes before the result after which the stream may rest, so that the count is exact when it does. */
static __always_inline void count_served(struct memsc_kring *ring, unsigned long calls)
{
	ring->ordered.served += calls;
	WRITE_ONCE(ring->control->served[MEMSC_ORDERED], ring->ordered.served);
}

static bool canceled(struct memsc_kring *ring)
{
	return READ_ONCE(ring->ordered.head->cancel) || READ_ONCE(ring->dead) ||
	       memsc_worker_is_dying();
}

/*
 * Ends a call that has left work to do, or that a signal may have cut short. False if its entry stays
 * posted, to start afresh: the worker has to stop or freeze, and must not hold the stream meanwhile,
 * or the owner could not do the same.
 */
static noinline bool end_slowly(struct memsc_worker *worker, struct memsc_kring *ring,
				const struct memsc_copied_entry *copy, long result)
{
	const struct memsc_entry *call = &copy->call;
	enum memsc_state state;

	/* The signal is an exec's, which may have cut the call short. exec.c takes over. */
	if (task_sigpending(current) && memsc_owner_execs(ring)) {
		memsc_call_exit(ring);
		ring->cut_result = result;
		ring->cut = true;
		return false;
	}
	/* A timed sleep keeps its remaining time in the thread. No transparent call does that. */
	while (result == -ERESTART_RESTARTBLOCK && !canceled(ring)) {
		memsc_worker_do_pending_work(worker);
		if (!canceled(ring))
			result = memsc_call_continue(worker, call);
	}
	/* An exec has ended the sleep, so it must not run the calls behind that. */
	if (memsc_worker_is_dying())
		WRITE_ONCE(ring->finished, true);
	if (canceled(ring) && memsc_call_interrupted(call, &result) == MEMSC_CANCELED) {
		memsc_call_exit(ring);
		memsc_ordered_advance(ring, copy->next, MEMSC_CANCELED, result);
		return true;
	}
	if (memsc_call_restarts(result))
		return false;
	state = memsc_call_exit(ring);
	memsc_work_finish(ring, call, result, &ring->began);
	count_served(ring, 1);
	memsc_ordered_advance(ring, copy->next, state, result);
	return true;
}

static void bounce(struct memsc_kring *ring, enum memsc_bounce reason)
{
	memsc_stats_bounce(ring, READ_ONCE(ring->ordered.head->nr), reason);
	memsc_entry_finish(ring->ordered.head, MEMSC_BOUNCED, reason);
}

/* Ends the posted head without running it. Unless it is canceled, it bounces for @reason. */
static noinline void dismiss_head(struct memsc_kring *ring, enum memsc_bounce reason)
{
	struct memsc_entry *head = ring->ordered.head;
	struct memsc_entry *next = memsc_ring_entry(ring, READ_ONCE(head->next));

	if (!READ_ONCE(head->cancel))
		bounce(ring, reason);
	else if (!next)
		bounce(ring, MEMSC_BOUNCE_INVALID);
	else
		memsc_ordered_advance(ring, next, MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
}

static bool owner_is_in_execve(struct memsc_kring *ring)
{
	bool in_execve;

	rcu_read_lock();
	in_execve = rcu_dereference(ring->owner)->in_execve;
	rcu_read_unlock();
	return in_execve;
}

static bool has_left(const struct memsc_worker *worker, const struct memsc_kring *ring)
{
	return unlikely(READ_ONCE(ring->pool) != worker->pool);
}

/* Bounces the head, which the worker may not run for @reason, unless another worker may. */
static noinline void refuse(struct memsc_worker *worker, struct memsc_kring *ring,
			    enum memsc_bounce reason)
{
	/*
	 * No spare can be made during an exec, and the owner would never take the bounce.
	 * If @in_execve is stale, the call bounces, or is tried once more.
	 */
	if (!has_left(worker, ring) &&
	    (reason != MEMSC_BOUNCE_NO_WORKER || !owner_is_in_execve(ring)))
		bounce(ring, reason);
}

/* Runs the entries from the head on, whose copies end with @last. False if the worker has to stop. */
static __always_inline bool run_copies(struct memsc_worker *worker, struct memsc_kring *ring,
				       const struct memsc_copied_entry *last, bool alone)
{
	const struct memsc_copied_entry *copy = worker->group, *uncounted = copy;
	struct memsc_entry *entry = ring->ordered.head;

	for (;; entry = copy++->next) {
		const struct memsc_entry *call = &copy->call;
		enum memsc_bounce reason;
		enum memsc_state state;
		unsigned int traits;
		long result;

		if (unlikely(memsc_worker_has_pending_work()))
			break;
		/* Not from the copy: the owner may cancel an entry until it starts. */
		if (unlikely(READ_ONCE(entry->cancel))) {
			count_served(ring, copy - uncounted);
			memsc_ordered_advance(ring, copy->next, MEMSC_CANCELED,
					      MEMSC_CANCELED_EARLY);
			goto counted;
		}
		memsc_work_begin(ring, call, &ring->began, false);
		traits = memsc_traits_in_range(call);
		reason = memsc_call_admit(worker, ring, call, traits, alone) ?:
				 memsc_call_make(&worker->caller, call, traits, &result);
		if (unlikely(reason)) {
			count_served(ring, copy - uncounted);
			refuse(worker, ring, reason);
			return false;
		}
		if (unlikely(memsc_call_has_exit_work()) || memsc_call_cut_short(result)) {
			count_served(ring, copy - uncounted);
			if (!end_slowly(worker, ring, copy, result))
				return false;
			goto counted;
		}
		state = memsc_call_state(ring);
		memsc_work_finish(ring, call, result, &ring->began);
		if (likely(copy != last)) {
			memsc_ordered_move(ring, entry, copy->next, state, result);
			if (likely(!memsc_notify_in_batch(ring)) || !has_left(worker, ring))
				continue;
			copy++;
			break;
		}
		count_served(ring, copy + 1 - uncounted);
		memsc_ordered_move(ring, entry, copy->next, state, result);
counted:
		uncounted = copy + 1;
		memsc_notify_in_batch(ring);
		if (copy == last || has_left(worker, ring))
			return true;
	}
	count_served(ring, copy - uncounted);
	return false;
}

static __always_inline struct memsc_entry *page_of(const struct memsc_entry *entry)
{
	return (struct memsc_entry *)((unsigned long)entry & PAGE_MASK);
}

/*
 * Loads the entries that follow @next in the direction from @entry. The entries of a batch are
 * usually neighbours, and loading them at once costs one trip between the cores, where following
 * the links costs one each. These are loads because an emulator drops hints.
 */
static __always_inline void look_ahead(const struct memsc_entry *entry,
				       const struct memsc_entry *next)
{
	const struct memsc_entry *page = page_of(next);
	const struct memsc_entry *first =
		next > entry ? min(next + 1, page + MEMSC_PAGE_SLOTS - LOOK_AHEAD) :
			       max(next - LOOK_AHEAD, page);

#pragma GCC unroll 8
	for (int i = 0; i < LOOK_AHEAD; i++)
		READ_ONCE(first[i].state);
}

/* The first word of an entry, in which one test covers several fields. */
union header {
	struct memsc_entry fields;
	u64 word;
};

/* Copies @entry if it is posted, has a number in the table, and has no flags beyond the @allowed. */
static __always_inline bool copy_entry(struct memsc_entry *call, const struct memsc_entry *entry,
				       u16 allowed)
{
	/* As in memsc_entry_posted(). */
	u64 header = smp_load_acquire((const u64 *)entry);
	const union header tested = {
		{ .state = U8_MAX, .flags = ~allowed, .nr = -MEMSC_NR_CALLS }
	};
	const union header wanted = { { .state = MEMSC_POSTED } };

	BUILD_BUG_ON_NOT_POWER_OF_2(MEMSC_NR_CALLS);
	if (unlikely((header & tested.word) != wanted.word))
		return false;
	memcpy(call, &header, sizeof(header));
	memsc_entry_copy_part(call, entry, sizeof(header), offsetof(struct memsc_entry, deadline));
	return true;
}

/*
 * Adds the posted entries behind the head to a group that has the head, up to one that names
 * protection keys. Returns the group's last.
 */
static struct memsc_copied_entry *extend_group(struct memsc_kring *ring,
					       struct memsc_copied_entry *group)
{
	struct memsc_entry *before = ring->ordered.head, *entry = group->next;
	struct memsc_entry *page = page_of(entry);
	unsigned int count, first_slot = round_down(group->call.next, MEMSC_PAGE_SLOTS);

#pragma GCC unroll 16
	for (count = 1; count < MEMSC_GROUP; count++) {
		struct memsc_copied_entry *copy = &group[count];
		unsigned int index;

		/* An entry that names its own slot is still posted, but not a second time. */
		if (entry == before ||
		    !copy_entry(&copy->call, entry, MEMSC_ORDERED_FLAGS & ~MEMSC_ENTRY_KEYS_MASK))
			break;
		if (count % LOOK_AHEAD == 1)
			look_ahead(before, entry);
		before = entry;
		/* A slot in the same page exists, and needs no look at the table of pages. */
		index = copy->call.next - first_slot;
		if (likely(index < MEMSC_PAGE_SLOTS)) {
			/* The compiler would drop the mask, which holds a mispredicted index in the page. */
			OPTIMIZER_HIDE_VAR(index);
			entry = page + index % MEMSC_PAGE_SLOTS;
		} else {
			entry = memsc_ring_entry(ring, copy->call.next);
			if (!entry)
				break;
			page = page_of(entry);
			first_slot = round_down(copy->call.next, MEMSC_PAGE_SLOTS);
		}
		copy->next = entry;
	}
	return group + count - 1;
}

/* For a head that cannot be copied, or that names no slot. */
static noinline void reject_head(struct memsc_kring *ring)
{
	bool known = READ_ONCE(ring->ordered.head->nr) < MEMSC_NR_CALLS;

	dismiss_head(ring, known ? MEMSC_BOUNCE_INVALID : memsc_refusal(0));
}

/* Runs the posted head and, unless @alone, a group behind it. False if the worker has to stop. */
static __always_inline bool run_group(struct memsc_worker *worker, struct memsc_kring *ring,
				      bool alone)
{
	struct memsc_copied_entry *first = worker->group, *last = first;

	first->next = copy_entry(&first->call, ring->ordered.head, MEMSC_ORDERED_FLAGS) ?
			      memsc_ring_entry(ring, first->call.next) :
			      NULL;
	if (unlikely(!first->next)) {
		reject_head(ring);
		return false;
	}
	if (!alone) {
		last = extend_group(ring, first);
		memsc_call_begin_group(worker);
	}
	return !has_left(worker, ring) && run_copies(worker, ring, last, alone);
}

/* Runs the groups behind a first entry. This is apart so that a lone call pays nothing for them. */
static noinline bool run_batch(struct memsc_worker *worker, struct memsc_kring *ring)
{
	for (int groups = 0; groups < BUDGET && memsc_entry_posted(ring->ordered.head); groups++)
		if (!run_group(worker, ring, false))
			return false;
	return true;
}

/* Waits briefly for the next call. False if none comes, or the worker may have anything else to do. */
static __always_inline bool await_call(struct memsc_worker *worker, struct memsc_kring *ring)
{
	const struct memsc_entry *head = ring->ordered.head;
	struct memsc_pool *pool = worker->pool;

	if (!memsc_worker_is_poller(worker) || pool->hot.count > 1)
		return false;
	for (int round = 0; round < CLAIM_ROUNDS; round++) {
		if (memsc_worker_has_pending_work() || memsc_unordered_waits(ring) ||
		    !memsc_queue_empty(&pool->ready) || READ_ONCE(pool->board->summary))
			break;
#pragma GCC unroll 16
		for (int i = 0; i < HEAD_POLLS; i++)
			if (memsc_entry_posted(head))
				return true;
	}
	return false;
}

/*
 * Makes up to @limit visits to the stream, and returns how many. A poller with one hot ring keeps
 * its claim from one to the next, which spares a steady stream of calls two full barriers each.
 *
 * The first entry of a visit runs alone: a look at the next slot would cost a lone call a cache miss.
 */
unsigned int memsc_ordered_serve(struct memsc_worker *worker, struct memsc_kring *ring,
				 unsigned int limit)
{
	unsigned int visits = 1;

	if (!memsc_ordered_claim(ring))
		return visits;
	if (!memsc_entry_posted(ring->ordered.head) || unlikely(ring->cut || ring->finished))
		goto release;
	for (;; visits++) {
		memsc_stats_batch(&ring->ordered);
		if (!run_group(worker, ring, true) ||
		    (memsc_entry_posted(ring->ordered.head) && !run_batch(worker, ring)) ||
		    visits == limit || !await_call(worker, ring))
			break;
	}
	memsc_work_leave();
release:
	memsc_ordered_release(ring);
	return visits;
}

/*
 * For the owner. Ends the canceled entries at the head, and bounces the one after them if @reason
 * is not 0. False if a worker holds the stream.
 */
bool memsc_ordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason)
{
	if (!memsc_ordered_claim(ring))
		return false;
	for (unsigned int i = 0; i < ring->slots && memsc_entry_posted(ring->ordered.head) &&
				 (reason || READ_ONCE(ring->ordered.head->cancel));
	     i++)
		dismiss_head(ring, reason ?: MEMSC_BOUNCE_INVALID);
	memsc_ordered_release(ring);
	memsc_hand_back(ring);
	return true;
}

/*
 * For the owner. It may have collected the head's entry and posted a later call in that slot before
 * the worker has moved the head on. Until then, that call would be taken for the running one.
 */
void memsc_ordered_await_head(struct memsc_kring *ring)
{
	if (READ_ONCE(ring->next_head) != READ_ONCE(ring->ordered.head))
		memsc_notify_sleep(ring, MEMSC_WAIT_ADVANCE, 0, MEMSC_TASK_AWAITS_WORKER, NULL);
}

/*
 * For the owner, once @entry's cancel byte is set. Interrupts the worker if it may be running the
 * entry. Otherwise returns false, and the entry has ended or never starts.
 *
 * The worker looks at the attention bits before its next call. Either this sees that it has moved
 * on, or it sees the bit and waits for the lock. So no other call is interrupted by mistake.
 */
bool memsc_ordered_interrupt(struct memsc_kring *ring, struct memsc_entry *entry)
{
	struct task_struct *runner;
	bool running;

	memsc_notify_ask(ring, MEMSC_ATTEND_INTERRUPT);
	spin_lock_irq(&ring->lock);
	/* Before the head: a later runner may be at a later entry. */
	runner = smp_load_acquire(&ring->runner);
	/* Pairs with memsc_ordered_advance(). */
	running = smp_load_acquire(&ring->ordered.head) == entry && memsc_entry_posted(entry) &&
		  runner;
	if (running)
		memsc_interrupt_send(runner);
	atomic_fetch_andnot(MEMSC_ATTEND_INTERRUPT, &ring->attention);
	spin_unlock_irq(&ring->lock);
	return running;
}

/* For a ring that is dead and has no pool: interrupts whatever call has started. */
void memsc_ordered_abort(struct memsc_kring *ring)
{
	struct task_struct *runner;

	/* Fully ordered: pairs with the claim, and with memsc_notify() after the release. */
	atomic_fetch_or(MEMSC_ATTEND_ABORT, &ring->attention);
	spin_lock_irq(&ring->lock);
	runner = READ_ONCE(ring->runner);
	if (runner)
		memsc_interrupt_send(runner);
	spin_unlock_irq(&ring->lock);
}
