/* SPDX-License-Identifier: MIT */
/*
 * A ring driven through nothing but the ABI header, so that these tests check the module and not
 * the libraries. Nothing here traps in a worker's place: an entry that is DONE was forwarded.
 */
#ifndef RAW_H
#define RAW_H

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <kselftest_harness.h>

#include "memsc_abi.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)

/* For a state that the kernel reaches by itself. The harness's time limit ends a wait in vain. */
#define AWAIT(condition)     \
	while (!(condition)) \
	usleep(1000)

#define NOBODY 65534

static const struct timespec for_ever = { .tv_sec = 1000 };

struct raw {
	int fd;
	struct memsc_create layout;
	struct memsc_control *control;
	struct memsc_board *boards;
	struct memsc_entry *entries;
	__u64 *done;
	unsigned int tail[MEMSC_STREAMS];
	unsigned int fresh; /* slots are used in a circle */
	unsigned long doorbells;
};

#define CALL(name, ...) ((struct memsc_entry){ .nr = SYS_##name, .args = { __VA_ARGS__ } })
#define PTR(pointer) ((unsigned long)(pointer))

static inline struct memsc_entry with(unsigned int flags, struct memsc_entry call)
{
	call.flags |= flags;
	return call;
}

static inline long raw_ioctl(struct raw *ring, unsigned long command, void *argument)
{
	long result = ioctl(ring->fd, command, argument);

	return result < 0 ? -errno : result;
}

static inline void raw_open_on(struct raw *ring, int fd, unsigned int flags, unsigned int slots)
{
	char *base;

	*ring = (struct raw){
		.fd = fd,
		.layout = { .abi_version = MEMSC_ABI_VERSION, .flags = flags, .slots = slots },
		.tail = { MEMSC_ORDERED, MEMSC_UNORDERED },
		.fresh = flags & MEMSC_RING_UNORDERED ? 1 : 0,
	};
	if (raw_ioctl(ring, MEMSC_IOC_CREATE, &ring->layout))
		err(1, "cannot make a ring");
	base = (char *)ring->layout.address;
	ring->control = (void *)base;
	ring->boards = (void *)(base + ring->layout.boards_offset);
	ring->done = (void *)(base + ring->layout.done_offset);
	ring->entries = (void *)(base + ring->layout.entries_offset);
}

static inline void raw_open(struct raw *ring, unsigned int flags, unsigned int slots)
{
	raw_open_on(ring, open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC), flags, slots);
}

static inline void raw_unmap(struct raw *ring)
{
	if (munmap(ring->control, ring->layout.size))
		err(1, "cannot unmap a ring");
}

static inline long raw_enter(struct raw *ring, unsigned int flags, unsigned int slot)
{
	struct memsc_enter enter = { .id = ring->layout.id, .flags = flags, .slot = slot };

	return raw_ioctl(ring, MEMSC_IOC_ENTER, &enter);
}

static inline long raw_request(struct raw *ring, unsigned long command, int value)
{
	struct memsc_request request = { .id = ring->layout.id, .value = value };

	return raw_ioctl(ring, command, &request);
}

static inline struct memsc_board *raw_board(struct raw *ring)
{
	return &ring->boards[ring->control->board];
}

static inline unsigned int raw_state(struct raw *ring, unsigned int slot)
{
	return LOAD(ring->entries[slot].state);
}

/* Posts what is in the slot, and rings the doorbell only if the protocol says to. */
static inline void raw_submit(struct raw *ring, unsigned int slot)
{
	struct memsc_board *board = raw_board(ring);
	unsigned int needs, bit = ring->control->bit;

	__atomic_store_n(&ring->entries[slot].state, MEMSC_POSTED, __ATOMIC_SEQ_CST);
	needs = LOAD(ring->control->needs);
	if (needs & MEMSC_NEED_ANNOUNCE) {
		__atomic_fetch_or(&board->rings[bit / 64], 1ULL << bit % 64, __ATOMIC_SEQ_CST);
		__atomic_fetch_or(&board->summary, 1ULL << bit / 64, __ATOMIC_SEQ_CST);
		needs = LOAD(board->doorbell);
	}
	if (needs) {
		ring->doorbells++;
		raw_enter(ring, 0, 0);
	}
}

static inline unsigned int raw_fill(struct raw *ring, int stream, struct memsc_entry call)
{
	unsigned int slot = ring->tail[stream];

	do
		ring->fresh = (ring->fresh + 1) % ring->layout.slots;
	while (ring->fresh == slot || raw_state(ring, ring->fresh) == MEMSC_POSTED ||
	       ((ring->layout.flags & MEMSC_RING_UNORDERED) && ring->fresh == ring->tail[!stream]));
	ring->tail[stream] = call.next = ring->fresh;
	ring->entries[call.next].state = MEMSC_FREE;
	ring->entries[slot] = call;
	return slot;
}

static inline unsigned int raw_post_on(struct raw *ring, int stream, struct memsc_entry call)
{
	unsigned int slot = raw_fill(ring, stream, call);

	raw_submit(ring, slot);
	return slot;
}

#define raw_post(ring, call) raw_post_on(ring, MEMSC_ORDERED, call)
#define raw_post_async(ring, call) raw_post_on(ring, MEMSC_UNORDERED, call)

static inline void raw_post_chain(struct raw *ring, const struct memsc_entry *steps, int count,
				  unsigned int *slots)
{
	for (int i = 0; i < count; i++)
		slots[i] = raw_fill(ring, MEMSC_UNORDERED,
				    with(i + 1 < count ? MEMSC_ENTRY_LINK : 0, steps[i]));
	for (int i = 1; i < count; i++)
		ring->entries[slots[i]].state = MEMSC_POSTED;
	raw_submit(ring, slots[0]);
}

/* Makes all of the calls visible at once, so that one worker takes them together. */
static inline void raw_post_together(struct raw *ring, const struct memsc_entry *calls, int count,
				     unsigned int *slots)
{
	for (int i = 0; i < count; i++)
		slots[i] = raw_fill(ring, MEMSC_UNORDERED, calls[i]);
	for (int i = 1; i < count; i++)
		ring->entries[slots[i]].state = MEMSC_POSTED;
	raw_submit(ring, slots[0]);
}

/* Never enters, which would hide a lost wake-up. */
static inline unsigned int raw_spin(struct raw *ring, unsigned int slot)
{
	for (unsigned int i = 0; raw_state(ring, slot) == MEMSC_POSTED; i++)
		if (i > 2000)
			usleep(i > 2100 ? 1000 : 1);
	return raw_state(ring, slot);
}

/* An entry's state and result in one number, for which a call that ran has its own result. */
#define ENDED(state, result) (-((long)(state) << 32) - (result))
#define BOUNCED(reason) ENDED(MEMSC_BOUNCED, MEMSC_BOUNCE_##reason)
#define CANCELED(kind) ENDED(MEMSC_CANCELED, MEMSC_CANCELED_##kind)
#define SIGNALLED(result) ENDED(MEMSC_SIGNALLED, result)

static inline long raw_result(struct raw *ring, unsigned int slot)
{
	unsigned int state = raw_spin(ring, slot);
	long result = ring->entries[slot].result;

	return state == MEMSC_DONE ? result : ENDED(state, result);
}

/* One ordered call. After a bounce, the next call takes the same slot. */
static inline long raw_call(struct raw *ring, struct memsc_entry call)
{
	unsigned int slot = raw_post(ring, call);

	if (raw_spin(ring, slot) == MEMSC_BOUNCED)
		ring->tail[MEMSC_ORDERED] = slot;
	return raw_result(ring, slot);
}

/* Makes a backlog of unordered calls appear at once, by posting the first last, and awaits them. */
static inline void raw_run_backlog(struct raw *ring, int count)
{
	unsigned int slots[count];

	for (int i = 0; i < count; i++)
		slots[i] = raw_fill(ring, MEMSC_UNORDERED, CALL(getpid));
	for (int i = count; i--;)
		raw_submit(ring, slots[i]);
	for (int i = 0; i < count; i++)
		if (raw_result(ring, slots[i]) != getpid())
			errx(1, "call %d of a backlog has a wrong result", i);
}

/* Returns once a lone call has been followed by long polling. Any other task may cut that short. */
static inline void await_polling(struct raw *ring)
{
	do {
		if (raw_call(ring, CALL(getpid)) != getpid())
			errx(1, "a call was not served");
		usleep(20000);
	} while (LOAD(ring->control->needs));
}

/* The first line of a file, in a buffer that the thread's next call overwrites. Empty on error. */
static inline __attribute__((format(printf, 1, 2))) char *first_line(const char *format, ...)
{
	static __thread char line[1024];
	va_list arguments;
	ssize_t length;
	int fd;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fd = open(line, O_RDONLY);
	length = read(fd, line, sizeof(line) - 1);
	close(fd);
	line[length < 0 ? 0 : length] = 0;
	line[strcspn(line, "\n")] = 0;
	return line;
}

static inline void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0)
		err(1, "cannot write to %s", path);
	close(fd);
}

#define set_parameter(name, value) write_file("/sys/module/memsc/parameters/" #name, #value)

/* A module's parameters outlive the case that sets them. */
static inline void reset_parameters(void)
{
	set_parameter(poll_us, 500);
	set_parameter(scan_us, 4000);
	set_parameter(gap_us, 50);
	set_parameter(watch, Y);
	set_parameter(max_workers, 64);
}

/* Counts this process's workers, and lists the first @room. */
static inline int list_workers(pid_t *tids, int room)
{
	DIR *tasks = opendir("/proc/self/task");
	struct dirent *task;
	int count = 0;

	while ((task = readdir(tasks))) {
		if (strncmp(first_line("/proc/self/task/%s/comm", task->d_name), "memsc-wrk", 9))
			continue;
		if (count < room)
			tids[count] = atoi(task->d_name);
		count++;
	}
	closedir(tasks);
	return count;
}

static inline int count_workers(void)
{
	return list_workers(NULL, 0);
}

/* As ps shows it: R, S, D, T and so on. */
static inline char task_state(pid_t tid)
{
	char *name_end = strrchr(first_line("/proc/%d/stat", tid), ')');

	return name_end ? name_end[2] : 0;
}

static inline pid_t kernel_thread(const char *name)
{
	pid_t pid = 2;

	while (strcmp(first_line("/proc/%d/comm", pid), name))
		pid++;
	return pid;
}

/* That of the guest's dedicated core. */
static inline pid_t scanner(void)
{
	return kernel_thread("memsc-scan/1");
}

/*
 * Whether ordinary tasks get a share of a core beside a real-time one. Linux 6.1 runs no soft
 * interrupt on a core whose ksoftirqd waits for it, so that would stop its packets, timers and RCU.
 */
static inline void throttle_real_time(bool throttled)
{
	write_file("/proc/sys/kernel/sched_rt_runtime_us", throttled ? "950000" : "-1");
	if (sched_setscheduler(kernel_thread("ksoftirqd/1"), throttled ? SCHED_OTHER : SCHED_FIFO,
			       &(struct sched_param){ throttled ? 0 : 99 }))
		err(1, "cannot set ksoftirqd's priority");
}

static inline unsigned long long ns_on_cpu(pid_t tid)
{
	return strtoull(first_line("/proc/%d/schedstat", tid), NULL, 10);
}

/* Workers that are asleep inside a call, as opposed to waiting for work. */
static inline int count_blocked_workers(const char *kernel_function)
{
	pid_t tids[128];
	int blocked = 0;

	for (int i = list_workers(tids, ARRAY_SIZE(tids)); i--;)
		blocked += !!strstr(first_line("/proc/%d/wchan", tids[i]), kernel_function);
	return blocked;
}

static inline int wait_status(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

static inline __u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline void pin_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot move to CPU %d", cpu);
}

static inline void *run_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	void *result;

	if (pthread_create(&thread, NULL, function, argument) || pthread_join(thread, &result))
		errx(1, "cannot run a thread");
	return result;
}

/*
 * Has Landlock refuse to open directories. From Linux 7.0 that is for all threads: each waits for the
 * others in its task work, and then replaces its credentials. Before, it is only for the caller.
 */
static inline void forbid_directories(void)
{
	const __u64 handled = LANDLOCK_ACCESS_FS_READ_DIR;
	const unsigned int all_threads = 8; /* LANDLOCK_RESTRICT_SELF_TSYNC */
	int rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (syscall(SYS_landlock_restrict_self, rules, all_threads) &&
	    (errno != EINVAL || syscall(SYS_landlock_restrict_self, rules, 0)))
		err(1, "cannot apply a Landlock ruleset");
}

/* Cases with a fresh ring that has both streams, and a pipe. */
#define RING_FIXTURE(name)                                        \
	FIXTURE(name)                                             \
	{                                                         \
		struct raw ring;                                  \
		int pipe[2];                                      \
	};                                                        \
	FIXTURE_SETUP(name)                                       \
	{                                                         \
		reset_parameters();                               \
		raw_open(&self->ring, MEMSC_RING_UNORDERED, 128); \
		ASSERT_EQ(0, pipe(self->pipe));                   \
	}                                                         \
	FIXTURE_TEARDOWN(name)                                    \
	{                                                         \
	}

#define RING (&self->ring)

#endif
