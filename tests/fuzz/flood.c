// SPDX-License-Identifier: MIT
/* A large ring that is kept full of brief calls, so that a worker takes them in long batches. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

#define MOST_SLOTS 8192
#define MOST_FILLS 16
#define MOST_WAITS 50

static unsigned int state_of(const struct ring *ring, unsigned int slot)
{
	return __atomic_load_n(&ring->entries[slot].state, __ATOMIC_ACQUIRE);
}

/* The stream waits at the first entry, so that is posted last. */
static void fill(struct ring *ring, struct memsc_entry *sent)
{
	for (unsigned int slot = ring->slots; slot--;) {
		calls_make_brief(&sent[slot]);
		sent[slot].next = (slot + 1) % ring->slots;
		ring->entries[slot] = sent[slot];
		__atomic_store_n(&ring->entries[slot].state, MEMSC_POSTED, __ATOMIC_SEQ_CST);
	}
	ring_announce(ring);
}

/* False if the stream has not come round, as after a bounce. The round's timer ends each wait. */
static bool judge(struct ring *ring, const struct memsc_entry *sent)
{
	struct memsc_enter last = { ring->layout.id, MEMSC_ENTER_WAIT_SLOT,
				    .slot = ring->slots - 1 };

	for (int left = MOST_WAITS; left-- && device_ioctl(MEMSC_IOC_ENTER, &last) == -EINTR;)
		;
	for (unsigned int slot = 0; slot < ring->slots; slot++) {
		struct memsc_entry ended;

		if (state_of(ring, slot) == MEMSC_POSTED)
			return false;
		ended = ring->entries[slot];
		calls_judge(&sent[slot], &ended, true);
		COUNT(flooded);
		if (ended.state == MEMSC_BOUNCED)
			return false;
	}
	return true;
}

/* Makes a ring in that place, where the scribbler finds it, and destroys it again. */
void flood(struct ring *ring)
{
	struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION,
				       .slots = below(MOST_SLOTS) };
	long error = device_ioctl(MEMSC_IOC_CREATE, &create);
	struct memsc_entry *sent;

	REQUIRE(!error, "cannot make a large ring: %s", strerror(-error));
	if (error)
		return;
	COUNT(rings);
	ring->layout = create;
	ring->control = (void *)create.address;
	ring->entries = (void *)(create.address + create.entries_offset);
	ring->slots = create.slots;
	sent = calloc(create.slots, sizeof(*sent));
	for (int left = sent ? 1 + below(MOST_FILLS) : 0; left--;) {
		fill(ring, sent);
		if (!judge(ring, sent))
			break;
	}
	free(sent);
	ring_destroy(ring);
}
