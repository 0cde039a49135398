// SPDX-License-Identifier: MIT
/* What each thread has for itself: storage, a stack, a mask, signals, a name, a place and a clock. */
#include <fenv.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <time.h>

#include "diff_scenario.h"

#define CREW 6

static sem_t ready, go;
static int ends[2];
static __thread long own_number = -1;
static pthread_key_t key;
static long destroyed;

static void set_up(void)
{
	MUST(sem_init(&ready, 0, 0));
	MUST(sem_init(&go, 0, 0));
	MUST(pipe(ends));
	prove_forwarding();
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		ASSURE(errno == EINTR);
}

static bool is_blocked(int signal)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return sigismember(&mask, signal);
}

static void destroy(void *value)
{
	__atomic_add_fetch(&destroyed, (long)value, __ATOMIC_RELAXED);
}

static void *keep_own_state(void *argument)
{
	long number = (long)argument, wrong = own_number != -1;
	int rounding = number % 2 ? FE_UPWARD : FE_DOWNWARD;
	pid_t tid = gettid();

	own_number = number;
	pthread_setspecific(key, argument);
	set_blocked(SIGRTMIN + number, true);
	fesetround(rounding);
	for (int i = 0; i < 20; i++) {
		errno = (int)number;
		i % 2 ? sched_yield() : usleep(100);
		wrong += errno != number || own_number != number || fegetround() != rounding;
		wrong += pthread_getspecific(key) != argument || syscall(SYS_gettid) != tid;
		for (int other = 1; other <= CREW; other++)
			wrong += is_blocked(SIGRTMIN + other) != (other == number);
	}
	return (void *)wrong;
}

SCENARIO(threads_keep_their_storage_errno_mask_and_rounding)
{
	pthread_t threads[CREW];

	set_up();
	ASSURE(!pthread_key_create(&key, destroy));
	for (long i = 0; i < CREW; i++)
		threads[i] = start_thread(keep_own_state, (void *)(i + 1));
	for (int i = 0; i < CREW; i++)
		SHOW(join(threads[i]));
	SHOW(destroyed);
}

static void *overflow(void *unused)
{
	pthread_attr_t attributes;
	size_t size, guard;
	void *base;

	ASSURE(!pthread_getattr_np(pthread_self(), &attributes));
	pthread_attr_getstack(&attributes, &base, &size);
	pthread_attr_getguardsize(&attributes, &guard);
	SHOW((char *)&size > (char *)base && (char *)&size < (char *)base + size);
	SHOW(guard);
	((volatile char *)base)[-1] = 0;
	return unused;
}

static void *locate(void *unused UNUSED)
{
	usleep(100);
	return __builtin_frame_address(0);
}

SCENARIO(a_stack_is_where_it_was_asked_for_and_has_its_guard)
{
	static char stack[256 * 1024] __attribute__((aligned(4096)));
	pthread_attr_t attributes;
	pthread_t thread;
	pid_t child;

	set_up();
	pthread_attr_init(&attributes);
	IN_CHILD(child) {
		MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
		pthread_attr_setguardsize(&attributes, 8192);
		ASSURE(!pthread_create(&thread, &attributes, overflow, NULL));
		join(thread);
	}
	show_end(child);
	pthread_attr_setstack(&attributes, stack, sizeof(stack));
	ASSURE(!pthread_create(&thread, &attributes, locate, NULL));
	SHOW((size_t)((char *)join(thread) - stack) < sizeof(stack));
}

static void note_signal(int signal, siginfo_t *info, void *context UNUSED)
{
	say("thread %ld got signal %d, code %d, from itself: %d", own_number, signal, info->si_code,
	    info->si_pid == getpid());
	sem_post(&ready);
}

static void catch_noting(int signal, int flags)
{
	struct sigaction action = { .sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | flags };

	MUST(sigaction(signal, &action, NULL));
}

static long call_read(void)
{
	return read(ends[0], &(char){ 0 }, 1);
}

static long call_poll(void)
{
	return poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, 3600000);
}

static long call_select(void)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	return select(ends[0] + 1, &set, NULL, NULL, NULL) * FD_ISSET(ends[0], &set);
}

static long call_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = MUST(epoll_create1(0));

	MUST(epoll_ctl(fd, EPOLL_CTL_ADD, ends[0], &event));
	return epoll_wait(fd, &event, 1, -1);
}

static long call_sleep(void)
{
	struct timespec left = { 0 };
	long result = nanosleep(&(struct timespec){ 3600, 0 }, &left);

	return left.tv_sec > 3000 && left.tv_sec <= 3600 ? result : 99;
}

static const struct wait {
	const char *name, *sleeps_in;
	long (*call)(void);
} waits[] = {
	{ "read", "pipe_read", call_read },	  { "poll", "sys_poll", call_poll },
	{ "select", "do_select", call_select },	  { "epoll", "epoll_wait", call_epoll },
	{ "nanosleep", "nanosleep", call_sleep },
};

static void *wait_in(void *argument)
{
	const struct wait *wait = argument;

	own_number = 1;
	set_blocked(SIGUSR2, false);
	show(wait->name, wait->call());
	return NULL;
}

static pthread_t start_waiting(const struct wait *wait)
{
	pthread_t thread = start_thread(wait_in, (void *)wait);

	await_blocked(getpid(), wait->sleeps_in);
	return thread;
}

SCENARIO(each_wait_ends_when_its_descriptor_is_ready)
{
	set_up();
	for (const struct wait *wait = waits; wait->call != call_sleep; wait++) {
		pthread_t thread = start_waiting(wait);

		MUST(write(ends[1], "ab", wait->call == call_read ? 2 : 1));
		join(thread);
		MUST(read(ends[0], &(char){ 0 }, 1));
	}
}

SCENARIO(a_signal_to_a_thread_or_its_process_interrupts_each_wait)
{
	set_up();
	catch_noting(SIGUSR1, 0);
	catch_noting(SIGUSR2, SA_RESETHAND);
	set_blocked(SIGUSR2, true);
	for (size_t i = 0; i < COUNT(waits); i++) {
		pthread_t thread = start_waiting(&waits[i]);

		ASSURE(!pthread_kill(thread, SIGUSR1));
		join(thread);
		thread = start_waiting(&waits[i]);
		catch_noting(SIGUSR2, SA_RESETHAND);
		MUST(kill(getpid(), SIGUSR2));
		join(thread);
	}
}

SCENARIO(a_restarting_or_ignored_signal_leaves_a_read_waiting)
{
	pthread_t thread;

	set_up();
	catch_noting(SIGUSR1, SA_RESTART);
	thread = start_waiting(&waits[0]);
	ASSURE(!pthread_kill(thread, SIGWINCH) && !pthread_kill(thread, SIGUSR1));
	take(&ready);
	post(ends);
	join(thread);
}

static void *time_out(void *unused)
{
	struct pollfd file = { ends[0], POLLIN, POLLHUP };
	struct epoll_event event;
	fd_set set;

	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	SHOW(poll(&file, 1, 2));
	SHOW(file.revents);
	SHOW(select(ends[0] + 1, &set, NULL, NULL, &(struct timeval){ 0, 2000 }));
	SHOW(FD_ISSET(ends[0], &set));
	SHOW(epoll_wait(MUST(epoll_create1(0)), &event, 1, 2));
	SHOW(epoll_wait(ends[0], &event, 1, -1));
	file.fd = 900;
	SHOW(poll(&file, 1, -1));
	SHOW(file.revents);
	FD_SET(20, &set);
	SHOW(select(21, &set, NULL, NULL, NULL));
	return unused;
}

SCENARIO(polls_time_out_and_refuse_bad_descriptors)
{
	set_up();
	join(start_thread(time_out, NULL));
}

static void *collect_later(void *unused)
{
	sigset_t set;
	int signal;

	own_number = 2;
	sem_post(&ready);
	take(&go);
	MUST(sigpending(&set));
	SHOW(sigismember(&set, SIGUSR1) + sigismember(&set, SIGRTMIN));
	usleep(1000);
	set_blocked(SIGRTMIN, false);
	set_blocked(SIGUSR1, false);
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	for (int i = 0; i < 2; i++)
		SHOW(sigwait(&set, &signal) ?: signal);
	return unused;
}

static void *take_nothing(void *unused)
{
	own_number = 3;
	set_blocked(SIGUSR1, false);
	set_blocked(SIGRTMIN, false);
	for (int i = 0; i < 10; i++)
		usleep(100);
	return unused;
}

SCENARIO(a_blocked_signal_waits_for_the_thread_that_it_was_sent_to)
{
	pthread_t thread;

	set_up();
	catch_noting(SIGUSR1, 0);
	catch_noting(SIGRTMIN, 0);
	set_blocked(SIGUSR1, true);
	set_blocked(SIGRTMIN, true);
	set_blocked(SIGTERM, true);
	thread = start_thread(collect_later, NULL);
	take(&ready);
	for (int i = 0; i < 2; i++)
		ASSURE(!pthread_kill(thread, SIGUSR1) && !pthread_kill(thread, SIGRTMIN));
	ASSURE(!pthread_kill(thread, SIGTERM));
	join(start_thread(take_nothing, NULL));
	sem_post(&go);
	join(start_thread(take_nothing, NULL));
	MUST(kill(getpid(), SIGTERM));
	join(thread);
}

static void *block_late(void *unused)
{
	for (int i = 0; i < 5; i++)
		usleep(200);
	set_blocked(SIGTERM, true);
	sem_post(&ready);
	take(&go);
	return unused;
}

SCENARIO(a_fatal_signal_that_every_thread_blocks_stays_pending)
{
	pthread_t threads[CREW];
	sigset_t set;

	set_up();
	for (int i = 0; i < CREW; i++)
		threads[i] = start_thread(block_late, NULL);
	for (int i = 0; i < CREW; i++)
		take(&ready);
	set_blocked(SIGTERM, true);
	MUST(kill(getpid(), SIGTERM));
	for (int i = 0; i < CREW; i++)
		sem_post(&go);
	for (int i = 0; i < CREW; i++)
		join(threads[i]);
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	SHOW(sigwaitinfo(&set, NULL));
}

#define STORM 300

static pthread_t targets[CREW];
static long received[CREW], misdelivered;

static void count_signal(int signal)
{
	int saved_errno = errno;

	if (own_number == signal - SIGRTMIN)
		__atomic_add_fetch(&received[own_number], 1, __ATOMIC_RELAXED);
	else
		misdelivered++;
	sem_post(&ready);
	errno = saved_errno;
}

/* In and out of every kind of wait, while the signals come. */
static void *keep_busy(void *number)
{
	long wrong = 0;
	int own[2];

	own_number = (long)number;
	MUST(pipe(own));
	sem_post(&go);
	while (__atomic_load_n(&received[own_number], __ATOMIC_RELAXED) < STORM / CREW) {
		char byte = 0;

		wrong += write(own[1], "x", 1) != 1 || read(own[0], &byte, 1) != 1 || byte != 'x';
		wrong += is_blocked(SIGRTMIN + own_number);
		own_number % 2 ? sched_yield() : usleep(50);
	}
	return (void *)wrong;
}

SCENARIO(each_of_many_signals_reaches_its_own_thread_once)
{
	set_up();
	for (long i = 0; i < CREW; i++) {
		handle(SIGRTMIN + i, count_signal, SA_RESTART);
		targets[i] = start_thread(keep_busy, (void *)i);
		take(&go);
	}
	for (int i = 0; i < STORM; i++) {
		ASSURE(!pthread_kill(targets[i % CREW], SIGRTMIN + i % CREW));
		if (i >= 4)
			take(&ready);
	}
	for (int i = 0; i < CREW; i++)
		SHOW((long)join(targets[i]) + received[i]);
	SHOW(misdelivered);
}

static void *describe_self(void *unused)
{
	struct sched_param parameters;
	char name[16];
	cpu_set_t set;
	int policy;

	ASSURE(!pthread_getname_np(pthread_self(), name, sizeof(name)));
	ASSURE(!pthread_getaffinity_np(pthread_self(), sizeof(set), &set));
	ASSURE(!pthread_getschedparam(pthread_self(), &policy, &parameters));
	say("%s: policy %d, nice %d, on CPU 0 alone: %d", name, policy,
	    getpriority(PRIO_PROCESS, 0),
	    CPU_COUNT(&set) == 1 && CPU_ISSET(0, &set) && !sched_getcpu());
	return unused;
}

static void *describe_when_told(void *unused)
{
	take(&go);
	describe_self(NULL);
	join(start_thread(describe_self, NULL));
	return unused;
}

static void *be_nice(void *unused)
{
	MUST(setpriority(PRIO_PROCESS, gettid(), 3));
	return describe_when_told(unused);
}

SCENARIO(a_name_a_place_and_a_policy_stay_with_one_thread_and_its_children)
{
	struct sched_param urgent = { .sched_priority = 1 };
	pthread_attr_t attributes;
	pthread_t thread;
	cpu_set_t set;

	set_up();
	pthread_setname_np(pthread_self(), "first");
	CPU_ZERO(&set);
	CPU_SET(0, &set);
	for (int change = 0; change < 4; change++) {
		thread = start_thread(change == 3 ? be_nice : describe_when_told, NULL);
		ASSURE(!pthread_setname_np(thread, "changed"));
		if (change == 1)
			ASSURE(!pthread_setaffinity_np(thread, sizeof(set), &set));
		if (change == 2)
			ASSURE(!pthread_setschedparam(thread, SCHED_FIFO, &urgent));
		sem_post(&go);
		join(thread);
		join(start_thread(describe_self, NULL));
	}
	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, SCHED_RR);
	SHOW(pthread_create(&thread, &attributes, describe_self, NULL));
	pthread_attr_setschedparam(&attributes, &urgent);
	ASSURE(!pthread_create(&thread, &attributes, describe_self, NULL));
	join(thread);
}

static long cpu_microseconds(clockid_t clock)
{
	struct timespec time;

	MUST(clock_gettime(clock, &time));
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void *burn(void *unused)
{
	long start = cpu_microseconds(CLOCK_THREAD_CPUTIME_ID);

	while (cpu_microseconds(CLOCK_THREAD_CPUTIME_ID) - start < 20000)
		;
	return unused;
}

static void *rest(void *tid)
{
	*(pid_t *)tid = gettid();
	sem_post(&ready);
	take(&go);
	return NULL;
}

SCENARIO(a_thread_has_its_own_clock_and_its_directory_in_proc)
{
	char path[64], name[32];
	pthread_t thread;
	clockid_t clock;
	long before;
	pid_t tid;

	set_up();
	thread = start_thread(rest, &tid);
	take(&ready);
	ASSURE(!pthread_setname_np(thread, "resting") && !pthread_getcpuclockid(thread, &clock));
	cpu_microseconds(clock);
	snprintf(path, sizeof(path), "/proc/self/task/%d/wchan", tid);
	while (!strstr(read_path(path, name, sizeof(name)), "futex"))
		sched_yield();
	before = cpu_microseconds(clock);
	join(start_thread(burn, NULL));
	SHOW(cpu_microseconds(clock) - before);
	snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
	say("%s", read_path(path, name, sizeof(name)));
	sem_post(&go);
	join(thread);
}

static void *read_own_name(void *unused)
{
	char name[32];

	ASSURE(!pthread_setname_np(pthread_self(), "curious"));
	say("%s", read_path("/proc/thread-self/comm", name, sizeof(name)));
	return unused;
}

SCENARIO(a_thread_finds_itself_in_proc)
{
	set_up();
	join(start_thread(read_own_name, NULL));
}

static void tick(union sigval value)
{
	sem_post(value.sival_ptr);
}

static void *use_timer(void *unused)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &ready };
	struct itimerspec period = { { 0, 2000000 }, { 0, 2000000 } };
	timer_t timer;

	event.sigev_notify_function = tick;
	MUST(timer_create(CLOCK_MONOTONIC, &event, &timer));
	MUST(timer_settime(timer, 0, &period, NULL));
	for (int i = 0; i < 3; i++)
		take(&ready);
	SHOW(timer_delete(timer));
	return unused;
}

SCENARIO(a_timer_calls_back_on_a_thread)
{
	set_up();
	join(start_thread(use_timer, NULL));
}

static void *watch_identity(void *unused UNUSED)
{
	sem_post(&ready);
	while (sem_trywait(&go))
		usleep(100);
	return (void *)(long)(geteuid() != NOBODY || !access("secret", R_OK));
}

static void *drop_root(void *unused)
{
	SHOW(setgid(NOBODY));
	SHOW(setuid(NOBODY));
	SHOW(setuid(0));
	return unused;
}

SCENARIO(setuid_from_any_thread_reaches_all_and_later_ones)
{
	pthread_t threads[CREW];

	set_up();
	MUST(fchmod(create("secret"), 0600));
	for (int i = 0; i < CREW; i++) {
		if (i == CREW - 1)
			join(start_thread(drop_root, NULL));
		threads[i] = start_thread(watch_identity, NULL);
		take(&ready);
	}
	for (int i = 0; i < CREW; i++)
		sem_post(&go);
	for (int i = 0; i < CREW; i++)
		SHOW(join(threads[i]));
	SHOW(geteuid());
}

static void *fork_and_go_on(void *unused)
{
	pid_t child;

	own_number = 5;
	IN_CHILD(child) {
		SHOW(own_number);
		SHOW(gettid() == getpid());
		join(start_thread(time_out, NULL));
		pthread_exit(NULL);
	}
	show_end(child);
	SHOW(system("exit 3"));
	return unused;
}

SCENARIO(a_child_forked_by_a_thread_can_have_threads)
{
	set_up();
	start_waiting(&waits[0]);
	join(start_thread(fork_and_go_on, NULL));
}

static void *fork_and_leave(void *child)
{
	*(pid_t *)child = MUST(fork());
	if (*(pid_t *)child)
		sem_post(&ready);
	else
		start_thread(time_out, NULL);
	return NULL;
}

SCENARIO(a_child_of_a_detached_thread_outlives_its_first_thread)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pid_t child;

	set_up();
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	ASSURE(!pthread_create(&thread, &attributes, fork_and_leave, &child));
	take(&ready);
	show_end(child);
}

static void *close_own_copy(void *unused)
{
	const int unshare_first = 2;

	MUST(syscall(SYS_close_range, ends[0], ends[1], unshare_first));
	usleep(1000);
	SHOW(write(ends[1], "x", 1));
	return unused;
}

SCENARIO(descriptors_that_a_thread_has_unshared_are_its_own)
{
	pthread_t thread;

	set_up();
	thread = start_waiting(&waits[0]);
	join(start_thread(close_own_copy, NULL));
	join(start_thread(time_out, NULL));
	post(ends);
	join(thread);
}

static void *signal_process_later(void *thread)
{
	await_blocked(getpid(), "sigsuspend");
	MUST(kill(getpid(), SIGUSR2));
	join(*(pthread_t *)thread);
	MUST(kill(getpid(), SIGUSR1));
	return NULL;
}

SCENARIO(a_signal_that_sigsuspend_blocks_goes_to_another_thread)
{
	pthread_t waiter, sender;
	sigset_t mask;

	set_up();
	catch_noting(SIGUSR1, 0);
	catch_noting(SIGUSR2, 0);
	set_blocked(SIGUSR1, true);
	waiter = start_waiting(&waits[0]);
	set_blocked(SIGUSR2, true);
	sender = start_thread(signal_process_later, &waiter);
	set_blocked(SIGUSR2, false);
	sigfillset(&mask);
	sigdelset(&mask, SIGUSR1);
	SHOW(sigsuspend(&mask));
	join(sender);
}

SCENARIO(a_signal_to_the_process_is_pending_at_once)
{
	int seen = 0;
	sigset_t set;

	set_up();
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	set_blocked(SIGUSR1, true);
	for (int i = 0; i < 10; i++) {
		join(start_thread(take_nothing, NULL));
		MUST(kill(getpid(), SIGUSR1));
		seen += sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == SIGUSR1;
	}
	SHOW(seen);
}

static void *await_events(void *fd)
{
	struct epoll_event event;

	sem_post(&ready);
	SHOW(epoll_wait(*(int *)fd, &event, 1, -1));
	return NULL;
}

SCENARIO(a_signalfd_reports_a_signal_to_the_thread_that_polls_it)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = MUST(epoll_create1(0));
	pthread_t thread;
	sigset_t set;

	set_up();
	set_blocked(SIGUSR1, true);
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	MUST(epoll_ctl(fd, EPOLL_CTL_ADD, MUST(signalfd(-1, &set, 0)), &event));
	/* First when it is known to wait, and then on its way there. */
	for (int round = 0; round < 40; round++) {
		thread = start_thread(await_events, &fd);
		if (!round)
			await_blocked(getpid(), "epoll_wait");
		while (sem_trywait(&ready))
			;
		for (volatile int delay = 0; delay < round * round * 4; delay++)
			;
		ASSURE(!pthread_kill(thread, SIGUSR1));
		join(thread);
	}
}

SCENARIO(capabilities_kept_across_setuid_serve_a_process_whose_threads_have_gone)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct keep[2] = { { 1 << CAP_SETGID, 1 << CAP_SETGID, 0 } };

	set_up();
	join(start_thread(locate, NULL));
	MUST(prctl(PR_SET_KEEPCAPS, 1));
	SHOW(setuid(NOBODY));
	SHOW(syscall(SYS_capset, &header, keep));
	SHOW(setgid(NOBODY));
}
