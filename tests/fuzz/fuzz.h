/* SPDX-License-Identifier: MIT */
/*
 * A fuzzer of the module's rings, outboxes and ioctls. main.c starts one round after another, each a
 * process whose every choice follows from the round's seed.
 *
 * A tame round keeps to the ring's protocol, so the outcome of each entry can be judged, and every
 * entry must end. A wild one also overwrites shared memory at random, and may wreck itself. It
 * must only leave the kernel well, die when killed, and run no call that is not allowed.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "guest.h"
#include "memsc_abi.h"
#include "seeded.h"
#include "stream.h"

/* Above the round's limit on descriptors, and kept across exec. */
enum {
	DEVICE_FD = 300,
	SELF_FD,
	TALLY_FD,
	STREAM_FD,
	METER_FD,
	MARK_FD,
	COUNTER_FD
};

/* A round moves between these two. */
enum {
	FIRST_USER = 60001,
	SECOND_USER
};

/* With a seed: go on with a round, after an exec. */
#define RESUME_OPTION "--resume"

/* What the supervisor and a round share. */
struct tally {
	pid_t supervisor;
	bool wild;
	char failure[256];
	uint64_t ended[MEMSC_CANCELED + 1]; /* entries, by state */
	uint64_t rings, ioctls, msyncs, scribbles, forks, execs, passes, flooded, deferred, metered;
	struct stream stream; /* from the round to the supervisor */
};

extern struct tally *tally;

#define COUNT(field) __atomic_fetch_add(&tally->field, 1, __ATOMIC_RELAXED)

/* A deadline. */
static inline uint64_t soon(void)
{
	return clock_ns() + below(2000000);
}

/* round.c */
__attribute__((noreturn)) void round_start(const char *root);
__attribute__((noreturn)) void round_resume(void);
__attribute__((noreturn, format(printf, 1, 2))) void round_fail(const char *format, ...);

/* In a wild round, nothing that the process sees can be relied on. */
#define REQUIRE(condition, ...)                   \
	do {                                      \
		if (!tally->wild && !(condition)) \
			round_fail(__VA_ARGS__);  \
	} while (0)

/* world.c: the descriptors and the memory that calls are aimed at. */
enum kind {
	ZERO,
	SMALL,
	ANY_FD,
	POLLED_FD,
	SOCKET_FD,
	TCP_FD,
	UDP_FD,
	PIPE_FD,
	LISTENER_FD,
	CLIENT_FD,
	FILE_FD,
	DIRECTORY_FD,
	EVENT_FD,
	BUFFER,
	LENGTH,
	OFFSET,
	VECTOR,
	MESSAGE,
	MESSAGE_FLAGS,
	ADDRESS,
	UDP_ADDRESS,
	ADDRESS_LENGTH,
	ADDRESS_OUT,
	LENGTH_OUT,
	FAMILY,
	SOCKET_TYPE,
	PATH,
	OPEN_FLAGS,
	COMMAND,
	FUTEX,
	FUTEX_COMMAND,
	WAIT_OPTIONS,
	NAP,
	POLL_SET,
	POLL_TIMEOUT,
};

void world_open_outside(void);
void world_map(void);
void world_open_inside(void);
void world_scribble(void);
void world_close_surplus(void);
uint64_t world_pick(enum kind kind);
uint64_t world_edge(void);

/* calls.c */
void calls_make(struct memsc_entry *steps, unsigned int count, bool ordered);
void calls_make_quick(struct memsc_entry *call);
void calls_make_brief(struct memsc_entry *call);
void calls_make_shot(struct memsc_entry *call);
void calls_make_forbidden(struct memsc_entry *call);
bool calls_may_wait(const struct memsc_entry *call);
void calls_judge(const struct memsc_entry *sent, const struct memsc_entry *ended, bool ordered);

/* ring.c */
#define USED_SLOTS 256

struct ring {
	struct memsc_create layout; /* all zero if there is no ring */
	struct memsc_control *control;
	struct memsc_entry *entries;
	unsigned int slots; /* that are used */
	unsigned int tail[MEMSC_STREAMS];
	unsigned int pending;
	unsigned int newest; /* the slot of the last unordered call */
	unsigned int stalls; /* looks in a row at which nothing had ended */
	struct slot {
		struct memsc_entry sent;
		bool held, ordered, first, last, stepped_over;
	} slot[USED_SLOTS];
};

void ring_create(struct ring *ring);
void ring_destroy(struct ring *ring);
void ring_post(struct ring *ring);
void ring_announce(struct ring *ring);
void ring_collect(struct ring *ring);
void ring_wait(struct ring *ring);
void ring_cancel_all(struct ring *ring);
void ring_request(struct ring *ring);
void ring_hand_over(struct ring *ring);
void ring_drain(struct ring *ring);

/* device.c */
void device_map(void);
long device_ioctl(unsigned long command, void *argument);
void device_sync_oddly(void);

/* flood.c */
void flood(struct ring *ring);

/* meter.c */
void meter_start(void);
void meter_abuse(void);

/* program.c. On a kernel without programs, their runs bounce and their ioctls fail. */
void program_load(void);
bool program_alone_holds_module(void);
void program_offer(const char *root, bool offered);
void program_forget(void);
int program_prepare(void);
void program_trap(void);

/* sends.c */
void sends_run(struct stream *lasting);
void sends_scribble(void);

/* abuse.c */
extern unsigned int newest_ring;

void abuse_device(void);
void abuse_mapping(const struct ring *ring);
void abuse_memory(const struct ring *ring);

/* context.c */
void context_change(void);

#endif
