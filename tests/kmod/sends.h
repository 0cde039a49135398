/* SPDX-License-Identifier: MIT */
/*
 * For the cases of deferred sends. The module may stop an outbox at any moment, which transmits its
 * bytes. So a case that needs them queued is a series of trials, each on a new connection. Every
 * trial must have the right outcome, and one that is seen to come too late does not count.
 */
#ifndef SENDS_H
#define SENDS_H

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "guest.h"
#include "raw.h"
#include "stream.h"

#define IPV4 "127.0.0.1"
#define IPV6 "::1"
#define TRIALS 4
#define SOME 100 /* bytes */

/* Shared with children. */
static struct trial {
	struct stream stream;
	bool late;
} * trial;

#define STREAM (&trial->stream)
#define CHANNEL stream_channel(STREAM)

/* For what a case needs to set up, and for children, whose expectations the harness misses. */
#define REQUIRE(condition)                                                   \
	do {                                                                 \
		if (!(condition))                                            \
			err(1, "%s:%d: %s", __FILE__, __LINE__, #condition); \
	} while (0)

static inline void begin_sends(void)
{
	trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	stream_device = open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC);
	REQUIRE(trial != MAP_FAILED && stream_device >= 0);
	pin_to(0);
}

static inline bool begin_trial(const char *address, int window)
{
	REQUIRE(stream_connect(STREAM, address, window));
	trial->late = false;
	return true;
}

static inline bool end_trial(void)
{
	stream_close(STREAM);
	return !trial->late;
}

#define EACH_TRIAL_AT(address, window) \
	for (int done = 0; done < TRIALS && begin_trial(address, window); done += end_trial())
#define EACH_TRIAL() EACH_TRIAL_AT(variant->address, 0)
#define CONNECT() begin_trial(variant->address, 0)

/* Runs a statement in a child, and waits for that to end well. */
#define RUN_CHILD(...)                        \
	do {                                  \
		pid_t child = fork();         \
                                              \
		if (!child) {                 \
			__VA_ARGS__;          \
			_exit(0);             \
		}                             \
		REQUIRE(!wait_status(child)); \
	} while (0)

/* Cases that run over IPv4 and over IPv6. */
#define SENDS_FIXTURE(name)                      \
	FIXTURE(name){};                         \
	FIXTURE_VARIANT(name)                    \
	{                                        \
		const char *address;             \
	};                                       \
	FIXTURE_VARIANT_ADD(name, ipv4){ IPV4 }; \
	FIXTURE_VARIANT_ADD(name, ipv6){ IPV6 }; \
	FIXTURE_SETUP(name)                      \
	{                                        \
		begin_sends();                   \
	}                                        \
	FIXTURE_TEARDOWN(name)                   \
	{                                        \
	}

static inline int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static inline int get_option(int fd, int level, int name)
{
	int value;

	REQUIRE(!getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }));
	return value;
}

static inline short events_of(int fd, short events, int milliseconds)
{
	struct pollfd polled = { fd, events, 0 };

	poll(&polled, 1, milliseconds);
	return polled.revents;
}

static inline struct memsc_stat own_stat(void)
{
	struct memsc_stat stat = { .pid = getpid() };

	REQUIRE(!ioctl(stream_device, MEMSC_IOC_STAT, &stat));
	return stat;
}

/* Whether a sender has come for a new send. Nothing else clears a ready bit. */
static inline bool sender_transmits(struct stream *stream)
{
	const unsigned int index = stream->fd % MEMSC_CHANNELS;

	stream_queue(stream, SOME);
	stream_announce(stream);
	REQUIRE(stream_arrives(stream));
	return !(LOAD(stream_outbox->ready[index / 64]) & 1ULL << index % 64);
}

/* Waits for @wanted, past refusals for a sender that is starved and grants to a running outbox. */
static inline long answer_becomes(long wanted)
{
	long answer;

	while ((answer = stream_ask(STREAM)) != wanted &&
	       (!answer || answer == MEMSC_BOUNCE_CROWDED))
		usleep(1000);
	return answer;
}

static inline void use_up_credit(void)
{
	const __u32 limit = LOAD(CHANNEL->limit);

	while (stream_is_open(STREAM) && stream_put(STREAM, 4096) != MEMSC_PUT_DIRECT) {
		REQUIRE((__s32)(limit - (LOAD(CHANNEL->state) >> MEMSC_CHANNEL_HEAD_SHIFT)) >= 0);
		REQUIRE(stream_arrives(STREAM));
	}
}

/*
 * The module looks at a holder only while the outbox runs, and an idle one stops within milliseconds.
 * So this restarts it for another socket until the holder is gone. Only if the module refuses that
 * too is the trial late.
 */
static inline void await_loss_of_channel(void)
{
	const __u32 limit = LOAD(CHANNEL->limit);
	struct stream other;
	long answer = 0;

	use_up_credit();
	REQUIRE(stream_connect(&other, IPV4, 0));
	while (LOAD(CHANNEL->holder) && (!answer || answer == MEMSC_BOUNCE_CROWDED)) {
		answer = stream_ask(&other);
		stream_announce(STREAM);
		usleep(1000);
		REQUIRE(LOAD(CHANNEL->limit) == limit);
	}
	trial->late = LOAD(CHANNEL->holder);
	stream_close(&other);
}

/*
 * Has a new process make @change while it holds a channel. Its earlier bytes must arrive, its credit
 * must never grow again, and it must lose the channel. Asking again must then give @answer.
 */
static inline void require_channel_lost(void (*change)(void), long answer, void (*undo)(void))
{
	EACH_TRIAL_AT(IPV4, 0) {
		RUN_CHILD({
			stream_queue(STREAM, SOME);
			change();
			await_loss_of_channel();
			REQUIRE(stream_arrives(STREAM));
			REQUIRE(answer ? stream_ask(STREAM) == answer : !answer_becomes(0));
		});
		if (undo)
			undo();
	}
}

#endif
