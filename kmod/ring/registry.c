// SPDX-License-Identifier: GPL-2.0
#include "registry.h"

#include <linux/hashtable.h>

#include "stats.h"

#define TABLE_BITS 12

/*
 * The live rings by id_key(), and those that are not released by owner. Readers use RCU. A ring that
 * changes hands can take a reader to another chain of @owned, whose end then gives that away.
 */
static struct hlist_nulls_head owned[1 << TABLE_BITS];
static DEFINE_HASHTABLE(by_id, TABLE_BITS);
static DEFINE_SPINLOCK(registry_lock);

void __init memsc_registry_init(void)
{
	for (unsigned long chain = 0; chain < ARRAY_SIZE(owned); chain++)
		INIT_HLIST_NULLS_HEAD(&owned[chain], chain);
}

static unsigned int own_chain(void)
{
	return hash_ptr(current, TABLE_BITS);
}

static bool may_own_another(void)
{
	struct hlist_nulls_node *node;
	struct memsc_kring *ring;
	unsigned int count = 0;

	hlist_nulls_for_each_entry(ring, node, &owned[own_chain()], owner_node)
		count += memsc_ring_is_own(ring);
	return count < MEMSC_THREAD_RINGS;
}

static unsigned long id_key(u32 id)
{
	return (unsigned long)current->mm + id;
}

/* Gives the calling thread's new ring its id. The registry then holds a reference. */
int memsc_ring_register(struct memsc_kring *ring)
{
	struct memsc_process *process = ring->process;
	int error = memsc_quota_raise(&ring->quota, MEMSC_QUOTA_RINGS, 1);

	if (error)
		return error;
	spin_lock(&registry_lock);
	spin_lock(&process->lock);
	if (process->nr_rings < MEMSC_PROCESS_RINGS && process->last_id < U32_MAX &&
	    may_own_another()) {
		memsc_ring_get(ring);
		ring->id = ++process->last_id;
		ring->control->id = ring->id;
		process->nr_rings++;
		list_add(&ring->process_node, &process->rings);
		hlist_nulls_add_head_rcu(&ring->owner_node, &owned[own_chain()]);
		hash_add_rcu(by_id, &ring->id_node, id_key(ring->id));
	} else {
		error = -ENOSPC;
	}
	spin_unlock(&process->lock);
	spin_unlock(&registry_lock);
	if (error)
		memsc_quota_refund(&ring->quota);
	return error;
}

/* True for the one caller that has taken the ring off the lists, and gets the registry's reference. */
bool memsc_ring_unregister(struct memsc_kring *ring)
{
	bool listed;

	spin_lock(&registry_lock);
	listed = hash_hashed(&ring->id_node);
	if (listed) {
		hlist_nulls_del_init_rcu(&ring->owner_node);
		hash_del_rcu(&ring->id_node);
		spin_lock(&ring->process->lock);
		list_del(&ring->process_node);
		ring->process->nr_rings--;
		memsc_stats_add_ring(&ring->process->stats.dead_rings, ring);
		spin_unlock(&ring->process->lock);
	}
	spin_unlock(&registry_lock);
	if (listed)
		memsc_quota_refund(&ring->quota);
	return listed;
}

static int change_hands(struct memsc_kring *ring, bool release)
{
	if (!hash_hashed(&ring->id_node))
		return -ENOENT;
	if (!ring->released && !(release && memsc_ring_is_own(ring)))
		return -EBUSY;
	if (!release && !may_own_another())
		return -ENOSPC;
	spin_lock_irq(&ring->lock);
	memsc_ring_set_owner(ring);
	/* Pairs with memsc_ring_is_own(). */
	smp_store_release(&ring->released, release);
	spin_unlock_irq(&ring->lock);
	if (release)
		hlist_nulls_del_init_rcu(&ring->owner_node);
	else
		hlist_nulls_add_head_rcu(&ring->owner_node, &owned[own_chain()]);
	return 0;
}

/*
 * Acquires a released ring of the calling process. With @release, the ring may also be the calling
 * thread's, and is left released, with that thread's rights. Returns 0 or -errno.
 */
int memsc_ring_hand_over(struct memsc_kring *ring, bool release)
{
	int error;

	if ((ring->flags & (MEMSC_RING_UNORDERED | MEMSC_RING_SHARED)) != MEMSC_RING_UNORDERED)
		return -EINVAL;
	spin_lock(&registry_lock);
	error = change_hands(ring, release);
	spin_unlock(&registry_lock);
	return error;
}

/* The calling thread's newest live ring with @flags, even from before an exec, or NULL. Under RCU. */
struct memsc_kring *memsc_ring_any_owned(unsigned int flags)
{
	struct hlist_nulls_node *node;
	struct memsc_kring *ring;

	do {
		hlist_nulls_for_each_entry_rcu(ring, node, &owned[own_chain()], owner_node)
			if (memsc_ring_is_own(ring) && (ring->flags & flags) == flags &&
			    !hlist_nulls_unhashed_lockless(&ring->owner_node))
				return ring;
	} while (get_nulls_value(node) != own_chain());
	return NULL;
}

/* The calling thread's live ring with the lowest id above @after, with a reference, or NULL. */
struct memsc_kring *memsc_ring_next_owned(u32 after)
{
	struct memsc_kring *ring, *next;
	struct hlist_nulls_node *node;

	rcu_read_lock();
	do {
		next = NULL;
		hlist_nulls_for_each_entry_rcu(ring, node, &owned[own_chain()], owner_node)
			if (memsc_ring_is_own(ring) && ring->process->mm == current->mm &&
			    ring->id > after && (!next || ring->id < next->id))
				next = ring;
	} while (get_nulls_value(node) != own_chain() ||
		 (next && !refcount_inc_not_zero(&next->refs)));
	rcu_read_unlock();
	return next;
}

static bool may_name(const struct memsc_kring *ring, bool any_owner)
{
	return ring->process->mm == current->mm &&
	       (any_owner || (ring->flags & MEMSC_RING_SHARED) ?
			ring->process->signal == current->signal :
			memsc_ring_is_own(ring));
}

/*
 * The process's live ring with that id, with a reference, or NULL. Without @any_owner, it must be
 * shared or the calling thread's.
 */
struct memsc_kring *memsc_ring_find(u32 id, bool any_owner)
{
	struct memsc_kring *ring;

	rcu_read_lock();
	hash_for_each_possible_rcu(by_id, ring, id_node, id_key(id))
		if (ring->id == id && may_name(ring, any_owner) &&
		    refcount_inc_not_zero(&ring->refs))
			break;
	rcu_read_unlock();
	return ring;
}
