// SPDX-License-Identifier: MIT
#include "serial.h"

#include <stdlib.h>

/* A full ring puts four lines in each. Only the pages that are used take memory. */
#define BUCKETS 16384

int memsc_serial_init(struct memsc_ring *ring)
{
	int saved_errno = errno;

	ring->lines = calloc(BUCKETS, sizeof(*ring->lines));
	errno = saved_errno;
	return ring->lines ? 0 : -ENOMEM;
}

static int descriptor_of(const struct memsc_ring *ring, unsigned int slot)
{
	return (int)memsc_entry_at(ring, slot)->args[0];
}

static unsigned int *bucket(struct memsc_ring *ring, int fd)
{
	return &ring->lines[(unsigned int)fd % BUCKETS];
}

int memsc_serial_last(struct memsc_ring *ring, int fd)
{
	unsigned int link = *bucket(ring, fd);

	while (link && descriptor_of(ring, link - 1) != fd)
		link = ring->calls[link - 1].serial.hashed;
	return (int)link - 1;
}

static void hash(struct memsc_ring *ring, int slot)
{
	unsigned int *first = bucket(ring, descriptor_of(ring, slot));

	ring->calls[slot].serial.hashed = *first;
	*first = slot + 1;
}

static void unhash(struct memsc_ring *ring, int slot)
{
	unsigned int *first = bucket(ring, descriptor_of(ring, slot)), link = *first;
	unsigned int rest = ring->calls[slot].serial.hashed;

	if (link == slot + 1U) {
		*first = rest;
		return;
	}
	while (ring->calls[link - 1].serial.hashed != slot + 1U)
		link = ring->calls[link - 1].serial.hashed;
	ring->calls[link - 1].serial.hashed = rest;
}

void memsc_serial_add(struct memsc_ring *ring, int slot, int before)
{
	ring->calls[slot].serial = (struct memsc_serial_links){ .before = before + 1 };
	if (before != MEMSC_NO_SLOT) {
		unhash(ring, before);
		ring->calls[before].serial.after = slot + 1;
	}
	hash(ring, slot);
	ring->serial_calls++;
	if (!(ring->unsubmitted & MEMSC_PREPARED_SERIAL))
		ring->prepared_serial = ring->calls[slot].handle;
	ring->unsubmitted |= MEMSC_PREPARED_SERIAL;
	/* Pairs with read_serial(), in another thread's exit(). */
	__atomic_store_n(&ring->calls[slot].flags, ring->calls[slot].flags | MEMSC_CALL_SERIAL,
			 __ATOMIC_RELEASE);
}

void memsc_serial_remove(struct memsc_ring *ring, int slot)
{
	struct memsc_serial_links links = ring->calls[slot].serial;

	if (links.before)
		ring->calls[links.before - 1].serial.after = links.after;
	if (links.after) {
		ring->calls[links.after - 1].serial.before = links.before;
	} else {
		unhash(ring, slot);
		if (links.before)
			hash(ring, (int)links.before - 1);
	}
	ring->serial_calls--;
}
