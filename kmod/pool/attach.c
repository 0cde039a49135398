// SPDX-License-Identifier: GPL-2.0
#include "attach.h"

#include "core/cores.h"

static void publish_needs(struct memsc_kring *ring)
{
	u32 needs = ring->polled ? 0 : MEMSC_NEED_ANNOUNCE;

	lockdep_assert_held(&ring->lock);

	if (!ring->pool || ring->must_move)
		needs = MEMSC_NEED_ENTER;
	if (needs && (ring->polled || READ_ONCE(ring->runner)))
		needs |= MEMSC_NEED_HELD;
	WRITE_ONCE(ring->control->needs, needs);
}

static void set_must_move(struct memsc_kring *ring, bool must_move)
{
	WRITE_ONCE(ring->must_move, must_move);
	publish_needs(ring);
}

/* Records whether @pool's poller polls the ring. False if the ring has left the pool. */
bool memsc_set_polled(struct memsc_kring *ring, struct memsc_pool *pool, bool polled)
{
	bool ours;

	spin_lock_irq(&ring->lock);
	ours = ring->pool == pool;
	if (ours) {
		ring->polled = polled;
		publish_needs(ring);
	}
	spin_unlock_irq(&ring->lock);
	return ours;
}

/* Leaves the ring to its pool, after a thread other than its poller has released the ordered stream. */
void memsc_hand_back(struct memsc_kring *ring)
{
	spin_lock_irq(&ring->lock);
	publish_needs(ring);
	spin_unlock_irq(&ring->lock);
	memsc_kick(ring);
}

/* Makes sure that a worker will look at whatever the ring has waiting. */
void memsc_kick(struct memsc_kring *ring)
{
	if (!memsc_ring_has_work(ring))
		return;
	spin_lock_irq(&ring->lock);
	if (ring->pool) {
		memsc_pool_announce(ring->pool, ring->bit);
		memsc_pool_wake(ring->pool);
	}
	spin_unlock_irq(&ring->lock);
}

/*
 * Makes the owner enter for its next call, and find another pool. Until then @pool goes on serving
 * the ring, so that nothing already posted is stranded.
 */
void memsc_ring_ask_to_move(struct memsc_kring *ring, struct memsc_pool *pool)
{
	spin_lock_irq(&ring->lock);
	if (ring->pool == pool)
		set_must_move(ring, true);
	spin_unlock_irq(&ring->lock);
}

static void count_full_polling(struct memsc_kring *ring, int change)
{
	lockdep_assert_held(&ring->lock);

	if (ring->pool && ring->full_polling)
		atomic_add(change, &ring->pool->nr_full_polling);
}

/*
 * Takes note of the CPUs that the owner may use now, or of the ring's release or death. An owner that
 * is pinned to its workers' core gets others when it next enters, if there is another core.
 */
void memsc_follow_owner(struct memsc_kring *ring)
{
	bool spins = ring->flags & MEMSC_RING_WATCHED, full_polling;
	struct task_struct *owner;
	int cpu;

	spin_lock_irq(&ring->lock);
	owner = memsc_ring_owner(ring);
	full_polling = !(ring->flags & MEMSC_RING_ADAPTIVE) || memsc_task_is_isolated(owner);
	cpu = ring->dead || ring->released ? MEMSC_NO_CORE : memsc_cores_pinned_to(owner);
	if (ring->owner_cpu != cpu) {
		memsc_cores_count_owner(ring->owner_cpu, spins, -1);
		memsc_cores_count_owner(cpu, spins, 1);
		ring->owner_cpu = cpu;
	}
	if (ring->full_polling != full_polling) {
		count_full_polling(ring, -1);
		WRITE_ONCE(ring->full_polling, full_polling);
		count_full_polling(ring, 1);
	}
	if (ring->pool && ring->pool->nr_cores > 1 && ring->pool->cpu == cpu)
		set_must_move(ring, true);
	spin_unlock_irq(&ring->lock);
}

/* The ring's pool, with a reference, or NULL if it has none that still suits it. */
struct memsc_pool *memsc_ring_get_pool(struct memsc_kring *ring)
{
	struct memsc_pool *pool;

	spin_lock_irq(&ring->lock);
	pool = ring->pool;
	if (pool && !ring->must_move && pool->generation == memsc_cores_generation())
		memsc_pool_get(pool);
	else
		pool = NULL;
	spin_unlock_irq(&ring->lock);
	return pool;
}

/* Takes the ring from its pool, if it has one, and gives it to @pool, which may be NULL. */
static void move_and_unlock(struct memsc_kring *ring, struct memsc_pool *pool, unsigned int bit)
	__releases(&ring->lock)
{
	struct memsc_control *control = ring->control;

	if (!ring->dead || !pool) {
		struct memsc_pool *old = ring->pool;
		struct memsc_direct *direct;

		/* Direct calls may yet become jobs, and the ring has kept the pool open for that. */
		hlist_for_each_entry(direct, &ring->direct, ring_node) {
			if (!direct->uses_pool)
				atomic_inc(&old->users);
			direct->uses_pool = true;
		}
		WRITE_ONCE(control->board, pool ? pool->index : 0);
		WRITE_ONCE(control->bit, bit);
		WRITE_ONCE(control->core, pool ? pool->cpu : MEMSC_NO_CORE);
		WRITE_ONCE(control->cores, pool ? max(pool->nr_cores, 1U) : 1);
		WRITE_ONCE(ring->must_move, false);
		count_full_polling(ring, -1);
		WRITE_ONCE(ring->pool, pool);
		count_full_polling(ring, 1);
		ring->polled = false;
		publish_needs(ring);
		swap(ring->bit, bit);
		pool = old;
	}
	spin_unlock_irq(&ring->lock);
	/* Pairs with memsc_notify(): a worker that lets go of the ring later sees that it moved. */
	smp_mb();
	if (pool)
		memsc_pool_remove_ring(pool, ring, bit);
	/* For memsc_exec_finish_rings(), which leaves a ring to the workers of its own pool. */
	if (waitqueue_active(&ring->sleepers))
		wake_up_all(&ring->sleepers);
}

void memsc_attach_to(struct memsc_kring *ring, struct memsc_pool *pool, unsigned int bit)
{
	spin_lock_irq(&ring->lock);
	move_and_unlock(ring, pool, bit);
}

void memsc_detach(struct memsc_kring *ring)
{
	memsc_attach_to(ring, NULL, 0);
}

/* Whether an ordered call is posted or running. The order of the loads catches one that starts meanwhile. */
static bool ordered_in_flight(struct memsc_kring *ring)
{
	struct memsc_entry *head = READ_ONCE(ring->ordered.head);

	if (memsc_entry_posted(head))
		return true;
	/* Pairs with memsc_ordered_release(). */
	return smp_load_acquire(&ring->runner) || READ_ONCE(ring->ordered.head) != head;
}

static bool has_calls(struct memsc_kring *ring)
{
	lockdep_assert_held(&ring->lock);

	return ring->nr_jobs || ordered_in_flight(ring) || memsc_unordered_waits(ring);
}

/*
 * Takes a ring from @pool if it has no calls, and returns true. Otherwise, with @insist,
 * the next call is made to enter. Only the owner may take a ring that is polled: for anyone else, the
 * poller could start an ordered call that is posted meanwhile.
 */
bool memsc_detach_idle(struct memsc_kring *ring, struct memsc_pool *pool, bool insist)
{
	bool unused = false;

	spin_lock_irq(&ring->lock);
	if (ring->pool == pool) {
		bool had_to_move = ring->must_move;

		set_must_move(ring, true);
		/* Pairs with memsc_entry_post(): this sees the entry, or its poster sees the need. */
		smp_mb();
		unused = (!ring->polled || memsc_ring_is_own(ring)) && !has_calls(ring);
		if (!unused)
			set_must_move(ring, had_to_move || insist);
	}
	/* In one step, or a thread that enters in between could leave its call to this pool. */
	if (unused)
		move_and_unlock(ring, NULL, 0);
	else
		spin_unlock_irq(&ring->lock);
	return unused;
}
