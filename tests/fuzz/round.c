// SPDX-License-Identifier: MIT
/* One round: a confined process, its threads, and the ways in which they end in mid-call. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <unistd.h>

#include "fuzz.h"

#define MOST_OWNERS 3
#define RINGS_EACH 2
#define MOST_STEPS 600
#define MOST_STALLS 2

struct owner {
	pthread_t thread;
	uint64_t seed;
	struct ring rings[RINGS_EACH];
};

static struct owner owners[MOST_OWNERS];
/* A forked or executed process does neither again. */
static bool descendant;
static __thread sigjmp_buf *on_fault;

void round_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(tally->failure, sizeof(tally->failure), format, arguments);
	va_end(arguments);
	_exit(1);
}

static void interrupt(int signal)
{
	(void)signal;
}

static void fault(int number)
{
	if (on_fault)
		siglongjmp(*on_fault, 1);
	signal(number, SIG_DFL);
}

/* A signal for this thread, often enough to end any wait. */
static void start_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	const struct timespec period = { .tv_nsec = 10000000 + below(30000000) };
	timer_t timer;

	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL))
		REQUIRE(false, "cannot start a timer: %s", strerror(errno));
}

static __attribute__((noreturn)) void live(void);

static void fork_child(const struct ring *ring)
{
	struct memsc_enter enter = { .id = ring->layout.id };
	uint64_t seed = random_bits();

	if (descendant || fork())
		return;
	COUNT(forks);
	REQUIRE(device_ioctl(MEMSC_IOC_ENTER, &enter) == -ENOENT,
		"a child has entered its parent's ring");
	if (one_in(2))
		_exit(0);
	memset(owners, 0, sizeof(owners));
	program_forget();
	descendant = true;
	seed_thread(seed);
	live();
}

static void execute_self(void)
{
	char seed[24], *arguments[] = { "fuzz", RESUME_OPTION, seed, NULL };
	sigset_t all;

	if (descendant)
		return;
	snprintf(seed, sizeof(seed), "%lu", random_bits());
	/* A call in flight may raise a signal, which must wait for the new program's handlers. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	/* As any entry may have done. */
	raise(ONE_OF(SIGPIPE, SIGXFSZ));
	close(below(3));
	fexecve(SELF_FD, arguments, environ);
	REQUIRE(false, "cannot execute: %s", strerror(errno));
}

static void end_abruptly(void)
{
	switch (below(6)) {
	case 0:
		_exit(0);
	case 1:
		kill(getpid(), SIGKILL);
		break;
	case 2:
		/* Dumps core. */
		kill(getpid(), SIGQUIT);
		break;
	case 3:
		/* The scribbler would outlive the last owner. */
		if (!tally->wild)
			syscall(SYS_exit, 0);
		break;
	default:
		execute_self();
	}
}

/* More rings than a worker polls at once. */
static void crowd(void)
{
	enum {
		RINGS = 40
	};
	struct ring *rings = calloc(RINGS, sizeof(*rings));

	for (int i = 0; rings && i < RINGS; i++) {
		ring_create(&rings[i]);
		ring_post(&rings[i]);
	}
	for (int i = 0; rings && i < RINGS; i++) {
		ring_collect(&rings[i]);
		ring_destroy(&rings[i]);
	}
	free(rings);
}

static void do_something_rare(struct ring *ring)
{
	switch (below(40)) {
	case 0:
		end_abruptly();
		break;
	case 1:
		fork_child(ring);
		break;
	case 2:
		if (one_in(4))
			crowd();
		break;
	case 3 ... 6:
		ring_destroy(ring);
		break;
	case 7 ... 12:
		context_change();
		break;
	case 13 ... 15:
		world_close_surplus();
		break;
	case 16 ... 20:
		abuse_mapping(ring);
		break;
	case 21 ... 22:
		/* Long enough for the workers and the scanner to fall asleep. */
		usleep(below(10000));
		break;
	case 23 ... 26:
		ring_hand_over(ring);
		break;
	default:
		abuse_device();
	}
}

static void step(struct ring *ring)
{
	if (!ring->layout.address) {
		flood(ring);
		ring_create(ring);
	}
	ring_post(ring);
	if (one_in(48))
		program_trap();
	if (one_in(4))
		ring_request(ring);
	if (one_in(3) || ring->stalls)
		ring_wait(ring);
	ring_collect(ring);
	if (ring->stalls > 2 * MOST_STALLS && tally->wild)
		ring_destroy(ring);
	else if (ring->stalls > MOST_STALLS || (ring->pending > ring->slots * 3 / 4 && one_in(2)))
		ring_cancel_all(ring);
	else if (one_in(6))
		do_something_rare(ring);
}

static void *own_rings(void *argument)
{
	struct owner *owner = argument;

	seed_thread(owner->seed);
	start_timer();
	for (int left = below(descendant ? MOST_STEPS / 8 : MOST_STEPS); left--;)
		step(&ANY_OF(owner->rings));
	for (int i = 0; i < RINGS_EACH && !tally->wild; i++)
		if (owner->rings[i].layout.address)
			ring_drain(&owner->rings[i]);
	return NULL;
}

static void *defer_sends(void *seed)
{
	seed_thread((uintptr_t)seed);
	sends_run(descendant ? NULL : &tally->stream);
	return NULL;
}

/* Writes to rings and outboxes whose owners may be unmapping them. */
static void *scribble(void *seed)
{
	sigjmp_buf recovery;

	seed_thread((uintptr_t)seed);
	start_timer();
	sigsetjmp(recovery, true);
	on_fault = &recovery;
	for (;;) {
		for (int left = below(16); left--;)
			abuse_memory(&ANY_OF(ANY_OF(owners).rings));
		if (one_in(2))
			sends_scribble();
		if (one_in(16))
			abuse_device();
		usleep(below(2000));
	}
	return NULL;
}

static void start(pthread_t *thread, void *(*function)(void *), void *argument)
{
	int error = pthread_create(thread, NULL, function, argument);

	REQUIRE(!error, "cannot start a thread: %s", strerror(error));
	if (error)
		_exit(0);
}

static void live(void)
{
	unsigned int count = 1 + below(MOST_OWNERS);
	pthread_t scribbler, sending;

	device_map();
	start(&sending, defer_sends, (void *)random_bits());
	if (tally->wild)
		start(&scribbler, scribble, (void *)random_bits());
	for (unsigned int i = count; i--;) {
		owners[i].seed = random_bits();
		if (i)
			start(&owners[i].thread, own_rings, &owners[i]);
	}
	own_rings(&owners[0]);
	for (unsigned int i = 1; i < count; i++)
		pthread_join(owners[i].thread, NULL);
	pthread_join(sending, NULL);
	_exit(0);
}

static void catch_signals(void)
{
	sigset_t none;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	signal(SIGPIPE, interrupt);
	signal(SIGXFSZ, interrupt);
	signal(SIGIO, interrupt);
	/* If this were ignored, a child in the making would get the SIGSTOP alone. */
	signal(SIGCONT, interrupt);
	signal(SIGSEGV, fault);
	signal(SIGBUS, fault);
	signal(SIGQUIT, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool limit(int resource, rlim_t most)
{
	return !setrlimit(resource, &(struct rlimit){ most, most });
}

/*
 * After an exec with two user ids, glibc opens one of these in place of a closed standard
 * descriptor, and crashes if it cannot.
 */
static bool make_devices(void)
{
	return !mkdir("/dev", 0755) && !mknod("/dev/null", S_IFCHR | 0644, makedev(1, 3)) &&
	       !mknod("/dev/full", S_IFCHR, makedev(1, 7)) && !chmod("/dev/full", 0666);
}

void round_start(const char *root)
{
	world_open_outside();
	if (chroot(root) || chdir("/") || !make_devices() || !limit(RLIMIT_NOFILE, 128) ||
	    !limit(RLIMIT_FSIZE, 256 << 10) || !limit(RLIMIT_CORE, 64 << 10) ||
	    setrlimit(RLIMIT_AS, &(struct rlimit){ 3UL << 30, RLIM_INFINITY }) ||
	    setresgid(FIRST_USER, FIRST_USER, FIRST_USER) ||
	    setresuid(SECOND_USER, FIRST_USER, FIRST_USER) || prctl(PR_SET_DUMPABLE, 1))
		round_fail("cannot confine the round: %s", strerror(errno));
	world_map();
	world_open_inside();
	catch_signals();
	live();
}

void round_resume(void)
{
	COUNT(execs);
	descendant = true;
	world_map();
	catch_signals();
	live();
}
