// SPDX-License-Identifier: MIT
/* Meters. Page faults are the measure here, since their number does not depend on speed. */
#include <linux/perf_event.h>
#include <memsc_meter_abi.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "guest.h"
#include "stream.h"
#include "support.h"

#define PAGE 4096L
#define NOBODY 65534
#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define FAULTS 0
#define CLOCK 1

static struct perf_event_attr software(int config)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .config = config };
}

static int add_event(struct memsc_meter *meter, struct perf_event_attr event)
{
	return memsc_meter_add_event(meter, &event);
}

/* The sum of the rows of one kind; of any thread or call if @tid or @sysno is -1. */
static struct memsc_usage sum(const struct memsc_reading *reading, int tid, int kind, int sysno)
{
	struct memsc_usage total = { 0 };

	for (size_t i = 0; i < reading->count; i++) {
		const struct memsc_usage *row = &reading->rows[i];

		if ((tid >= 0 && row->tid != tid) || (int)row->kind != kind ||
		    (sysno >= 0 && row->sysno != sysno))
			continue;
		strcpy(total.name, row->name);
		total.pid = row->pid;
		total.calls += row->calls;
		total.ns += row->ns;
		for (int event = 0; event < MEMSC_MAX_EVENTS; event++)
			total.events[event] += row->events[event];
	}
	return total;
}

static char *new_pages(long count)
{
	char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	return pages;
}

static void touch(long count)
{
	volatile char *pages = new_pages(count);

	for (long i = 0; i < count; i++)
		pages[i * PAGE] = 1;
}

FIXTURE(meters)
{
	struct memsc_meter *meter;
	struct memsc_reading reading;
	long paranoid;
};

FIXTURE_SETUP(meters)
{
	self->paranoid = read_number(PARANOID, "");
	ASSERT_EQ(0, memsc_meter_open(&self->meter, 0));
	ASSERT_EQ(FAULTS, add_event(self->meter, software(PERF_COUNT_SW_PAGE_FAULTS)));
	ASSERT_EQ(CLOCK, add_event(self->meter, software(PERF_COUNT_SW_TASK_CLOCK)));
}

FIXTURE_TEARDOWN(meters)
{
	memsc_meter_close(self->meter);
	write_text(PARANOID, "%ld", self->paranoid);
}

#define READ() ASSERT_EQ(0, memsc_meter_read(self->meter, &self->reading))
#define SUM(tid, kind, sysno) sum(&self->reading, tid, MEMSC_USAGE_##kind, sysno)

struct side {
	const char *name;
	long count;
	int tid;
};

/* Takes @count faults itself, and has a worker take one in each of @count calls of two kinds. */
static void *fault_in_calls(void *argument)
{
	struct side *side = argument;
	char *pages = new_pages(2 * side->count);
	int zero = open("/dev/zero", O_RDONLY);

	side->tid = gettid();
	prctl(PR_SET_NAME, side->name);
	/* Such a ring never makes a sparse call itself. */
	if (memsc_register_flags(MEMSC_SPIN))
		abort();
	touch(side->count);
	for (long i = 0; i < side->count; i++, pages += 2 * PAGE) {
		memsc_idx ordered = memsc_add(SYS_read, zero, pages, 1L);
		memsc_idx unordered = memsc_add_async(SYS_pread64, zero, pages + PAGE, 1L, 0L);

		if (memsc_retval(ordered) != 1 || memsc_retval(unordered) != 1)
			abort();
	}
	return NULL;
}

TEST_F(meters, threads_that_share_workers_are_each_charged_their_own_calls)
{
	struct side sides[] = { { "heavy", 600, 0 }, { "light", 200, 0 } };
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, fault_in_calls, &sides[i]));
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	READ();
	for (struct side *side = sides; side < sides + 2; side++) {
		struct memsc_usage own = SUM(side->tid, OWN, -1);
		const int calls[] = { SYS_read, SYS_pread64 };

		EXPECT_STREQ(side->name, own.name);
		EXPECT_EQ(getpid(), own.pid);
		EXPECT_GE(own.events[FAULTS], side->count);
		EXPECT_LT(own.events[FAULTS], side->count + 100);
		for (int i = 0; i < 2; i++) {
			struct memsc_usage call = SUM(side->tid, CALL, calls[i]);

			EXPECT_EQ(side->count, call.calls);
			EXPECT_EQ(side->count, call.events[FAULTS]);
			EXPECT_GT(call.ns, 0);
		}
	}
	EXPECT_GT(SUM(0, WORKER_POLLING, -1).ns, 0);
	EXPECT_EQ(0, SUM(0, WORKER_POLLING, -1).events[FAULTS]);
	EXPECT_EQ(0, self->reading.partial_events);
}

static void *fault_and_yield(void *argument)
{
	struct side *side = argument;

	side->tid = gettid();
	for (int i = 0; i < 200; i++) {
		touch(side->count);
		sched_yield();
	}
	return NULL;
}

/* The kernel exchanges the events of such threads when it switches from one to the other. */
TEST_F(meters, threads_that_take_turns_on_a_cpu_keep_their_counts_apart)
{
	struct side sides[] = { { .count = 1 }, { .count = 4 }, { .count = 7 } };
	pthread_t threads[2];
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(cpus), &cpus));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, fault_and_yield, &sides[i]));
	fault_and_yield(&sides[2]);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	READ();
	for (struct side *side = sides; side < sides + 3; side++) {
		EXPECT_GE(SUM(side->tid, OWN, -1).events[FAULTS], 200 * side->count);
		EXPECT_LT(SUM(side->tid, OWN, -1).events[FAULTS], 200 * side->count + 100);
	}
}

TEST_F(meters, a_reading_has_only_what_is_new)
{
	touch(500);
	READ();
	EXPECT_GE(SUM(gettid(), OWN, -1).events[FAULTS], 500);
	READ();
	EXPECT_LT(SUM(gettid(), OWN, -1).events[FAULTS], 100);
}

TEST_F(meters, a_call_that_waits_is_counted_once)
{
	memsc_idx call;
	int ends[2];
	char byte;

	ASSERT_EQ(0, memsc_register_flags(MEMSC_SPIN));
	ASSERT_EQ(0, pipe(ends));
	call = memsc_add_async(SYS_read, ends[0], &byte, 1L);
	do {
		READ();
	} while (!SUM(gettid(), CALL, SYS_read).ns);
	EXPECT_EQ(0, SUM(gettid(), CALL, SYS_read).calls);
	ASSERT_EQ(1, write(ends[1], "x", 1));
	ASSERT_EQ(1, memsc_retval(call));
	READ();
	EXPECT_EQ(1, SUM(gettid(), CALL, SYS_read).calls);
}

TEST_F(meters, deferred_sends_are_charged_to_the_thread_that_made_them)
{
	struct memsc_usage sends = { 0 }, polling = { 0 };
	struct stream stream;

	stream_device = open(MEMSC_DEVICE, O_RDWR);
	ASSERT_TRUE(stream_connect(&stream, "127.0.0.1", 0));
	/* The review may transmit in the sender's place. */
	while (!sends.calls || !polling.ns) {
		stream_queue(&stream, 100);
		stream_announce(&stream);
		ASSERT_TRUE(stream_arrives(&stream));
		READ();
		EXPECT_EQ(SUM(-1, SENDS, -1).ns, SUM(gettid(), SENDS, -1).ns);
		sends = sends.calls ? sends : SUM(gettid(), SENDS, -1);
		polling = polling.ns ? polling : SUM(0, SENDER_POLLING, -1);
	}
	EXPECT_TRUE(self->reading.sender_events);
	EXPECT_GT(sends.ns, 0);
	EXPECT_GT(sends.events[CLOCK], 0);
	EXPECT_EQ(getpid(), polling.pid);
}

static int wait_for(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

#define IN_CHILD(status)               \
	({                             \
		pid_t child = fork();  \
		if (!child)            \
			_exit(status); \
		wait_for(child);       \
	})

TEST_F(meters, a_process_that_was_not_asked_for_is_not_shown)
{
	struct side side = { "other", 50, 0 };
	struct memsc_meter *meter;
	struct memsc_reading reading;
	pid_t idle = fork();

	if (!idle)
		_exit(pause());
	ASSERT_EQ(0, memsc_meter_open(&meter, idle));
	fault_in_calls(&side);
	kill(idle, SIGKILL);
	wait_for(idle);
	ASSERT_EQ(0, memsc_meter_read(meter, &reading));
	EXPECT_GT(reading.count, 0);
	for (size_t i = 0; i < reading.count; i++)
		EXPECT_EQ(idle, reading.rows[i].pid);
	/* The first meter has seen the calls, and the child that it has followed since the fork. */
	READ();
	EXPECT_EQ(50, SUM(gettid(), CALL, SYS_read).calls);
	EXPECT_EQ(idle, SUM(idle, OWN, -1).pid);
	memsc_meter_close(meter);
}

/* The device stays mapped. */
static void become_nobody(void)
{
	if (setgid(NOBODY) || setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1))
		abort();
}

/* Returns the errno of opening a meter on @pid and adding @event. */
static int try_as_nobody(pid_t pid, struct perf_event_attr event)
{
	struct memsc_meter *meter;

	become_nobody();
	return -(memsc_meter_open(&meter, pid) ?: add_event(meter, event));
}

TEST_F(meters, a_user_may_count_only_what_perf_lets_them)
{
	struct perf_event_attr all = software(PERF_COUNT_SW_PAGE_FAULTS), user = all;

	user.exclude_kernel = 1;
	write_text(PARANOID, "1");
	EXPECT_EQ(0, IN_CHILD(try_as_nobody(0, all)));
	EXPECT_EQ(EACCES, IN_CHILD(try_as_nobody(getppid(), user)));
	write_text(PARANOID, "2");
	EXPECT_EQ(0, IN_CHILD(try_as_nobody(0, user)));
	EXPECT_EQ(EACCES, IN_CHILD(try_as_nobody(0, all)));
}

/* Returns 0 if a meter shows next to nothing of a program that its user may not read. */
static int watch_unreadable(const char *program)
{
	struct perf_event_attr faults = software(PERF_COUNT_SW_PAGE_FAULTS);
	struct memsc_reading reading;
	struct memsc_meter *meter;
	uint64_t seen = 0;

	become_nobody();
	if (memsc_meter_open(&meter, 0) || add_event(meter, faults) ||
	    IN_CHILD(execl(program, program, "--touch", NULL)) || memsc_meter_read(meter, &reading))
		return 2;
	for (size_t i = 0; i < reading.count; i++)
		seen += reading.rows[i].events[FAULTS];
	return seen >= 2000;
}

static __attribute__((constructor)) void touch_if_asked(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "--touch")) {
		touch(2000);
		_exit(0);
	}
}

TEST_F(meters, a_program_that_the_user_may_not_trace_is_followed_no_more)
{
	char command[100];

	write_text(PARANOID, "1");
	snprintf(command, sizeof(command), "install -m 755 /proc/%d/exe /tmp/metered", getpid());
	ASSERT_EQ(0, system(command));
	EXPECT_EQ(1, IN_CHILD(watch_unreadable("/tmp/metered")));
	ASSERT_EQ(0, chmod("/tmp/metered", 0711));
	EXPECT_EQ(0, IN_CHILD(watch_unreadable("/tmp/metered")));
	unlink("/tmp/metered");
}

TEST_F(meters, limits_and_bad_arguments_are_refused)
{
	struct memsc_meter *meters[MEMSC_METERS_PER_USER];

	EXPECT_EQ(-ENOENT, add_event(self->meter, software(PERF_COUNT_SW_MAX + 100)));
	for (int index = CLOCK + 1; index < MEMSC_MAX_EVENTS; index++)
		EXPECT_EQ(index, add_event(self->meter, software(PERF_COUNT_SW_PAGE_FAULTS)));
	EXPECT_EQ(-ENOSPC, add_event(self->meter, software(PERF_COUNT_SW_PAGE_FAULTS)));
	touch(100);
	READ();
	EXPECT_GE(SUM(gettid(), OWN, -1).events[MEMSC_MAX_EVENTS - 1], 100);

	errno = EDOM;
	EXPECT_EQ(-ESRCH, memsc_meter_open(meters, INT32_MAX));
	EXPECT_EQ(EDOM, errno);
	EXPECT_EQ(-EINVAL, memsc_meter_open(meters, -1));
	for (int i = 1; i < MEMSC_METERS_PER_USER; i++)
		ASSERT_EQ(0, memsc_meter_open(&meters[i], 0));
	EXPECT_EQ(-EMFILE, memsc_meter_open(meters, 0));
}

TEST_F(meters, the_module_refuses_what_is_no_threads_event_or_no_thread_of_the_callers)
{
	struct perf_event_attr clock = software(PERF_COUNT_SW_CPU_CLOCK);
	int device = open(MEMSC_DEVICE, O_RDWR), meter = ioctl(device, MEMSC_IOC_OPEN_METER);
	int of_cpu = syscall(SYS_perf_event_open, &clock, -1, 0, -1, 0);
	int of_thread = syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);

#define ERROR(fd, command, type, ...) \
	(ioctl(fd, command, &(struct type){ __VA_ARGS__ }) < 0 ? errno : 0)
	EXPECT_EQ(EBADF, ERROR(meter, MEMSC_IOC_METER_ADD, memsc_meter_event, device, 0));
	EXPECT_EQ(EINVAL, ERROR(meter, MEMSC_IOC_METER_ADD, memsc_meter_event, of_cpu, 0));
	EXPECT_EQ(EINVAL, ERROR(meter, MEMSC_IOC_METER_ADD, memsc_meter_event, of_thread,
				MEMSC_METER_COLUMNS));
	EXPECT_EQ(0, ERROR(meter, MEMSC_IOC_METER_ADD, memsc_meter_event, of_thread, 0));
	EXPECT_EQ(EFAULT, ERROR(meter, MEMSC_IOC_METER_READ, memsc_meter_rows, 0, 1, 0));
	EXPECT_EQ(ESRCH, ERROR(device, MEMSC_IOC_LABEL, memsc_label, getppid(), 1, ""));
}

/* Returns the result of METER_ADD. */
static int follow_self(int meter)
{
	struct perf_event_attr dummy = software(PERF_COUNT_SW_DUMMY);
	struct memsc_meter_event event = { syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0),
					   MEMSC_METER_FOLLOW };

	return ioctl(meter, MEMSC_IOC_METER_ADD, &event);
}

#define TRACING "/sys/kernel/tracing/"

static long probes_registered(void)
{
	FILE *profile = fopen(TRACING "kprobe_profile", "r");
	long count = -1;

	MUST(fscanf(profile, " registers %ld", &count) - 1);
	fclose(profile);
	return count;
}

TEST_F(meters, a_meter_without_a_perf_event_hooks_nothing)
{
	long count;
	int meter;

	write_text(TRACING "kprobe_events", "p:meters/registers tracepoint_probe_register");
	write_text(TRACING "events/meters/enable", "1");
	meter = ioctl(open(MEMSC_DEVICE, O_RDWR), MEMSC_IOC_OPEN_METER);
	EXPECT_EQ(EBADF, ERROR(meter, MEMSC_IOC_METER_ADD, memsc_meter_event, meter, 0));
	EXPECT_EQ(0, probes_registered());
	EXPECT_EQ(0, follow_self(meter));
	count = probes_registered();
	EXPECT_LT(0, count);
	EXPECT_EQ(0, follow_self(meter));
	EXPECT_EQ(count, probes_registered());
	write_text(TRACING "events/meters/enable", "0");
	write_text(TRACING "kprobe_events", "-:meters/registers");
}

#define LAST_FAULTS 100

/* Pages that were touched since the thread's last context switch count too. */
TEST_F(meters, the_last_events_before_an_exit_or_a_fatal_signal_count)
{
	struct memsc_reading reading;
	struct memsc_meter *meter;

	ASSERT_EQ(0, memsc_meter_open(&meter, 0));
	ASSERT_EQ(0, add_event(meter, software(PERF_COUNT_SW_PAGE_FAULTS)));
	for (int killed = 0; killed < 2; killed++) {
		pid_t child = MUST(fork());
		uint64_t counted = 0;

		if (!child) {
			touch(LAST_FAULTS);
			_exit(killed && raise(SIGKILL));
		}
		EXPECT_EQ(killed ? SIGKILL : 0, status_of(child));
		ASSERT_EQ(0, memsc_meter_read(meter, &reading));
		for (size_t i = 0; i < reading.count; i++)
			counted += reading.rows[i].pid == child ? reading.rows[i].events[0] : 0;
		EXPECT_LE((uint64_t)LAST_FAULTS, counted);
	}
	memsc_meter_close(meter);
}

TEST_F(meters, a_meter_is_announced_only_to_threads_that_it_follows)
{
	int device = open(MEMSC_DEVICE, O_RDWR), meter = ioctl(device, MEMSC_IOC_OPEN_METER);
	struct memsc_create ring = {
		.abi_version = MEMSC_ABI_VERSION,
		.flags = MEMSC_RING_UNORDERED | MEMSC_RING_SHARED | MEMSC_RING_LABELS,
	};
	const volatile struct memsc_control *control;

	ASSERT_EQ(0, ioctl(device, MEMSC_IOC_CREATE, &ring));
	control = (void *)ring.address;
	ASSERT_EQ(0, ioctl(meter, MEMSC_IOC_METER_ANNOUNCE, getpid()));
	EXPECT_EQ(0, control->metered);
	ASSERT_EQ(0, follow_self(meter));
	ASSERT_EQ(0, ioctl(meter, MEMSC_IOC_METER_ANNOUNCE, getpid()));
	EXPECT_EQ(1, control->metered);
}

TEST_F(meters, work_beyond_the_room_goes_to_one_row)
{
	int device = open(MEMSC_DEVICE, O_RDWR);

	for (int tid = 1; tid <= MEMSC_METER_ENTRIES; tid++)
		ASSERT_EQ(1, ioctl(device, MEMSC_IOC_LABEL, &(struct memsc_label){ .tid = tid }));
	touch(300);
	READ();
	EXPECT_GE(SUM(0, OVERFLOW, -1).events[FAULTS], 300);
	EXPECT_GT(SUM(1000, OWN, -1).ns, 0);
}

TEST_HARNESS_MAIN
