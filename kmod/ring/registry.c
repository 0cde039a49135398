// SPDX-License-Identifier: GPL-2.0
#include "registry.h"

#include <linux/hashtable.h>

#include "stats.h"

/* The live rings, by owner and by id_key(). Readers use RCU. */
static DEFINE_HASHTABLE(owned, 12);
static DEFINE_HASHTABLE(by_id, 12);
static DEFINE_SPINLOCK(registry_lock);

static unsigned int count_owned(void)
{
	struct memsc_ring *ring;
	unsigned int count = 0;

	hash_for_each_possible(owned, ring, owner_node, (unsigned long)current)
		count += ring->owner == current;
	return count;
}

static unsigned long id_key(u32 id)
{
	return (unsigned long)current->mm + id;
}

/* Gives the calling thread's new ring its id. The registry then holds a reference. */
int memsc_ring_register(struct memsc_ring *ring)
{
	struct memsc_process *process = ring->process;
	int error = memsc_quota_raise(&ring->quota, MEMSC_QUOTA_RINGS, 1);

	if (error)
		return error;
	spin_lock(&registry_lock);
	spin_lock(&process->lock);
	if (process->nr_rings < MEMSC_PROCESS_RINGS && process->last_id < U32_MAX &&
	    count_owned() < MEMSC_THREAD_RINGS) {
		memsc_ring_get(ring);
		ring->id = ++process->last_id;
		ring->control->id = ring->id;
		process->nr_rings++;
		list_add(&ring->process_node, &process->rings);
		hash_add_rcu(owned, &ring->owner_node, (unsigned long)current);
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
bool memsc_ring_unregister(struct memsc_ring *ring)
{
	bool listed;

	spin_lock(&registry_lock);
	listed = !hlist_unhashed(&ring->owner_node);
	if (listed) {
		hash_del_rcu(&ring->owner_node);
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

/* The calling thread's newest live ring with @flags, even from before an exec, or NULL. Under RCU. */
struct memsc_ring *memsc_ring_any_owned(unsigned int flags)
{
	struct memsc_ring *ring;

	hash_for_each_possible_rcu(owned, ring, owner_node, (unsigned long)current)
		if (ring->owner == current && (ring->flags & flags) == flags &&
		    !hlist_unhashed_lockless(&ring->owner_node))
			break;
	return ring;
}

/* The calling thread's live ring with the lowest id above @after, with a reference, or NULL. */
struct memsc_ring *memsc_ring_next_owned(u32 after)
{
	struct memsc_ring *ring, *next;

	rcu_read_lock();
	do {
		next = NULL;
		hash_for_each_possible_rcu(owned, ring, owner_node, (unsigned long)current)
			if (ring->owner == current && ring->process->mm == current->mm &&
			    ring->id > after && (!next || ring->id < next->id))
				next = ring;
	} while (next && !refcount_inc_not_zero(&next->refs));
	rcu_read_unlock();
	return next;
}

static bool may_name(const struct memsc_ring *ring)
{
	return ring->process->mm == current->mm &&
	       (ring->flags & MEMSC_RING_SHARED ? ring->process->signal == current->signal :
						  ring->owner == current);
}

/* The live ring with that id, with a reference, if the calling thread may name it. Or NULL. */
struct memsc_ring *memsc_ring_find(u32 id)
{
	struct memsc_ring *ring;

	rcu_read_lock();
	hash_for_each_possible_rcu(by_id, ring, id_node, id_key(id))
		if (ring->id == id && may_name(ring) && refcount_inc_not_zero(&ring->refs))
			break;
	rcu_read_unlock();
	return ring;
}
