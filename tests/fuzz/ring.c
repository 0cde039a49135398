// SPDX-License-Identifier: MIT
/* An owner that keeps to the protocol, in every way that it allows. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

#define SHARED (MEMSC_RING_UNORDERED | MEMSC_RING_SHARED)

static void use_slots(struct ring *ring, unsigned int slots)
{
	ring->slots = slots < USED_SLOTS ? slots : USED_SLOTS;
}

void ring_create(struct ring *ring)
{
	struct memsc_create create = {
		.abi_version = MEMSC_ABI_VERSION,
		.flags = ONE_OF(0, MEMSC_RING_UNORDERED, MEMSC_RING_UNORDERED, MEMSC_RING_UNORDERED,
				SHARED, SHARED | MEMSC_RING_BATCH),
		.slots = below(200),
	};
	long error;

	if (!(create.flags & MEMSC_RING_BATCH) && one_in(8))
		create.flags |= MEMSC_RING_WATCHED;
	if (one_in(2))
		create.flags |= MEMSC_RING_ADAPTIVE;
	if ((create.flags & MEMSC_RING_SHARED) && one_in(2))
		create.flags |= MEMSC_RING_LABELS;
	error = device_ioctl(MEMSC_IOC_CREATE, &create);
	REQUIRE(!error, "cannot make a ring with flags %#x: %s", create.flags, strerror(-error));
	if (error)
		_exit(0);
	*ring = (struct ring){
		.layout = create,
		.control = (void *)create.address,
		.entries = (void *)(create.address + create.entries_offset),
		.tail = { MEMSC_ORDERED, MEMSC_UNORDERED },
	};
	use_slots(ring, create.slots);
	STORE(newest_ring, create.id);
	COUNT(rings);
}

void ring_destroy(struct ring *ring)
{
	int failed = munmap(ring->control, ring->layout.size);

	REQUIRE(!failed, "cannot unmap a ring: %s", strerror(errno));
	ring->layout = (struct memsc_create){ 0 };
}

static long enter(struct ring *ring, unsigned int flags, unsigned int slot)
{
	struct memsc_enter enter = { ring->layout.id, flags, slot, .deadline = soon() };
	long result = device_ioctl(MEMSC_IOC_ENTER, &enter);

	REQUIRE(!result || result == -EINTR || result == -ETIMEDOUT,
		"entering a ring of kind %#x with %#x: %s", ring->layout.flags, flags,
		strerror(-result));
	return result;
}

static long request(struct ring *ring, unsigned long command, int value)
{
	return device_ioctl(command, &(struct memsc_request){ ring->layout.id, value, 0 });
}

static bool has_stream(const struct ring *ring, enum memsc_stream_id stream)
{
	return stream == MEMSC_ORDERED ? !(ring->layout.flags & MEMSC_RING_SHARED) :
					 ring->layout.flags & MEMSC_RING_UNORDERED;
}

/* Enters only if the protocol says to, or it would hide a lost wake-up. */
void ring_announce(struct ring *ring)
{
	struct memsc_board *boards = (void *)(ring->layout.address + ring->layout.boards_offset);
	unsigned int needs = LOAD(ring->control->needs);

	if (needs & MEMSC_NEED_ANNOUNCE) {
		struct memsc_board *board = &boards[LOAD(ring->control->board) % MEMSC_BOARDS];
		unsigned int bit = LOAD(ring->control->bit) % MEMSC_BOARD_RINGS;

		__atomic_fetch_or(&board->rings[bit / 64], 1ULL << bit % 64, __ATOMIC_SEQ_CST);
		__atomic_fetch_or(&board->summary, 1ULL << bit / 64, __ATOMIC_SEQ_CST);
		needs = LOAD(board->doorbell);
	}
	if (needs)
		enter(ring, has_stream(ring, MEMSC_ORDERED) && one_in(8) ? MEMSC_ENTER_IF_SPARE : 0,
		      0);
}

static unsigned int free_slot(const struct ring *ring, unsigned int after)
{
	unsigned int slot = one_in(16) ? below(ring->slots) : after;

	while (ring->slot[slot].held || slot == ring->tail[0] || slot == ring->tail[1])
		slot = (slot + 1) % ring->slots;
	return slot;
}

static void post_chain(struct ring *ring, enum memsc_stream_id stream, struct memsc_entry *steps,
		       unsigned int count)
{
	unsigned int slots[MEMSC_MAX_CHAIN + 1];

	for (unsigned int i = 0; i < count; i++) {
		slots[i] = ring->tail[stream];
		steps[i].next = ring->tail[stream] = free_slot(ring, slots[i]);
		steps[i].flags |= i + 1 < count ? MEMSC_ENTRY_LINK : 0;
		ring->slot[slots[i]] = (struct slot){
			.sent = steps[i],
			.held = true,
			.ordered = stream == MEMSC_ORDERED,
			.first = !i,
			.last = i + 1 == count,
		};
		ring->entries[slots[i]] = steps[i];
	}
	if (stream == MEMSC_UNORDERED)
		ring->newest = slots[0];
	ring->pending += count;
	while (count--)
		STORE(ring->entries[slots[count]].state, MEMSC_POSTED);
}

static enum memsc_stream_id any_stream(const struct ring *ring)
{
	enum memsc_stream_id stream = one_in(3) ? MEMSC_ORDERED : MEMSC_UNORDERED;

	return has_stream(ring, stream) ? stream : !stream;
}

/* Turns a lone unordered call into a shot, or into the follower of another. */
static void vary(struct ring *ring, struct memsc_entry *call)
{
	if (one_in(4)) {
		calls_make_shot(call);
		__atomic_fetch_or(&ring->control->buffers[below(3)], 1ULL << below(64),
				  __ATOMIC_SEQ_CST);
	} else {
		call->flags = MEMSC_ENTRY_AFTER;
		call->after = one_in(16) ? below(2 * ring->slots) : ring->newest;
	}
}

void ring_post(struct ring *ring)
{
	enum memsc_stream_id stream = any_stream(ring);

	for (int left = 1 + below(24); left--;) {
		/* One step too many makes a broken chain, at which the stream stays. */
		unsigned int most = one_in(4) ? MEMSC_MAX_CHAIN + tally->wild : 4;
		unsigned int count = stream == MEMSC_UNORDERED && one_in(4) ? 1 + below(most) : 1;
		struct memsc_entry steps[MEMSC_MAX_CHAIN + 1];

		if (ring->pending + count + MEMSC_STREAMS >= ring->slots)
			break;
		do
			calls_make(steps, count, stream == MEMSC_ORDERED);
		while ((ring->layout.flags & MEMSC_RING_BATCH) && !calls_may_wait(steps) &&
		       !one_in(16));
		/* Last, so that no step takes its result for a descriptor. */
		if (one_in(200)) {
			steps[count - 1].nr = MEMSC_NR_RUN;
			steps[count - 1].flags &= MEMSC_ENTRY_DEADLINE;
			steps[count - 1].args[0] = program_prepare();
		}
		if (stream == MEMSC_UNORDERED && count == 1 && one_in(4))
			vary(ring, steps);
		post_chain(ring, stream, steps, count);
	}
	ring_announce(ring);
}

static void step_over(struct ring *ring, unsigned int slot)
{
	ring->slot[slot].stepped_over = true;
	STORE(ring->entries[slot].cancel, 1);
	STORE(ring->entries[slot].state, MEMSC_POSTED);
	ring_announce(ring);
}

static void take_completions(struct ring *ring)
{
	__u64 *done = (void *)(ring->layout.address + ring->layout.done_offset);

	if (!has_stream(ring, MEMSC_UNORDERED))
		return;
	STORE(ring->control->done_summary[0], 0);
	for (unsigned int word = 0; word < USED_SLOTS / 64; word++)
		STORE(done[word], 0);
	STORE(ring->control->notify, 1);
}

/* Returns whether the chain goes on. */
static bool collect_entry(struct ring *ring, unsigned int at)
{
	struct memsc_entry ended = ring->entries[at];
	struct slot *slot = &ring->slot[at];

	if (slot->stepped_over)
		REQUIRE(ended.state == MEMSC_CANCELED, "a skipped entry has state %u", ended.state);
	else
		calls_judge(&slot->sent, &ended, slot->ordered);
	if (slot->ordered && ended.state == MEMSC_BOUNCED) {
		step_over(ring, at);
		return false;
	}
	slot->held = false;
	ring->pending--;
	return !slot->last && ring->slot[slot->sent.next].held;
}

void ring_collect(struct ring *ring)
{
	take_completions(ring);
	ring->stalls += !!ring->pending;
	for (unsigned int first = 0; first < ring->slots; first++) {
		unsigned int at = first;

		/* Until its first entry has ended, a chain is the kernel's. */
		if (!ring->slot[at].held || !ring->slot[at].first ||
		    LOAD(ring->entries[at].state) == MEMSC_POSTED)
			continue;
		while (collect_entry(ring, at))
			at = ring->slot[at].sent.next;
		ring->stalls = 0;
	}
}

/* One that is in flight, if there is any. */
static unsigned int any_slot(const struct ring *ring)
{
	unsigned int slot = below(ring->slots);

	for (unsigned int i = 0; i < ring->slots && !ring->slot[slot].held; i++)
		slot = (slot + 1) % ring->slots;
	return slot;
}

/* The round's timer ends a wait that has no deadline. */
void ring_wait(struct ring *ring)
{
	unsigned int flags = one_in(16) ? 0 : MEMSC_ENTER_DEADLINE;

	if (has_stream(ring, MEMSC_UNORDERED) && (!has_stream(ring, MEMSC_ORDERED) || one_in(2)))
		flags |= MEMSC_ENTER_WAIT_DONE;
	else
		flags |= MEMSC_ENTER_WAIT_SLOT | (one_in(2) ? MEMSC_ENTER_AS_CALL : 0);
	enter(ring, flags, any_slot(ring));
}

void ring_cancel_all(struct ring *ring)
{
	for (unsigned int slot = 0; slot < ring->slots; slot++) {
		long status;

		if (!ring->slot[slot].held || !ring->slot[slot].first)
			continue;
		status = request(ring, MEMSC_IOC_CANCEL, slot);
		REQUIRE(status >= 0 && status <= MEMSC_CANCEL_RUNNING, "a cancel gave %ld", status);
	}
}

void ring_request(struct ring *ring)
{
	long result;

	switch (below(8)) {
	case 0:
		result = request(ring, MEMSC_IOC_GROW, below(one_in(16) ? 5000 : USED_SLOTS));
		if (result > 0)
			use_slots(ring, result);
		break;
	case 1:
		request(ring, MEMSC_IOC_EVENTFD, one_in(4) ? -1 : (int)world_pick(EVENT_FD));
		break;
	default:
		request(ring, MEMSC_IOC_CANCEL, any_slot(ring));
	}
}

struct visit {
	struct ring *ring;
	uint64_t seed;
};

static void change_hands(struct ring *ring, unsigned long command)
{
	long error = request(ring, command, 0);

	REQUIRE(!error, "a ring cannot change hands: %s", strerror(-error));
}

/* A thread that gives a released ring its rights, perhaps after using it, and exits. */
static void *visit_ring(void *argument)
{
	const struct visit *visit = argument;
	struct ring *ring = visit->ring;

	seed_thread(visit->seed);
	if (!one_in(4)) {
		change_hands(ring, MEMSC_IOC_ACQUIRE);
		ring_post(ring);
		ring_request(ring);
		ring_collect(ring);
	}
	change_hands(ring, MEMSC_IOC_RELEASE);
	usleep(below(500));
	return NULL;
}

void ring_hand_over(struct ring *ring)
{
	struct visit visit = { ring, random_bits() };
	pthread_t thread;

	if (!has_stream(ring, MEMSC_ORDERED) || !has_stream(ring, MEMSC_UNORDERED))
		return;
	change_hands(ring, MEMSC_IOC_RELEASE);
	if (!pthread_create(&thread, NULL, visit_ring, &visit))
		pthread_join(thread, NULL);
	usleep(below(500));
	change_hands(ring, MEMSC_IOC_ACQUIRE);
}

/* Never returns if an entry is lost. The supervisor then reports the round as hung. */
void ring_drain(struct ring *ring)
{
	struct memsc_entry last;

	ring_collect(ring);
	ring_cancel_all(ring);
	for (ring_collect(ring); ring->pending; ring_collect(ring))
		ring_wait(ring);

	calls_make_quick(&last);
	post_chain(ring, any_stream(ring), &last, 1);
	ring_announce(ring);
	for (ring_collect(ring); ring->pending; ring_collect(ring))
		usleep(200);
}
