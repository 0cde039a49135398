// SPDX-License-Identifier: MIT
/* So far the pool has no threads: it traps lone bounced calls, and serves no ring of its own. */
#include "pool.h"

#include <errno.h>
#include <stdlib.h>

struct memsc_pool {
	struct memsc_entry *entries;
	__u64 trapped;
};

bool memsc_several_cpus(void)
{
	return false;
}
int memsc_pool_map_ring(struct memsc_client *client, unsigned int slots)
{
	(void)client;
	(void)slots;
	return -ENOSYS;
}

struct memsc_pool *memsc_pool_create(const struct memsc_client *client, enum memsc_pool_mode mode)
{
	struct memsc_pool *pool = calloc(1, sizeof(*pool));

	(void)mode;
	if (pool)
		pool->entries = client->entries;
	return pool;
}

void memsc_pool_destroy(struct memsc_pool *pool)
{
	free(pool);
}
void memsc_pool_enter(struct memsc_pool *pool)
{
	(void)pool;
}
void memsc_pool_sleep(struct memsc_pool *pool, int slot, bool unordered, __u64 deadline)
{
	(void)pool;
	(void)slot;
	(void)unordered;
	(void)deadline;
}
int memsc_pool_cancel(struct memsc_pool *pool, int slot)
{
	(void)pool;
	(void)slot;
	return MEMSC_CANCEL_ENDED;
}
void memsc_pool_set_eventfd(struct memsc_pool *pool, int fd)
{
	(void)pool;
	(void)fd;
}
void memsc_pool_hand_over(struct memsc_pool *pool, int slot, int error)
{
	(void)pool;
	(void)slot;
	(void)error;
}
void memsc_pool_renew(struct memsc_pool *pool)
{
	(void)pool;
}
__u64 memsc_pool_trapped(const struct memsc_pool *pool)
{
	return pool->trapped;
}

bool memsc_pool_adopt(struct memsc_pool *pool, int slot, bool ordered, __u64 deadline)
{
	struct memsc_entry *entry = &pool->entries[slot];
	bool chain = entry->flags & MEMSC_ENTRY_LINK;

	(void)ordered;
	(void)deadline;
	for (;; entry = &pool->entries[entry->next]) {
		const __u64 *a = entry->args;

		if (entry->state == MEMSC_BOUNCED) {
			if (chain || entry->cancel) {
				entry->result = chain ? -ENOSYS : -ECANCELED;
			} else {
				entry->result =
					memsc_trap(entry->nr, a[0], a[1], a[2], a[3], a[4], a[5]);
				pool->trapped++;
			}
			entry->state = MEMSC_DONE;
		}
		if (!(entry->flags & MEMSC_ENTRY_LINK))
			return true;
	}
}
