// SPDX-License-Identifier: MIT
/* The work of the soak test's processes, through libmemsc and the module. */
#include <errno.h>
#include <fcntl.h>
#include <memsc.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "soak.h"

#define BLOCKS 16
#define BLOCK_WORDS 512
#define STREAM_WORDS 16384
#define FLOOD_CALLS 4096
#define MODEST_CALLS 200

static void fill(uint64_t *words, size_t count)
{
	uint64_t word = random_bits();

	while (count--)
		*words++ = word = word * 6364136223846793005 + 1;
}

/* Depends on each word and its place. */
static uint64_t checksum(const uint64_t *words, size_t count)
{
	uint64_t sum = 0;

	while (count--)
		sum = (sum << 5 | sum >> 59) * 31 + *words++;
	return sum;
}

static void expect(const char *what, memsc_idx call, long wanted)
{
	long result = memsc_retval(call);

	CHECK(result == wanted, "%s gave %ld, not %ld", what, result, wanted);
}

static void begin(void)
{
	CHECK(memsc_get_backend() == MEMSC_BACKEND_KMOD, "cannot register with the module");
}

/* Returns the share of the thread's calls that the module has run, in percent. */
static unsigned int end(void)
{
	struct memsc_counters counters;

	CHECK(!memsc_get_counters(&counters), "no counters");
	totals->served += counters.served;
	totals->trapped += counters.trapped;
	memsc_unregister();
	return counters.served ? 100 * counters.served / (counters.served + counters.trapped) : 0;
}

/* Written in order, and read back by chains in any order. */
static void copy_through_file(void)
{
	uint64_t out[BLOCKS][BLOCK_WORDS], in[BLOCKS][BLOCK_WORDS] = { 0 };
	const long size = sizeof(*out);
	memsc_idx calls[BLOCKS];
	char name[32];
	long fd;

	snprintf(name, sizeof(name), "file-%d", gettid());
	fill(*out, BLOCKS * BLOCK_WORDS);
	fd = memsc_retval(memsc_add(SYS_openat, AT_FDCWD, name, O_WRONLY | O_CREAT, 0600));
	for (int i = 0; i < BLOCKS; i++)
		calls[i] = memsc_add(SYS_write, fd, out[i], size);
	expect("close", memsc_add(SYS_close, fd), 0);
	for (int i = 0; i < BLOCKS; i++) {
		const unsigned int opened = MEMSC_STEP_REF(0);
		const struct memsc_step steps[] = {
			{ SYS_openat, 0, { AT_FDCWD, (long)name, O_RDONLY }, NULL },
			{ SYS_pread64, opened, { 0, (long)in[i], size, i * size }, NULL },
			{ SYS_close, opened | MEMSC_STEP_CLEANUP, { 0 }, NULL },
		};

		expect("write", calls[i], size);
		calls[i] = memsc_add_chain(steps, COUNT_OF(steps), MEMSC_FOREVER);
	}
	for (int i = 0; i < BLOCKS; i++)
		expect("a chain", calls[i], size);
	expect("unlinkat", memsc_add(SYS_unlinkat, AT_FDCWD, name, 0), 0);
	CHECK(checksum(*in, BLOCKS * BLOCK_WORDS) == checksum(*out, BLOCKS * BLOCK_WORDS),
	      "a file has come back changed");
	totals->bytes += sizeof(in);
}

static void connect_over_tcp(int ends[2])
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t length = sizeof(address);
	memsc_idx accepting;

	CHECK(!bind(listener, (void *)&address, length) && !listen(listener, 1) &&
		      !getsockname(listener, (void *)&address, &length),
	      "cannot listen: %s", strerror(errno));
	accepting = memsc_add_async(SYS_accept4, listener, NULL, NULL, 0);
	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	expect("connect", memsc_add_async(SYS_connect, ends[1], &address, length), 0);
	ends[0] = memsc_retval(accepting);
	/* A reset leaves no socket waiting in the kernel, where it would pass for a leak. */
	setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(listener);
}

/* More than a pipe holds, so that both sides wait. */
static void copy_through_stream(void)
{
	uint64_t out[STREAM_WORDS], in[STREAM_WORDS] = { 0 };
	memsc_idx writing;
	int ends[2];

	if (one_in(3))
		connect_over_tcp(ends);
	else if (one_in(2) ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		err(1, "cannot make a stream");
	fill(out, STREAM_WORDS);
	writing = memsc_add_async(SYS_write, ends[1], out, sizeof(out));
	for (size_t done = 0; done < sizeof(in);) {
		size_t most = 1 + below(sizeof(in) - done);
		long got =
			memsc_retval(memsc_add_async(SYS_read, ends[0], (char *)in + done, most));

		CHECK(got > 0, "read gave %ld", got);
		done += got;
	}
	expect("a long write", writing, sizeof(out));
	expect("close", memsc_add(SYS_close, ends[0]), 0);
	expect("close", memsc_add(SYS_close, ends[1]), 0);
	CHECK(checksum(in, STREAM_WORDS) == checksum(out, STREAM_WORDS),
	      "a stream has come through changed");
	totals->bytes += sizeof(in);
}

/* Each call adds a bit of its own to a counter, so the sum shows which have run, and how often. */
static void race_cancels(void)
{
	uint64_t bits[24], reported = 0, counted = 0;
	int counter = eventfd(0, EFD_NONBLOCK);
	memsc_idx calls[COUNT_OF(bits)];

	for (size_t i = 0; i < COUNT_OF(bits); i++) {
		bits[i] = 1ULL << 2 * i;
		calls[i] =
			(one_in(2) ? memsc_add : memsc_add_async)(SYS_write, counter, &bits[i], 8L);
		if (one_in(3))
			memsc_cancel(calls[below(i + 1)]);
	}
	for (size_t i = 0; i < COUNT_OF(bits); i++) {
		long result = memsc_retval(calls[i]);

		CHECK(result == 8 || result == -ECANCELED, "a canceled write gave %ld", result);
		reported += result == 8 ? bits[i] : 0;
	}
	eventfd_read(counter, &counted);
	CHECK(counted == reported, "calls %#lx have run, but %#lx say so", counted, reported);
	close(counter);
}

static void *mix(void *seed)
{
	static void (*const units[])(void) = { copy_through_file, copy_through_stream,
					       race_cancels };

	seed_thread((uintptr_t)seed);
	begin();
	do {
		ANY_OF(units)();
		/* Lets the workers, and sometimes the scanner, fall asleep. */
		if (one_in(4))
			usleep(below(8000));
	} while (!totals->stop && !one_in(50));
	end();
	return NULL;
}

/* Threads come and go, and with them their rings. */
void load_steady(void)
{
	while (!totals->stop) {
		pthread_t thread;

		CHECK(!pthread_create(&thread, NULL, mix, (void *)random_bits()), "no thread");
		mix((void *)random_bits());
		pthread_join(thread, NULL);
	}
}

/* Appends 0, 1, 2 and so on until it is killed, while it defers sends and other calls wait. */
void load_victim(int journal)
{
	static const struct timespec long_time = { .tv_sec = 100000 };
	static char byte;
	int quiet[2];

	begin();
	CHECK(!pipe(quiet), "no pipe");
	if (one_in(2))
		memsc_add_async(SYS_read, quiet[0], &byte, 1L);
	if (one_in(2))
		memsc_add_async(SYS_nanosleep, &long_time, NULL);
	for (;;) {
		uint64_t records[32];
		memsc_idx calls[COUNT_OF(records)];
		unsigned int count = 1 + below(COUNT_OF(records));

		for (unsigned int i = 0; i < count; i++) {
			records[i] = totals->posted++;
			calls[i] = memsc_add(SYS_write, journal, &records[i], sizeof(*records));
		}
		for (unsigned int i = 0; i < count; i++) {
			expect("appending", calls[i], sizeof(*records));
			totals->confirmed++;
		}
		sends_burst(&totals->stream);
	}
}

/* For a victim that has been reaped. */
void journal_check(int journal)
{
	uint64_t records[512], count = 0;
	ssize_t size;

	while ((size = pread(journal, records, sizeof(records), count * sizeof(*records))) > 0) {
		CHECK(size % sizeof(*records) == 0, "a record is torn");
		for (size_t i = 0; i < size / sizeof(*records); i++, count++)
			CHECK(records[i] == count, "record %lu is %lu", count, records[i]);
	}
	CHECK(count >= totals->confirmed && count <= totals->posted,
	      "%lu records, of %lu that were confirmed and %lu posted", count, +totals->confirmed,
	      +totals->posted);
}

static void say_ready(int fd)
{
	CHECK(write(fd, "", 1) == 1, "cannot report to the parent");
}

/* Keeps its ring full. */
void load_flood(int ready)
{
	static memsc_idx calls[FLOOD_CALLS];
	const pid_t self = getpid();

	begin();
	CHECK(!memsc_reserve(FLOOD_CALLS), "cannot grow a ring");
	for (unsigned long i = 0; !totals->stop; i++) {
		memsc_idx *call = &calls[i % FLOOD_CALLS];

		if (i >= FLOOD_CALLS)
			expect("getpid", *call, self);
		*call = (i % 2 ? memsc_add : memsc_add_async)(SYS_getpid);
		if (i == FLOOD_CALLS)
			say_ready(ready);
	}
	end();
}

void load_modest(void)
{
	uint64_t longest = 0;

	begin();
	for (int i = 0; i < MODEST_CALLS; i++) {
		uint64_t start = clock_ns(), took;

		expect("getpid", memsc_add(SYS_getpid), getpid());
		took = clock_ns() - start;
		longest = took > longest ? took : longest;
	}
	CHECK(end() == 100, "beside a flood, calls were handed back");
	CHECK(longest < patience_ns() / 10, "a flood has starved a call for %lu ms",
	      longest / 1000000);
	printf("beside a flood, the slowest of %d calls took %lu ms\n", MODEST_CALLS,
	       longest / 1000000);
}

/* One of many that are registered at once. It goes on when @go is closed. */
void load_member(int ready, int go)
{
	char byte;

	begin();
	expect("getpid", memsc_add(SYS_getpid), getpid());
	say_ready(ready);
	expect("waiting", memsc_add_async(SYS_read, go, &byte, 1L), 0);
	race_cancels();
	CHECK(end() == 100, "in a crowd, calls were handed back");
}
