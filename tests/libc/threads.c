// SPDX-License-Identifier: MIT
/* M:N threads: how few kernel threads they take, and that none of them can hold up the others. */
#define SETTING "MEMSC_THREADS=1"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "../programs/diff_parked.h"
#include "call_filter.h"
#include "routed.h"

#define FIRST_VIRTUAL_TID (1 << 22)
#define CROWD 2000
/* The first thread, the monitor, a carrier, and workers or a few more carriers that stand by. */
#define FEW_KERNEL_THREADS 16

FIXTURE(threads){};

FIXTURE_VARIANT(threads)
{
	int cpu;
	bool batches;
};

/* The guest's dedicated core is the second. */
FIXTURE_VARIANT_ADD(threads, beside_a_worker){ 0, false };
FIXTURE_VARIANT_ADD(threads, in_batches){ 1, true };

static int ends[2];
static sem_t started, go;
static volatile int flag;

FIXTURE_SETUP(threads)
{
	keep_to_cpu(variant->cpu);
	ASSERT_EQ(0, pipe(ends) | sem_init(&started, 0, 0) | sem_init(&go, 0, 0));
}

FIXTURE_TEARDOWN(threads)
{
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		abort();
	return thread;
}

static long join(pthread_t thread)
{
	void *result;

	if (pthread_join(thread, &result))
		abort();
	return (long)result;
}

static void *own_id(void *unused __attribute__((unused)))
{
	return (void *)(long)gettid();
}

static void *bounce_bytes(void *count)
{
	char byte = 'x';

	for (long i = 0; i < (long)count; i++)
		if (write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
			abort();
	return own_id(NULL);
}

/* The writes are too large to trap, and the reads are vectors. */
static void *bounce_pages(void *count)
{
	static char page[4096];
	struct iovec vector = { page, sizeof(page) };

	for (long i = 0; i < (long)count; i++)
		if (write(ends[1], page, sizeof(page)) != sizeof(page) ||
		    readv(ends[0], &vector, 1) != sizeof(page))
			abort();
	return own_id(NULL);
}

static void await_parking(void)
{
	while (!is_parked(getpid()))
		;
}

static long posted_calls(void)
{
	return counted(MEMSC_FORWARDED) + counted(MEMSC_TRAP_BATCHED);
}

TEST_F(threads, their_calls_go_through_the_ring)
{
	start_counting();
	EXPECT_GE(join(start(bounce_pages, (void *)100)), FIRST_VIRTUAL_TID);
	EXPECT_EQ(variant->batches ? 0 : 200, counted(MEMSC_FORWARDED));
	EXPECT_EQ(variant->batches ? 200 : 0, counted(MEMSC_TRAP_BATCHED));
}

TEST_F(threads, reads_and_small_writes_that_need_not_wait_trap)
{
	start_counting();
	EXPECT_GE(join(start(bounce_bytes, (void *)100)), FIRST_VIRTUAL_TID);
	EXPECT_EQ(0, posted_calls());
	EXPECT_EQ(200, counted(variant->batches ? MEMSC_BOUNCE_CROWDED : MEMSC_TRAP_ALONE));
}

static void *read_bytes(void *count)
{
	char byte;

	for (long i = 0; i < (long)count; i++)
		if (read(ends[0], &byte, 1) != 1)
			abort();
	return NULL;
}

TEST_F(threads, a_read_parks_once_the_bytes_that_were_waiting_are_gone)
{
	pthread_t reader;

	ASSERT_EQ(10, write(ends[1], "0123456789", 10));
	start_counting();
	reader = start(read_bytes, (void *)11);
	await_parking();
	ASSERT_EQ(1, write(ends[1], "x", 1));
	join(reader);
	EXPECT_EQ(1, counted(variant->batches ? MEMSC_TRAP_BATCHED : MEMSC_FORWARDED));
}

TEST_F(threads, no_read_counts_on_bytes_that_another_thread_may_take)
{
	ASSERT_EQ(10, write(ends[1], "0123456789", 10));
	join(start(read_bytes, (void *)1));
	start_counting();
	join(start(read_bytes, (void *)9));
	EXPECT_EQ(9, counted(variant->batches ? MEMSC_TRAP_BATCHED : MEMSC_FORWARDED));
}

static void *read_in_three_ways(void *fd)
{
	char byte;

	if (read((long)fd, &byte, 1) != 1 || recv((long)fd, &byte, 1, MSG_DONTWAIT) != 1)
		abort();
	start_counting();
	return (void *)read((long)fd, &byte, 1);
}

TEST_F(threads, no_read_counts_on_bytes_that_a_call_without_waiting_has_taken)
{
	pthread_t reader;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	ASSERT_EQ(2, write(ends[1], "01", 2));
	reader = start(read_in_three_ways, (void *)(long)ends[0]);
	await_parking();
	ASSERT_EQ(1, write(ends[1], "x", 1));
	EXPECT_EQ(1, join(reader));
	EXPECT_EQ(1, posted_calls());
}

#define MISLED_READERS 8

static int pipes[MISLED_READERS][2];

/* The library does not see the second byte go, as if another process had read it. */
static void *read_past_a_lost_byte(void *pipe_ends)
{
	int fd = *(int *)pipe_ends;
	char byte;

	if (read(fd, &byte, 1) != 1 || memsc_trap(SYS_read, fd, &byte, 1) != 1)
		abort();
	sem_post(&started);
	return (void *)read(fd, &byte, 1);
}

static void *feed_readers(void *unused)
{
	for (int i = 0; i < MISLED_READERS; i++)
		if (write(pipes[i][1], "x", 1) != 1)
			abort();
	return unused;
}

TEST_F(threads, reads_that_wait_after_all_leave_a_carrier_at_a_limit_on_threads)
{
	pthread_t readers[MISLED_READERS];

	ASSERT_EQ(0, setuid(NOBODY));
	ASSERT_GE(join(start(bounce_pages, (void *)1)), FIRST_VIRTUAL_TID);
	limit_threads(0);
	for (int i = 0; i < MISLED_READERS; i++) {
		ASSERT_EQ(0, pipe(pipes[i]));
		ASSERT_EQ(2, write(pipes[i][1], "01", 2));
		readers[i] = start(read_past_a_lost_byte, pipes[i]);
		sem_wait(&started);
	}
	join(start(feed_readers, NULL));
	for (int i = 0; i < MISLED_READERS; i++)
		EXPECT_EQ(1, join(readers[i]));
}

TEST_F(threads, with_room_for_only_one_more_they_are_ordinary)
{
	ASSERT_EQ(0, setuid(NOBODY));
	limit_threads(2);
	EXPECT_LT(join(start(bounce_bytes, (void *)1)), FIRST_VIRTUAL_TID);
}

/* Fibers on one carrier would share the register that holds the rights. */
TEST_F(threads, with_a_protection_key_from_before_the_first_they_are_ordinary)
{
	ASSERT_LT(0, syscall(SYS_pkey_alloc, 0, 0));
	EXPECT_LT(join(start(own_id, NULL)), FIRST_VIRTUAL_TID);
}

#define WRITERS (2 * FEW_KERNEL_THREADS)
#define WRITTEN_EACH 30000

static void *write_in_pieces(void *size)
{
	static const char bytes[1000];

	for (long left = WRITTEN_EACH; left; left -= (long)size)
		if (write(ends[1], bytes, (long)size) != (long)size)
			abort();
	return NULL;
}

TEST_F(threads, small_writes_park_once_their_pipe_is_full)
{
	long left = WRITERS * WRITTEN_EACH, most = 0;
	pthread_t writers[WRITERS];
	char bytes[20000];

	for (long i = 0; i < WRITERS; i++)
		writers[i] = start(write_in_pieces, (void *)(i % 2 ? 100L : 1000L));
	while (left) {
		long size;

		/* Each of these is queued behind the writers that can go on. */
		join(start(own_id, NULL));
		most = count_threads() > most ? count_threads() : most;
		size = read(ends[0], bytes, sizeof(bytes));
		ASSERT_GT(size, 0);
		left -= size;
	}
	for (int i = 0; i < WRITERS; i++)
		join(writers[i]);
	EXPECT_LE(most, FEW_KERNEL_THREADS);
}

static void *wait_in_some_way(void *number)
{
	struct pollfd file = { ends[0], POLLIN, 0 };
	struct epoll_event event = { .events = EPOLLIN };
	int fd = -1;
	fd_set set;

	if ((long)number % 100 == 5) {
		fd = epoll_create1(0);
		epoll_ctl(fd, EPOLL_CTL_ADD, ends[0], &event);
	}
	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	sem_post(&started);
	switch ((long)number % 5) {
	case 0:
		if (fd >= 0)
			return (void *)(long)epoll_wait(fd, &event, 1, -1);
		return (void *)(long)(read(ends[0], &event, 1) + 1);
	case 1:
		return (void *)(long)poll(&file, 1, 3600000);
	case 2:
		return (void *)(long)select(ends[0] + 1, &set, NULL, NULL, NULL);
	case 3:
		return (void *)(long)(sem_wait(&go) + 1);
	default:
		return (void *)(long)sleep(3600);
	}
}

TEST_F_TIMEOUT(threads, a_crowd_waits_in_few_kernel_threads, 120)
{
	static pthread_t crowd[CROWD];
	int wrong = 0;

	for (long i = 0; i < CROWD; i++)
		crowd[i] = start(wait_in_some_way, (void *)i);
	for (int i = 0; i < CROWD; i++)
		sem_wait(&started);
	/* This one is queued behind all of them. */
	join(start(bounce_bytes, NULL));
	EXPECT_LE(count_threads(), FEW_KERNEL_THREADS);

	close(ends[1]);
	for (int i = 3; i < CROWD; i += 5)
		sem_post(&go);
	for (int i = 0; i < CROWD; i++)
		wrong += i % 5 != 4 && join(crowd[i]) != 1;
	EXPECT_EQ(0, wrong);
}

#define HERD 100
#define EVENTS 50

static void *take_events(void *set)
{
	struct epoll_event event;

	sem_post(&started);
	while (epoll_wait((long)set, &event, 1, -1) == 1 && !flag)
		sem_post(&go);
	return NULL;
}

static int make_epoll_set(unsigned int flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags };
	int set = epoll_create1(0);

	if (epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event))
		abort();
	return set;
}

TEST_F(threads, an_event_wakes_few_of_those_that_wait_on_one_epoll_set)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };
	long set = make_epoll_set(EPOLLONESHOT);
	pthread_t herd[HERD];

	for (int i = 0; i < HERD; i++) {
		herd[i] = start(take_events, (void *)set);
		sem_wait(&started);
	}
	start_counting();
	ASSERT_EQ(1, write(ends[1], "x", 1));
	for (int i = 0; i < EVENTS; i++) {
		sem_wait(&go);
		/* This one is queued behind all that have woken. */
		join(start(own_id, NULL));
		ASSERT_EQ(0, epoll_ctl(set, EPOLL_CTL_MOD, ends[0], &event));
	}
	sem_wait(&go);
	/* Each poll that has ended is one of these. */
	EXPECT_LE(EVENTS / 2, posted_calls());
	EXPECT_GE(HERD + 4 * EVENTS, posted_calls());

	flag = 1;
	event.events = EPOLLIN;
	ASSERT_EQ(0, epoll_ctl(set, EPOLL_CTL_MOD, ends[0], &event));
	for (int i = 0; i < HERD; i++)
		join(herd[i]);
}

TEST_F(threads, a_wait_on_a_closed_epoll_set_holds_up_none_on_its_successor)
{
	long set = epoll_create1(0);
	pthread_t later;

	start(take_events, (void *)set);
	sem_wait(&started);
	/* This call is posted behind that thread's poll. */
	join(start(bounce_pages, (void *)1));
	ASSERT_EQ(set, dup2(make_epoll_set(0), set));
	later = start(take_events, (void *)set);
	sem_wait(&started);
	join(start(own_id, NULL));
	flag = 1;
	ASSERT_EQ(1, write(ends[1], "x", 1));
	join(later);
}

#define LOCKERS (2 * FEW_KERNEL_THREADS)
#define LOCKINGS 50

static pthread_spinlock_t spin_lock;

static void *call_with_spin_lock(void *sleeps)
{
	sem_wait(&go);
	for (int i = 0; i < (sleeps ? 1 : LOCKINGS); i++) {
		pthread_spin_lock(&spin_lock);
		if (sleeps ? usleep(1000) : write(ends[1], "x", 1) != 1)
			abort();
		flag++;
		pthread_spin_unlock(&spin_lock);
	}
	return (void *)count_threads();
}

/* Returns the most kernel threads that were seen. */
static long contend_for_spin_lock(bool sleeps)
{
	pthread_t lockers[LOCKERS];
	long most = 0;

	pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
	for (int i = 0; i < LOCKERS; i++)
		lockers[i] = start(call_with_spin_lock, (void *)sleeps);
	for (int i = 0; i < LOCKERS; i++)
		sem_post(&go);
	for (int i = 0; i < LOCKERS; i++) {
		long seen = join(lockers[i]);

		most = seen > most ? seen : most;
	}
	return most;
}

TEST_F(threads, the_holder_of_a_spin_lock_keeps_running_in_its_calls)
{
	start_counting();
	EXPECT_GE(FEW_KERNEL_THREADS, contend_for_spin_lock(false));
	EXPECT_EQ(LOCKERS * LOCKINGS, flag);
	EXPECT_LE(LOCKERS * LOCKINGS, counted(MEMSC_TRAP_ALONE));
}

TEST_F(threads, those_that_wait_for_a_spin_lock_let_its_holder_run)
{
	EXPECT_GE(FEW_KERNEL_THREADS, contend_for_spin_lock(true));
	EXPECT_EQ(LOCKERS, flag);
}

static void count_alarm(int signal __attribute__((unused)))
{
	flag++;
}

static void mask_alarm(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	pthread_sigmask(how, &set, NULL);
}

/* After so many calls, the thread would yield at its next unlock. */
static void *lock_under_filter(void *filter)
{
	struct itimerval soon = { .it_value = { 0, 1000 } };
	void *id = own_id(NULL);

	pthread_spin_lock(&spin_lock);
	bounce_bytes((void *)LOCKINGS);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter))
		abort();
	mask_alarm(SIG_UNBLOCK);
	for (int alarms = 0; alarms < 100; alarms++) {
		setitimer(ITIMER_REAL, &soon, NULL);
		while (flag == alarms) {
			pthread_spin_unlock(&spin_lock);
			pthread_spin_lock(&spin_lock);
		}
	}
	mask_alarm(SIG_BLOCK);
	return id;
}

/* A signal that hits the scheduler is queued again, with a call that the program never makes. */
TEST_F(threads, spin_locks_keep_out_of_the_scheduler_under_a_filter)
{
	struct sock_fprog *filter = KILLING_FILTER(SYS_rt_tgsigqueueinfo);

	pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
	signal(SIGALRM, count_alarm);
	mask_alarm(SIG_BLOCK);
	ASSERT_GE(join(start(lock_under_filter, filter)), FIRST_VIRTUAL_TID);
}

#define OWN_LOCKERS 6
#define OWN_LOCKINGS 200

static void *write_with_own_spin_lock(void *barrier)
{
	static bool taken;

	pthread_barrier_wait(barrier);
	for (int i = 0; i < OWN_LOCKINGS; i++) {
		while (__atomic_test_and_set(&taken, __ATOMIC_ACQUIRE))
			;
		if (write(ends[1], "x", 1) != 1)
			abort();
		__atomic_clear(&taken, __ATOMIC_RELEASE);
	}
	return NULL;
}

TEST_F(threads, calls_trap_once_a_spin_lock_of_the_programs_own_has_stalled_them)
{
	pthread_t lockers[OWN_LOCKERS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, OWN_LOCKERS);
	start_counting();
	for (int i = 0; i < OWN_LOCKERS; i++)
		lockers[i] = start(write_with_own_spin_lock, &barrier);
	for (int i = 0; i < OWN_LOCKERS; i++)
		join(lockers[i]);
	EXPECT_LE(OWN_LOCKINGS, counted(MEMSC_TRAP_ALONE));
}

static void *spin(void *unused)
{
	sem_post(&started);
	while (!flag)
		;
	return unused;
}

static void *raise_flag(void *unused)
{
	usleep(1000);
	flag = 1;
	return own_id(unused);
}

TEST_F(threads, threads_that_never_call_leave_room_for_the_others)
{
	pthread_t spinners[3];

	for (int i = 0; i < 3; i++) {
		spinners[i] = start(spin, NULL);
		sem_wait(&started);
	}
	EXPECT_GE(join(start(raise_flag, NULL)), FIRST_VIRTUAL_TID);
	for (int i = 0; i < 3; i++)
		join(spinners[i]);
}

static void *trap_in_read(void *byte)
{
	sem_post(&started);
	return (void *)memsc_trap(SYS_read, ends[0], byte, 1);
}

static void *write_byte(void *unused __attribute__((unused)))
{
	return (void *)write(ends[1], "y", 1);
}

TEST_F(threads, a_trap_that_the_library_does_not_see_leaves_room_too)
{
	char byte = 0;
	pthread_t reader = start(trap_in_read, &byte);

	sem_wait(&started);
	EXPECT_EQ(1, join(start(write_byte, NULL)));
	EXPECT_EQ(1, join(reader));
	EXPECT_EQ('y', byte);
}

static void *spin_after_waking(void *unused)
{
	sem_post(&go);
	return spin(unused);
}

static void *raise_flag_when_woken(void *unused)
{
	sem_post(&started);
	sem_wait(&go);
	return raise_flag(unused);
}

TEST_F(threads, a_woken_thread_runs_although_its_waker_goes_on_computing)
{
	pthread_t woken = start(raise_flag_when_woken, NULL);

	sem_wait(&started);
	join(start(spin_after_waking, NULL));
	EXPECT_GE(join(woken), FIRST_VIRTUAL_TID);
}

static void *read_byte(void *byte)
{
	sem_post(&started);
	return (void *)read(ends[0], byte, 1);
}

static long context_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* The harness's time limit ends this if some kernel thread never stops ticking. */
TEST_F(threads, with_nothing_to_do_every_kernel_thread_sleeps)
{
	char byte;
	pthread_t reader = start(read_byte, &byte);
	long before;

	do {
		before = context_switches();
		usleep(100000);
	} while (context_switches() - before > 1);
	write_byte(NULL);
	EXPECT_EQ(1, join(reader));
}

static void *lock_file(void *unused __attribute__((unused)))
{
	int fd = open("/tmp", O_RDONLY);

	sem_post(&started);
	return (void *)(long)(flock(fd, LOCK_SH) | close(fd));
}

TEST_F(threads, kernel_threads_that_blocking_calls_have_needed_go_again)
{
	pthread_t lockers[2 * FEW_KERNEL_THREADS];
	int fd = open("/tmp", O_RDONLY);

	ASSERT_EQ(0, flock(fd, LOCK_EX));
	for (size_t i = 0; i < ARRAY_SIZE(lockers); i++) {
		lockers[i] = start(lock_file, NULL);
		sem_wait(&started);
	}
	while (count_threads() <= (long)ARRAY_SIZE(lockers))
		usleep(1000);
	close(fd);
	for (size_t i = 0; i < ARRAY_SIZE(lockers); i++)
		EXPECT_EQ(0, join(lockers[i]));
	while (count_threads() > FEW_KERNEL_THREADS)
		usleep(10000);
}

static long (*count_up)(void);

static void *count_when_loaded(void *times)
{
	long count = 0;

	sem_post(&started);
	sem_wait(&go);
	for (long i = 0; i < (long)times; i++, sched_yield())
		count = count_up();
	return (void *)count;
}

TEST_F(threads, each_has_its_own_storage_in_a_library_that_is_loaded_later)
{
	pthread_t counters[4];
	void *library;

	for (long i = 0; i < 4; i++) {
		counters[i] = start(count_when_loaded, (void *)(i + 1));
		sem_wait(&started);
	}
	library = dlopen(PLUGIN, RTLD_NOW);
	ASSERT_NE(NULL, library);
	count_up = dlsym(library, "count_up");
	for (int i = 0; i < 4; i++)
		sem_post(&go);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(101 + i, join(counters[i]));
}

TEST_F(threads, a_process_whose_threads_have_ended_may_enter_a_user_namespace)
{
	EXPECT_GE(join(start(bounce_bytes, (void *)1)), FIRST_VIRTUAL_TID);
	EXPECT_EQ(0, unshare(CLONE_NEWUSER));
	EXPECT_LT(join(start(bounce_bytes, (void *)1)), FIRST_VIRTUAL_TID);
}

static void *open_label_and_start_another(void *mode)
{
	close(open("/proc/thread-self/attr/current", (int)(long)mode));
	return (void *)join(start(own_id, NULL));
}

TEST_F(threads, the_children_of_one_that_may_have_changed_its_label_are_ordinary)
{
	EXPECT_GE(join(start(open_label_and_start_another, (void *)O_RDONLY)), FIRST_VIRTUAL_TID);
	EXPECT_LT(join(start(open_label_and_start_another, (void *)O_WRONLY)), FIRST_VIRTUAL_TID);
}

TEST_F(threads, without_the_device_they_are_ordinary)
{
	unsigned long pages = trigger_pages();

	/* The router would prepare for one that it saw. */
	ASSERT_EQ(0, memsc_trap(SYS_chroot, "/tmp"));
	if (pages)
		unmap_trigger_pages(pages);
	EXPECT_LT(join(start(bounce_bytes, (void *)1)), FIRST_VIRTUAL_TID);
}

TEST_HARNESS_MAIN
