// SPDX-License-Identifier: GPL-2.0
#include "hash.h"

#include <linux/random.h>

void memsc_hash_init(struct memsc_hash *table)
{
	raw_spin_lock_init(&table->lock);
	get_random_bytes(&table->secret, sizeof(table->secret));
}

static struct memsc_hash_entry **bucket(struct memsc_hash *table, struct memsc_hash_key key)
{
	u32 hash = hsiphash_3u32(lower_32_bits(key.id), upper_32_bits(key.id),
				 key.kind << 16 | key.nr, &table->secret);

	return &table->buckets[hash % ARRAY_SIZE(table->buckets)];
}

struct memsc_hash_entry *memsc_hash_find(struct memsc_hash *table, struct memsc_hash_key key)
{
	/* Pairs with the release in memsc_hash_get(). */
	struct memsc_hash_entry *entry = smp_load_acquire(bucket(table, key));

	while (entry &&
	       (entry->key.id != key.id || entry->key.kind != key.kind || entry->key.nr != key.nr))
		entry = entry->next;
	return entry;
}

/* Finds the entry, or adds a zeroed one. NULL if the table is full. */
struct memsc_hash_entry *memsc_hash_get(struct memsc_hash *table, struct memsc_hash_key key)
{
	struct memsc_hash_entry *entry = memsc_hash_find(table, key);
	unsigned long flags;

	if (entry || READ_ONCE(table->count) == MEMSC_METER_ENTRIES)
		return entry;
	raw_spin_lock_irqsave(&table->lock, flags);
	entry = memsc_hash_find(table, key);
	if (!entry && table->count < MEMSC_METER_ENTRIES) {
		entry = &table->entries[table->count];
		entry->key = key;
		entry->next = *bucket(table, key);
		/* Pairs with memsc_hash_find(), which then sees the key. */
		smp_store_release(bucket(table, key), entry);
		/* Pairs with read_rows(), which then sees the key. */
		smp_store_release(&table->count, table->count + 1);
	}
	raw_spin_unlock_irqrestore(&table->lock, flags);
	return entry;
}
