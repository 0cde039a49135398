// SPDX-License-Identifier: MIT
#include "thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "clock.h"

#define STACK_SIZE (256 * 1024)

/* Only a signal with a handler ends another thread's call, so the library needs one. */
static int interrupt_signal;
static pthread_once_t interrupt_once = PTHREAD_ONCE_INIT;

static void on_interrupt(int signal)
{
	(void)signal;
}

static bool has_handler(int signal)
{
	struct sigaction action = { 0 };

	sigaction(signal, NULL, &action);
	return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/* Programs take real-time signals from the bottom, and valgrind takes the top one. */
static void choose_signal(void)
{
	interrupt_signal = SIGRTMAX - 1;
	while (interrupt_signal > SIGRTMIN && has_handler(interrupt_signal))
		interrupt_signal--;
}

void memsc_thread_interrupt(int tid)
{
	const struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_ONSTACK };

	/* Not once and for all: a daemon may reset every signal, and this one's default kills. */
	if (!has_handler(interrupt_signal))
		sigaction(interrupt_signal, &action, NULL);
	memsc_trap(__NR_tgkill, memsc_trap(__NR_getpid), tid, interrupt_signal);
}

bool memsc_thread_start(void *(*main)(void *), void *argument)
{
	/* These come from the thread's own actions, and blocking them changes what happens. */
	static const int inherited[] = { SIGSYS, SIGSEGV, SIGBUS, SIGTTIN, SIGTTOU };
	int saved_errno = errno, error;
	pthread_attr_t attributes;
	sigset_t blocked, old;
	pthread_t thread;

	pthread_once(&interrupt_once, choose_signal);
	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(inherited) / sizeof(*inherited); i++)
		sigdelset(&blocked, inherited[i]);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	error = pthread_create(&thread, &attributes, main, argument);
	/* The program's thread-local storage may not fit on so small a stack. */
	if (error == EINVAL)
		error = pthread_create(&thread, NULL, main, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);

	if (!error)
		pthread_detach(thread);
	pthread_attr_destroy(&attributes);
	errno = saved_errno;
	return !error;
}

int memsc_thread_begin(const char *name)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, interrupt_signal);
	pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
	memsc_trap(__NR_prctl, PR_SET_NAME, name);
	return (int)memsc_trap(__NR_gettid);
}

bool memsc_thread_is_blocked(int tid)
{
	char path[48], status[64] = "";
	const char *name_end;
	long fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	fd = memsc_trap(__NR_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return true;
	memsc_trap(__NR_read, fd, status, sizeof(status) - 1);
	memsc_trap(__NR_close, fd);
	name_end = strrchr(status, ')');
	return !name_end || strncmp(name_end, ") R", 3) != 0;
}

bool memsc_pass_signals_on(int tid)
{
	const unsigned long earned = 1UL << (SIGPIPE - 1) | 1UL << (SIGXFSZ - 1);
	const struct timespec at_once = { 0 };
	long signal = memsc_trap(__NR_rt_sigtimedwait, &earned, NULL, &at_once, sizeof(earned));

	return signal > 0 && !memsc_trap(__NR_tgkill, memsc_trap(__NR_getpid), tid, signal);
}

int memsc_current_cpu(void)
{
	int saved_errno = errno, cpu = sched_getcpu();

	errno = saved_errno;
	return cpu;
}

void memsc_cond_init(pthread_cond_t *cond)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(cond, &attributes);
	pthread_condattr_destroy(&attributes);
}

bool memsc_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, __u64 deadline)
{
	const struct timespec when = memsc_timespec(deadline);
	int cancellation, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	error = deadline == MEMSC_NEVER ? pthread_cond_wait(cond, lock) :
					  pthread_cond_timedwait(cond, lock, &when);
	pthread_setcancelstate(cancellation, NULL);
	return !error;
}
