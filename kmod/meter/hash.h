/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A meter's hash table. It is used under the scheduler's locks, where nothing can be allocated, so
 * it has all its memory from the start. Entries are never removed, so a lookup needs no lock.
 */
#ifndef MEMSC_METER_HASH_H
#define MEMSC_METER_HASH_H

#include <linux/atomic.h>
#include <linux/sched.h>
#include <linux/siphash.h>
#include <linux/spinlock.h>

#include "memsc_meter_abi.h"

#define MEMSC_HASH_BITS 14

/* The kinds of entry beyond those of enum memsc_work, which are rows. */
enum {
	MEMSC_KIND_TASK = MEMSC_WORK_OVERFLOW + 1,
	MEMSC_KIND_EVENT,
};

struct memsc_hash_key {
	u64 id; /* a row's pid and, below it, tid; a task's address; or an event's id */
	u16 kind;
	u16 nr;
};

struct memsc_row {
	char name[TASK_COMM_LEN];
	atomic64_t calls;
	atomic64_t ns;
	atomic64_t events[MEMSC_METER_COLUMNS];
};

/* Only its task writes this, apart from a first label. */
struct memsc_task_state {
	struct memsc_row *work; /* that the task does for another thread, or NULL */
	struct memsc_row *label; /* of the thread that a carrier runs, or NULL */
	bool is_carrier;
	u64 exec_id; /* of the program to which those belong */
	u64 charged[MEMSC_METER_COLUMNS]; /* each event's count at the last charge */
};

struct memsc_hash_entry {
	struct memsc_hash_entry *next;
	struct memsc_hash_key key;
	union {
		struct memsc_row row;
		struct memsc_task_state task;
		unsigned int column; /* of an event */
	};
};

struct memsc_hash {
	raw_spinlock_t lock; /* held to add an entry */
	unsigned int count;
	/* Programs choose their labels, and a long chain would be walked with interrupts off. */
	hsiphash_key_t secret;
	struct memsc_hash_entry *buckets[1 << MEMSC_HASH_BITS];
	struct memsc_hash_entry entries[MEMSC_METER_ENTRIES];
};

void memsc_hash_init(struct memsc_hash *table);
struct memsc_hash_entry *memsc_hash_find(struct memsc_hash *table, struct memsc_hash_key key);
struct memsc_hash_entry *memsc_hash_get(struct memsc_hash *table, struct memsc_hash_key key);

#endif
