/* SPDX-License-Identifier: MIT */
/*
 * The producer's side of one ring: freestanding, and shared by libmemsc, the
 * patched musl and the preload library. Only the ring's owner may call these.
 */
#ifndef MEMSC_CLIENT_H
#define MEMSC_CLIENT_H

#include "arch.h"
#include "epoch.h"
#include "memsc_abi.h"
#include "spin.h"

struct memsc_client {
	struct memsc_entry *entries;
	struct memsc_control *control;
	struct memsc_board *boards;
	__u64 *done;
	unsigned long epoch;
	unsigned int id;
	unsigned int size;
	unsigned int slots;
	unsigned int key_sets; /* in use in @control */
};

/* These return what the ioctl of the same name does, or -errno. */
memsc_hidden int memsc_client_create(struct memsc_client *client, unsigned int flags,
				     unsigned int slots);
memsc_hidden int memsc_client_enter(const struct memsc_client *client, unsigned int flags,
				    unsigned int slot, __u64 deadline);
memsc_hidden int memsc_client_request(const struct memsc_client *client, unsigned int command,
				      int value);

/* Calls in flight are interrupted but not awaited, so end them first. */
memsc_hidden void memsc_client_destroy(struct memsc_client *client);

/* The slow half of memsc_client_keys(). */
memsc_hidden unsigned int memsc_client_name_keys(struct memsc_client *client, bool idle);

/* The slow half of memsc_client_needs_doorbell(). */
memsc_hidden bool memsc_client_announce(const struct memsc_client *client);

/*
 * For an owner that cannot reach the device. True if no worker has looked at
 * the ring since it was announced, so that any ordered entry whose cancel byte was set
 * before this call will never run.
 */
memsc_hidden bool memsc_client_unseen(const struct memsc_client *client);

/* False for a ring that was never made, or was made before a fork. */
static inline bool memsc_client_alive(const struct memsc_client *client)
{
	return client->entries && client->epoch == memsc_epoch();
}

static inline bool memsc_client_needs_keys(const struct memsc_client *client)
{
	return memsc_unlikely(__atomic_load_n(&client->control->needs_keys, __ATOMIC_RELAXED));
}

/*
 * The flags that give an entry the thread's present rights to protection keys.
 * @idle says that no call is in flight. Otherwise, once the ring has
 * MEMSC_KEY_SETS other sets of rights, the entry gets none and bounces.
 */
static inline unsigned int memsc_client_keys(struct memsc_client *client, bool idle)
{
	return memsc_client_needs_keys(client) ? memsc_client_name_keys(client, idle) : 0;
}

/* Pairs with the release store in the module's memsc_entry_finish(). */
static inline unsigned int memsc_entry_state(const struct memsc_entry *entry)
{
	return __atomic_load_n(&entry->state, __ATOMIC_ACQUIRE);
}

/*
 * Hands a filled entry over. The store is a release, for the arguments, and
 * sequentially consistent, as is the load in memsc_client_needs_doorbell()
 * that must follow it. A worker that stops polling does the mirror image in
 * memsc_ring_cool(), so at least one side sees the other. On arm64 the pair is
 * STLR then LDAR, which stay in order.
 */
static inline void memsc_entry_post(struct memsc_entry *entry)
{
	__atomic_store_n(&entry->state, MEMSC_POSTED, __ATOMIC_SEQ_CST);
}

/* Call after each post. If true, nothing runs until the owner enters. */
static inline bool memsc_client_needs_doorbell(const struct memsc_client *client)
{
	return memsc_unlikely(__atomic_load_n(&client->control->needs, __ATOMIC_SEQ_CST)) &&
	       memsc_client_announce(client);
}

/* Spins for as long as is worthwhile. Returns the entry's last state. */
static inline unsigned int memsc_client_spin(const struct memsc_client *client,
					     const struct memsc_entry *entry)
{
	unsigned int pauses = __atomic_load_n(&client->control->spins, __ATOMIC_RELAXED);
	unsigned int state;

	memsc_spin_until((state = memsc_entry_state(entry)) != MEMSC_POSTED,
			 pauses ? MEMSC_EAGER_SPINS : 0, pauses);
	return state;
}

/* Whether a worker polls the ring itself. A hint, as is the next. */
static inline bool memsc_client_hot(const struct memsc_client *client)
{
	return !__atomic_load_n(&client->control->needs, __ATOMIC_RELAXED);
}

/* Whether nothing polls for the ring, so that any call in flight is blocked. */
static inline bool memsc_client_asleep(const struct memsc_client *client)
{
	const struct memsc_board *board = &client->boards[client->control->board];

	return !memsc_client_hot(client) && __atomic_load_n(&board->doorbell, __ATOMIC_RELAXED);
}

static inline bool memsc_client_on_workers_core(const struct memsc_client *client)
{
	return __atomic_load_n(&client->control->core, __ATOMIC_RELAXED) == memsc_cpu_guess();
}

/*
 * Whether the thread runs where its worker must. It then has to sleep for the
 * worker to run: a real-time thread that yields keeps its core.
 */
static inline bool memsc_client_in_the_way(const struct memsc_client *client)
{
	return !__atomic_load_n(&client->control->spins, __ATOMIC_RELAXED) ||
	       memsc_client_on_workers_core(client);
}

#endif
