/* SPDX-License-Identifier: MIT */
/*
 * Runs each case through every way into the module, once with its restriction in place before the
 * ring is made, and once with it coming after a call has been forwarded.
 */
#ifndef WAY_H
#define WAY_H

#include <memsc.h>

#include "../kmod/raw.h"

enum way_kind {
	ORDERED,
	UNORDERED,
	LIBRARY
};

struct way {
	enum way_kind kind;
	bool is_open;
	int device;
	struct raw ring;
	unsigned int bounce; /* of the last call, or 0 if the module ran it */
};

static inline long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

#define MUST(call) must(call, #call)

static inline long trap(struct memsc_entry call)
{
	const __u64 *args = call.args;
	long result = syscall(call.nr, args[0], args[1], args[2], args[3], args[4], args[5]);

	return result < 0 ? -errno : result;
}

static inline long library_call(struct way *way, struct memsc_entry call)
{
	struct memsc_counters before, after;
	const __u64 *args = call.args;
	long result;

	memsc_get_counters(&before);
	result = memsc_retval(
		memsc_add(call.nr, args[0], args[1], args[2], args[3], args[4], args[5]));
	memsc_get_counters(&after);
	way->bounce = 0;
	for (unsigned int reason = 1; reason < MEMSC_BOUNCE_REASONS; reason++)
		if (after.bounced[reason] != before.bounced[reason])
			way->bounce = reason;
	if (after.served - before.served != !way->bounce)
		errx(1, "call %u was not either served or bounced", call.nr);
	return result;
}

static inline long raw_call_or_trap(struct way *way, struct memsc_entry call)
{
	int stream = way->kind == UNORDERED ? MEMSC_UNORDERED : MEMSC_ORDERED;
	struct raw *ring = &way->ring;
	unsigned int slot = raw_post_on(ring, stream, call);
	bool bounced = raw_spin(ring, slot) == MEMSC_BOUNCED;

	way->bounce = bounced ? ring->entries[slot].result : 0;
	if (!bounced)
		return ring->entries[slot].result;
	if (stream == MEMSC_ORDERED)
		ring->tail[stream] = slot;
	return trap(call);
}

static inline void way_open(struct way *way)
{
	if (way->kind != LIBRARY)
		raw_open_on(&way->ring, way->device, MEMSC_RING_UNORDERED, 64);
	else if (memsc_register())
		errx(1, "cannot register");
	way->is_open = true;
}

/* Makes the ring if there is none yet. A call that bounces is trapped, as the protocol asks. */
static inline long way_call(struct way *way, struct memsc_entry call)
{
	if (!way->is_open)
		way_open(way);
	return way->kind == LIBRARY ? library_call(way, call) : raw_call_or_trap(way, call);
}

/* The device is opened at once in any case, because the restriction may put it out of reach. */
static inline void way_begin(struct way *way, enum way_kind kind, bool registered)
{
	*way = (struct way){ .kind = kind, .device = MUST(open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC)) };
	setenv("MEMSC_BACKEND", "kmod", 1);
	if (registered && (way_call(way, CALL(getpid)) != getpid() || way->bounce))
		errx(1, "nothing is forwarded to begin with");
	if (!registered && kind == LIBRARY && !memsc_register())
		memsc_unregister();
}

/*
 * Workers that no longer fit may bounce the call until the owner has entered. Every try must have
 * the right result, the very first included.
 */
#define EXPECT_ENDS(expected, reason, call)                                   \
	do {                                                                  \
		int tries = 0;                                                \
                                                                              \
		do {                                                          \
			EXPECT_EQ(expected, way_call(WAY, call));             \
		} while (WAY->bounce == MEMSC_BOUNCE_CONTEXT && ++tries < 3); \
		EXPECT_EQ(reason, WAY->bounce);                               \
	} while (0)

#define EXPECT_FORWARDED(expected, call) EXPECT_ENDS(expected, 0, call)
#define EXPECT_BOUNCED(expected, reason, call) EXPECT_ENDS(expected, MEMSC_BOUNCE_##reason, call)

#define WAY_VARIANTS(name, label, kind)                           \
	FIXTURE_VARIANT_ADD(name, label##_before){ kind, false }; \
	FIXTURE_VARIANT_ADD(name, label##_after){ kind, true };

/* The caller adds FIXTURE_SETUP(), which calls WAY_BEGIN(), and FIXTURE_TEARDOWN(). */
#define WAY_FIXTURE(name)                        \
	FIXTURE(name)                            \
	{                                        \
		struct way way;                  \
	};                                       \
	FIXTURE_VARIANT(name)                    \
	{                                        \
		enum way_kind kind;              \
		bool registered;                 \
	};                                       \
	WAY_VARIANTS(name, ordered, ORDERED)     \
	WAY_VARIANTS(name, unordered, UNORDERED) \
	WAY_VARIANTS(name, library, LIBRARY)

#define WAY (&self->way)
#define WAY_BEGIN() way_begin(WAY, variant->kind, variant->registered)

#endif
