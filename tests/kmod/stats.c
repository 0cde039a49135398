// SPDX-License-Identifier: MIT
/* What an onlooker can learn: each process's counts, and the tracepoints. */
#include <linux/perf_event.h>
#include <limits.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>

#include "raw.h"

#define TRACING "/sys/kernel/tracing/"

RING_FIXTURE(stats)

static long ask(struct raw *ring, pid_t pid, unsigned int flags, struct memsc_stat *stat)
{
	*stat = (struct memsc_stat){ .pid = pid, .flags = flags };
	return raw_ioctl(ring, MEMSC_IOC_STAT, stat);
}

TEST_F(stats, calls_bounces_and_batches_are_counted_exactly)
{
	struct memsc_entry steps[] = { CALL(getpid), CALL(gettid), CALL(getpid) };
	struct memsc_stat stat;
	unsigned int slots[9];

	for (int i = 0; i < 9; i++)
		slots[i] = raw_fill(RING, MEMSC_ORDERED, CALL(getpid));
	for (int i = 9; i--;)
		RING->entries[slots[i]].state = MEMSC_POSTED;
	ASSERT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, slots[8]));
	ASSERT_EQ(0, ask(RING, getpid(), 0, &stat));
	EXPECT_EQ(9, stat.calls);
	/* A worker that is preempted comes back for the rest. */
	EXPECT_LE(1, stat.batches);
	EXPECT_GT(9, stat.batches);
	EXPECT_EQ(1, stat.enters);

	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(gettid)));
	EXPECT_EQ(BOUNCED(INVALID),
		  raw_result(RING, raw_post_async(RING, with(MEMSC_ENTRY_NOWAIT, CALL(getpid)))));
	raw_post_chain(RING, steps, 3, slots);
	EXPECT_EQ(getpid(), raw_result(RING, slots[0]));
	ASSERT_EQ(0, ask(RING, getpid(), 0, &stat));
	EXPECT_EQ(10, stat.calls);
	EXPECT_EQ(3, stat.bounces[MEMSC_BOUNCE_CALL]);
	EXPECT_EQ(1, stat.bounces[MEMSC_BOUNCE_INVALID]);
	EXPECT_EQ(1, stat.rings);
	EXPECT_EQ(count_workers(), stat.workers);
	EXPECT_GE(now_ns(), stat.since);
}

TEST_F(stats, counts_outlive_their_rings_and_workers)
{
	struct memsc_stat stat;
	struct raw other;

	raw_open(&other, 0, 64);
	ASSERT_EQ(getpid(), raw_call(&other, CALL(getpid)));
	AWAIT(LOAD(raw_board(&other)->doorbell));
	raw_unmap(&other);
	AWAIT(!count_workers());
	ASSERT_EQ(0, ask(RING, getpid(), 0, &stat));
	EXPECT_EQ(1, stat.calls);
	EXPECT_EQ(0, stat.workers);
	EXPECT_LT(0, stat.worker_ns);
}

static pid_t start_as(uid_t user, int device, int ready[2])
{
	pid_t child = fork();
	struct raw ring;
	char byte;

	if (child)
		return read(ready[0], &byte, 1) == 1 ? child : -1;
	if (setgid(user) || setuid(user) || prctl(PR_SET_DUMPABLE, 1) ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL))
		_exit(1);
	raw_open_on(&ring, device, 0, 64);
	_exit(write(ready[1], "x", 1) + pause());
}

TEST_F(stats, users_see_only_their_own_processes)
{
	pid_t first = start_as(NOBODY, RING->fd, self->pipe);
	pid_t second = start_as(NOBODY - 1, RING->fd, self->pipe);
	pid_t root = getpid(), onlooker;
	struct memsc_stat stat;

	ASSERT_EQ(0, ask(RING, root, MEMSC_STAT_NEXT, &stat));
	EXPECT_EQ(first, stat.pid);
	ASSERT_EQ(0, ask(RING, first, MEMSC_STAT_NEXT, &stat));
	EXPECT_EQ(second, stat.pid);
	EXPECT_EQ(-ESRCH, ask(RING, second, MEMSC_STAT_NEXT, &stat));

	onlooker = fork();
	if (!onlooker)
		_exit(setgid(NOBODY) || setuid(NOBODY) || ask(RING, 0, MEMSC_STAT_NEXT, &stat) ||
		      stat.pid != first || ask(RING, first, MEMSC_STAT_NEXT, &stat) != -ESRCH ||
		      ask(RING, second, 0, &stat) != -ESRCH || ask(RING, root, 0, &stat) != -ESRCH);
	EXPECT_EQ(0, wait_status(onlooker));

	ASSERT_EQ(0, unshare(CLONE_NEWPID));
	onlooker = fork();
	if (!onlooker)
		_exit(ask(RING, 0, MEMSC_STAT_NEXT, &stat) != -ESRCH ||
		      ask(RING, 0, 0, &stat) != -ESRCH);
	EXPECT_EQ(0, wait_status(onlooker));
	kill(first, SIGKILL);
	kill(second, SIGKILL);
	wait_status(first);
	wait_status(second);
}

TEST_F(stats, bad_questions_are_refused)
{
	struct memsc_stat stat;

	EXPECT_EQ(-EINVAL, ask(RING, getpid(), 2, &stat));
	EXPECT_EQ(-EINVAL, ask(RING, -1, 0, &stat));
	EXPECT_EQ(-ESRCH, ask(RING, 1, 0, &stat));
	EXPECT_EQ(-ESRCH, ask(RING, INT_MAX, MEMSC_STAT_NEXT, &stat));
	EXPECT_EQ(-EFAULT, raw_ioctl(RING, MEMSC_IOC_STAT, NULL));
}

static __attribute__((format(printf, 1, 2))) bool traced(const char *format, ...)
{
	static char trace[16384];
	int fd = open(TRACING "trace", O_RDONLY);
	ssize_t length = 0, size;
	va_list arguments;
	char line[128];

	while ((size = read(fd, trace + length, sizeof(trace) - 1 - length)) > 0)
		length += size;
	trace[length] = 0;
	close(fd);
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	return strstr(trace, line);
}

static void *make_traced_calls(void *device)
{
	struct raw ring;

	raw_open_on(&ring, (long)device, MEMSC_RING_UNORDERED, 64);
	raw_call(&ring, CALL(fsync, 0x100, 2, 3, 4, 5, 6));
	raw_spin(&ring, raw_post_async(&ring, CALL(close, 0x100)));
	raw_call(&ring, CALL(gettid));
	raw_spin(&ring, raw_post_async(&ring, CALL(tgkill)));
	return (void *)(long)gettid();
}

TEST_F(stats, tracepoints_name_the_thread_that_posted)
{
	int tid;

	write_file(TRACING "events/memsc/enable", "1");
	tid = (long)run_thread(make_traced_calls, (void *)(long)RING->fd);
	write_file(TRACING "events/memsc/enable", "0");
	EXPECT_TRUE(
		traced("memsc_call: tid=%d nr=%d args=100,2,3,4,5,6 result=-9", tid, SYS_fsync));
	EXPECT_TRUE(
		traced("memsc_call: tid=%d nr=%d args=100,0,0,0,0,0 result=-9", tid, SYS_close));
	EXPECT_TRUE(traced("memsc_bounce: tid=%d nr=%d reason=call", tid, SYS_gettid));
	EXPECT_TRUE(traced("memsc_bounce: tid=%d nr=%d reason=call", tid, SYS_tgkill));
}

/* The longest duration of the traced calls with that number. */
static unsigned long long longest_traced(int nr)
{
	FILE *trace = fopen(TRACING "trace", "r");
	unsigned long long longest = 0, ns;
	char line[256];
	int found;

	while (fgets(line, sizeof(line), trace))
		if (sscanf(strstr(line, "memsc_call: ") ?: "", "%*s %*s nr=%d %*s %*s ns=%llu",
			   &found, &ns) == 2 &&
		    found == nr && ns > longest)
			longest = ns;
	fclose(trace);
	return longest;
}

TEST_F(stats, a_traced_calls_duration_includes_its_sleep_and_no_earlier_time)
{
	const struct timespec time = { .tv_nsec = 20000000 };
	const struct itimerspec timer = { .it_value = time };
	int fd = timerfd_create(CLOCK_MONOTONIC, 0), slot;
	__u64 start, expirations, ordered, unordered;
	struct raw ring;

	raw_open_on(&ring, RING->fd, MEMSC_RING_UNORDERED, 64);
	write_file(TRACING "events/memsc/memsc_call/enable", "1");
	write_file(TRACING "events/memsc/memsc_work/enable", "1");
	usleep(20000);
	start = now_ns();
	ASSERT_EQ(0, raw_call(&ring, CALL(nanosleep, (long)&time)));
	ordered = now_ns() - start;

	/* This call waits without a worker, and for the whole time once it is seen to have begun. */
	start = now_ns();
	slot = raw_post_async(&ring, CALL(read, fd, (long)&expirations, sizeof(expirations)));
	AWAIT(traced("memsc_work: tid=%d label=0 work=call nr=%d\n", gettid(), SYS_read));
	ASSERT_EQ(0, timerfd_settime(fd, 0, &timer, NULL));
	ASSERT_EQ(sizeof(expirations), raw_result(&ring, slot));
	unordered = now_ns() - start;
	write_file(TRACING "events/memsc/enable", "0");

	EXPECT_GE(longest_traced(SYS_nanosleep), time.tv_nsec);
	EXPECT_LE(longest_traced(SYS_nanosleep), ordered);
	EXPECT_GE(longest_traced(SYS_read), time.tv_nsec);
	EXPECT_LE(longest_traced(SYS_read), unordered);
}

TEST_F(stats, perf_sees_a_forwarded_call_with_the_posting_threads_id)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attributes),
		.config = atoi(first_line(TRACING "events/memsc/memsc_call/id")),
	};
	int events[2];
	char filter[64];
	__u64 count;

	/* Counting on the dedicated core, for this thread and for no thread. */
	for (int i = 0; i < 2; i++) {
		events[i] = syscall(SYS_perf_event_open, &attributes, -1, 1, -1, 0);
		snprintf(filter, sizeof(filter), "tid == %d && nr == %d", i ? gettid() : 0,
			 SYS_getppid);
		ASSERT_EQ(0, ioctl(events[i], PERF_EVENT_IOC_SET_FILTER, filter));
	}
	for (int i = 0; i < 5; i++)
		ASSERT_EQ(getppid(), raw_call(RING, CALL(getppid)));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(sizeof(count), read(events[i], &count, sizeof(count)));
		EXPECT_EQ(i * 5, count);
	}
}

TEST_HARNESS_MAIN
