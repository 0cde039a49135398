// SPDX-License-Identifier: MIT
/* The ordered stream: results, order, bounces, interrupts and signals. */
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "raw.h"

RING_FIXTURE(ordered)

static long writes_by(pid_t tid)
{
	char path[64], line[64];
	long count = -1;
	FILE *io;

	snprintf(path, sizeof(path), "/proc/self/task/%d/io", tid);
	io = fopen(path, "r");
	while (fgets(line, sizeof(line), io))
		sscanf(line, "syscw: %ld", &count);
	fclose(io);
	return count;
}

TEST_F(ordered, a_worker_on_the_dedicated_core_makes_the_call)
{
	long before = writes_by(gettid()), by_workers = 0;
	pid_t workers[8];
	cpu_set_t cpus;

	for (int i = 0; i < 10; i++)
		ASSERT_EQ(2, raw_call(RING, CALL(write, self->pipe[1], PTR("ab"), 2)));
	EXPECT_EQ(before, writes_by(gettid()));
	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;) {
		by_workers += writes_by(workers[i]);
		ASSERT_EQ(0, sched_getaffinity(workers[i], sizeof(cpus), &cpus));
		EXPECT_EQ(1, CPU_COUNT(&cpus));
		EXPECT_TRUE(CPU_ISSET(1, &cpus));
	}
	EXPECT_EQ(10, by_workers);
	EXPECT_EQ(10, RING->control->served[MEMSC_ORDERED]);
}

TEST_F(ordered, results_and_errors_are_a_traps)
{
	char *page;

	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	EXPECT_EQ(-EBADF, raw_call(RING, CALL(close, 999)));
	EXPECT_EQ(-EFAULT, raw_call(RING, CALL(write, self->pipe[1], 0xffffffff81000000, 8)));
	EXPECT_EQ(-EFAULT, raw_call(RING, CALL(openat, AT_FDCWD, 1, O_RDONLY)));
	page = (char *)raw_call(RING, CALL(mmap, 0, 4096, PROT_READ, MAP_PRIVATE,
					   open("/proc/self/exe", O_RDONLY), 0));
	EXPECT_EQ(0, memcmp(page, "\177ELF", 4));
}

TEST_F(ordered, calls_run_in_the_order_posted)
{
	unsigned char sent[100], received[100];
	unsigned int last = 0;

	for (int i = 0; i < 100; i++) {
		sent[i] = i;
		last = raw_post(RING, CALL(write, self->pipe[1], PTR(&sent[i]), 1));
	}
	ASSERT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, last));
	ASSERT_EQ(MEMSC_DONE, raw_state(RING, last));
	ASSERT_EQ(100, read(self->pipe[0], received, 100));
	EXPECT_EQ(0, memcmp(sent, received, 100));
}

TEST_F(ordered, a_bounce_halts_the_stream_until_it_is_stepped_over)
{
	unsigned int refused = raw_post(RING, CALL(gettid));
	unsigned int after = raw_post(RING, CALL(getpid));

	ASSERT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, after));
	EXPECT_EQ(BOUNCED(CALL), raw_result(RING, refused));
	AWAIT(LOAD(raw_board(RING)->doorbell));
	EXPECT_EQ(MEMSC_POSTED, raw_state(RING, after));

	RING->entries[refused].cancel = 1;
	raw_submit(RING, refused);
	EXPECT_EQ(getpid(), raw_result(RING, after));
}

TEST_F(ordered, calls_outside_the_table_bounce)
{
	const int numbers[] = { SYS_clone,  SYS_execve, SYS_exit_group, SYS_rt_sigreturn,
				SYS_tgkill, SYS_setuid, SYS_prctl,	511,
				512,	    0xffff };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		EXPECT_EQ(BOUNCED(CALL), raw_call(RING, (struct memsc_entry){ .nr = numbers[i] }));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(ioctl, RING->fd, MEMSC_IOC_RETIRE)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(fcntl, self->pipe[0], F_SETOWN, 1)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(futex, PTR(numbers), FUTEX_LOCK_PI)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(futex, PTR(numbers), FUTEX_REQUEUE)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(wait4, -1, 0, __WNOTHREAD)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(waitid, P_ALL, 0, 0, WEXITED | __WNOTHREAD)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, with(MEMSC_ENTRY_TRANSPARENT, CALL(wait4, -1))));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, with(MEMSC_ENTRY_TRANSPARENT, CALL(umask))));
	EXPECT_LE(0, raw_call(RING, CALL(umask)));
}

TEST_F(ordered, malformed_entries_bounce)
{
	unsigned int slot;

	EXPECT_EQ(BOUNCED(INVALID), raw_call(RING, with(1 << 15, CALL(getpid))));
	EXPECT_EQ(BOUNCED(INVALID), raw_call(RING, with(MEMSC_ENTRY_LINK, CALL(getpid))));
	slot = raw_fill(RING, MEMSC_ORDERED, CALL(getpid));
	RING->entries[slot].next = RING->layout.slots;
	raw_submit(RING, slot);
	EXPECT_EQ(BOUNCED(INVALID), raw_result(RING, slot));
}

TEST_F(ordered, files_that_depend_on_the_thread_bounce)
{
	sigset_t none = {};
	int personal[] = { open("/dev/ptmx", O_RDWR), signalfd(-1, &none, 0),
			   open("/proc/self/stat", O_RDONLY),
			   open("/sys/kernel/uevent_seqnum", O_RDONLY), RING->fd };
	int ordinary[] = { open("/dev/zero", O_RDONLY), open("/tmp", O_RDONLY), eventfd(0, 0),
			   open("/etc/passwd", O_PATH), socket(AF_INET, SOCK_STREAM, 0) };
	struct stat status;

	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(ordinary); i++)
			EXPECT_EQ(0, raw_call(RING, CALL(fstat, ordinary[i], PTR(&status))));
		for (size_t i = 0; i < ARRAY_SIZE(personal); i++)
			EXPECT_EQ(BOUNCED(FILE),
				  raw_call(RING, CALL(fstat, personal[i], PTR(&status))));
	}
}

TEST_F(ordered, paths_to_the_thread_bounce_and_leave_no_descriptor)
{
	char path[600] = {}, target[64];
	int lowest = dup(0);

	close(lowest);
	for (int slashes = 230; slashes < 520; slashes++) {
		memset(path, '/', slashes);
		strcpy(path + slashes, "proc/thread-self");
		ASSERT_EQ(BOUNCED(FILE),
			  raw_call(RING, CALL(readlinkat, AT_FDCWD, PTR(path), PTR(target), 64)));
	}
	ASSERT_EQ(0, symlink("/proc/thread-self/stat", "/tmp/myself"));
	EXPECT_EQ(BOUNCED(FILE),
		  raw_call(RING, CALL(openat, AT_FDCWD, PTR("/tmp/myself"), O_RDONLY)));
	EXPECT_EQ(lowest, dup(0));
	unlink("/tmp/myself");
}

TEST_F(ordered, nowait_bounces_only_a_call_that_would_sleep)
{
	char byte;
	struct memsc_entry call =
		with(MEMSC_ENTRY_NOWAIT, CALL(read, self->pipe[0], PTR(&byte), 1));

	EXPECT_EQ(BOUNCED(WOULD_BLOCK), raw_call(RING, call));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_call(RING, call));
	fcntl(self->pipe[0], F_SETFL, O_NONBLOCK);
	EXPECT_EQ(-EAGAIN, raw_call(RING, call));
}

#define NOWAIT(...) raw_call(RING, with(MEMSC_ENTRY_NOWAIT, CALL(__VA_ARGS__)))

TEST_F(ordered, nowait_bounces_locks_and_connections_in_blocking_mode)
{
	const struct sockaddr nobody = { AF_UNIX, "/nobody" };
	struct flock lock = { .l_type = F_WRLCK };
	int file = memfd_create("lock", 0);

	EXPECT_EQ(BOUNCED(WOULD_BLOCK), NOWAIT(flock, file, LOCK_EX));
	EXPECT_EQ(0, NOWAIT(flock, file, LOCK_EX | LOCK_NB));
	EXPECT_EQ(0, NOWAIT(flock, file, LOCK_UN));
	EXPECT_EQ(BOUNCED(WOULD_BLOCK), NOWAIT(fcntl, file, F_SETLKW, PTR(&lock)));
	EXPECT_EQ(BOUNCED(WOULD_BLOCK), NOWAIT(fcntl, file, F_OFD_SETLKW, PTR(&lock)));
	EXPECT_EQ(0, NOWAIT(fcntl, file, F_SETLK, PTR(&lock)));
	EXPECT_EQ(BOUNCED(WOULD_BLOCK),
		  NOWAIT(connect, socket(AF_UNIX, SOCK_STREAM, 0), PTR(&nobody), sizeof(nobody)));
	EXPECT_EQ(-ENOENT, NOWAIT(connect, socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0),
				  PTR(&nobody), sizeof(nobody)));
	EXPECT_EQ(-ENOENT,
		  NOWAIT(connect, socket(AF_UNIX, SOCK_DGRAM, 0), PTR(&nobody), sizeof(nobody)));
}

TEST_F(ordered, a_closed_file_is_released_before_the_result_shows)
{
	char byte;

	for (int i = 0; i < 200; i++) {
		int ends[2];

		ASSERT_EQ(0, pipe2(ends, O_NONBLOCK));
		ASSERT_EQ(0, raw_call(RING, CALL(close, ends[1])));
		ASSERT_EQ(0, read(ends[0], &byte, 1));
		close(ends[0]);
	}
}

TEST_F(ordered, a_spare_serves_other_rings_while_a_call_blocks)
{
	struct raw first, second;
	unsigned int slot;
	char byte;

	raw_open(&first, 0, 64);
	slot = raw_post(&first, CALL(read, self->pipe[0], PTR(&byte), 1));
	AWAIT(count_blocked_workers("pipe_read"));
	EXPECT_EQ(1, count_workers());

	raw_open(&second, 0, 64);
	EXPECT_EQ(1, raw_call(&second, CALL(write, self->pipe[1], PTR("x"), 1)));
	EXPECT_EQ(1, raw_result(&first, slot));
	EXPECT_EQ(getpid(), raw_call(&first, CALL(getpid)));
}

TEST_F(ordered, a_blocked_call_is_canceled_without_losing_a_byte)
{
	char byte = 0;
	unsigned int blocked = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	unsigned int queued = raw_post(RING, CALL(close, self->pipe[0]));

	AWAIT(count_blocked_workers("pipe_read"));
	EXPECT_EQ(MEMSC_CANCEL_QUEUED, raw_request(RING, MEMSC_IOC_CANCEL, queued));
	EXPECT_NE(MEMSC_CANCEL_QUEUED, raw_request(RING, MEMSC_IOC_CANCEL, blocked));
	EXPECT_EQ(CANCELED(RESTARTABLE), raw_result(RING, blocked));
	EXPECT_EQ(CANCELED(EARLY), raw_result(RING, queued));
	EXPECT_EQ(MEMSC_CANCEL_ENDED, raw_request(RING, MEMSC_IOC_CANCEL, blocked));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, read(self->pipe[0], &byte, 1));
}

/* An interrupt that outlived its call would cut the long read of /dev/zero short. */
TEST_F(ordered, a_cancel_hits_its_own_call_once_or_not_at_all)
{
	static char zeros[32768];
	int zero = open("/dev/zero", O_RDONLY), counter = eventfd(0, EFD_NONBLOCK);
	eventfd_t one = 1, ran = 0, counted = 0;

	pin_to(0);
	for (int i = 0; i < 3000; i++) {
		unsigned int target = raw_post(RING, CALL(write, counter, PTR(&one), 8));
		unsigned int next = raw_post(RING, CALL(read, zero, PTR(zeros), sizeof(zeros)));

		raw_request(RING, MEMSC_IOC_CANCEL, target);
		ran += raw_spin(RING, target) == MEMSC_DONE;
		ASSERT_EQ((long)sizeof(zeros), raw_result(RING, next));
	}
	eventfd_read(counter, &counted);
	EXPECT_EQ(ran, counted);
}

static struct memsc_entry *watched;
static volatile int state_in_handler;

static void note_state(int signal __attribute__((unused)))
{
	state_in_handler = LOAD(watched->state);
}

static void *signal_the_sleeper(void *main_thread)
{
	AWAIT(atoi(first_line("/proc/%d/syscall", getpid())) == SYS_ioctl &&
	      task_state(getpid()) == 'S');
	pthread_kill(*(pthread_t *)main_thread, SIGUSR1);
	return NULL;
}

TEST_F(ordered, a_sleep_as_the_call_ends_it_before_the_handler_runs)
{
	pthread_t sender, me = pthread_self();
	char byte;
	unsigned int slot = raw_post(
		RING, with(MEMSC_ENTRY_TRANSPARENT, CALL(read, self->pipe[0], PTR(&byte), 1)));

	watched = &RING->entries[slot];
	signal(SIGUSR1, note_state);
	AWAIT(count_blocked_workers("pipe_read"));
	pthread_create(&sender, NULL, signal_the_sleeper, &me);
	EXPECT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_AS_CALL, slot));
	EXPECT_EQ(MEMSC_CANCELED, state_in_handler);
	pthread_join(sender, NULL);
}

static void *watch_the_sleeper(void *main_thread)
{
	long state;

	AWAIT(strstr(first_line("/proc/%d/wchan", getpid()), "memsc_notify_sleep"));
	while ((state = task_state(getpid())) == 'R')
		;
	pthread_kill(*(pthread_t *)main_thread, SIGUSR1);
	return (void *)state;
}

TEST_F(ordered, the_owner_does_not_show_as_asleep_in_a_call_that_has_not_started)
{
	pthread_t watcher, me = pthread_self();
	unsigned int slot;
	void *state;

	/* No worker gets to the entry, because the one before it is not posted. */
	raw_fill(RING, MEMSC_ORDERED, CALL(getpid));
	slot = raw_post(RING, with(MEMSC_ENTRY_TRANSPARENT, CALL(getpid)));
	watched = &RING->entries[slot];
	signal(SIGUSR1, note_state);
	pthread_create(&watcher, NULL, watch_the_sleeper, &me);
	EXPECT_EQ(-EINTR, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_AS_CALL, slot));
	pthread_join(watcher, &state);
	/* Unlike D, this state does not count in the load average. */
	EXPECT_EQ('I', (long)state);
}

TEST_F(ordered, a_sleep_gives_up_at_its_deadline)
{
	char byte;
	struct memsc_enter enter = {
		.id = RING->layout.id,
		.flags = MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_DEADLINE,
		.slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1)),
		.deadline = now_ns() + 20000000,
	};

	EXPECT_EQ(-ETIMEDOUT, raw_ioctl(RING, MEMSC_IOC_ENTER, &enter));
	EXPECT_GE(now_ns(), enter.deadline);
}

TEST_F(ordered, sigpipe_and_sigxfsz_are_the_owners_by_the_time_the_call_ends)
{
	const struct rlimit one_byte = { 1, RLIM_INFINITY },
			    none = { RLIM_INFINITY, RLIM_INFINITY };
	const struct timespec at_once = {};
	int file = memfd_create("limited", 0);
	sigset_t both = {};
	siginfo_t info;
	long result;

	sigaddset(&both, SIGPIPE);
	sigaddset(&both, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &both, NULL);
	close(self->pipe[0]);
	EXPECT_EQ(SIGNALLED(-EPIPE), raw_call(RING, CALL(write, self->pipe[1], PTR("x"), 1)));
	EXPECT_EQ(SIGPIPE, sigtimedwait(&both, &info, &at_once));
	EXPECT_EQ(getpid(), info.si_pid);

	setrlimit(RLIMIT_FSIZE, &one_byte);
	result = raw_call(RING, CALL(pwrite64, file, PTR("x"), 1, 5));
	setrlimit(RLIMIT_FSIZE, &none);
	EXPECT_EQ(SIGNALLED(-EFBIG), result);
	EXPECT_EQ(SIGXFSZ, sigtimedwait(&both, &info, &at_once));
	EXPECT_EQ(-1, sigtimedwait(&both, &info, &at_once));
}

TEST_F(ordered, thread_self_is_seen_at_every_alignment_and_only_within_the_path)
{
	_Alignas(long) char text[64];

	for (size_t at = 0; at < 2 * sizeof(long); at++) {
		memset(text, 0, sizeof(text));
		strcpy(text + at, "/proc/thread-self");
		EXPECT_EQ(BOUNCED(FILE),
			  raw_call(RING, CALL(faccessat, AT_FDCWD, PTR(text + at), F_OK)));
		text[at + strlen("/proc")] = 0;
		EXPECT_EQ(0, raw_call(RING, CALL(faccessat, AT_FDCWD, PTR(text + at), F_OK)));
	}
}

TEST_F(ordered, the_count_is_exact_however_a_batch_ends)
{
	struct memsc_entry lasts[] = { CALL(getpid), CALL(close, dup(0)), CALL(getpid),
				       CALL(exit) };
	unsigned int slots[21];
	const int count = ARRAY_SIZE(slots);
	__u64 served = 0;

	lasts[2].cancel = 1;
	for (size_t kind = 0; kind < ARRAY_SIZE(lasts); kind++) {
		for (int i = 0; i < count; i++)
			slots[i] = raw_fill(RING, MEMSC_ORDERED,
					    i + 1 < count ? CALL(getpid) : lasts[kind]);
		for (int i = count; i--;)
			raw_submit(RING, slots[i]);
		served += count - (raw_spin(RING, slots[count - 1]) != MEMSC_DONE);
		EXPECT_EQ(served, LOAD(RING->control->served[MEMSC_ORDERED]));
	}
	EXPECT_EQ(4ULL * count - 2, served);
}

TEST_HARNESS_MAIN
