// SPDX-License-Identifier: MIT
#include "thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#include "clock.h"
#include "probe.h"

#define STACK_SIZE (256 * 1024)
#define MOMENT_NS 200000

/* Only a signal with a handler ends another thread's call, so the library needs one. */
static int interrupt_signal;
static pthread_once_t interrupt_once = PTHREAD_ONCE_INIT;

/*
 * Doubles a timer's period. If a signal took longer than that to handle, as under a tracer, the next
 * would always be pending, and the thread would never go on.
 */
static void on_interrupt(int signal __attribute__((unused)), siginfo_t *info,
			 void *context __attribute__((unused)))
{
	struct itimerspec setting = { 0 };

	if (info->si_code != SI_TIMER || memsc_trap(__NR_timer_gettime, info->si_timerid, &setting))
		return;
	setting.it_value = memsc_timespec(2 * memsc_nanoseconds(&setting.it_interval));
	setting.it_interval = setting.it_value;
	memsc_trap(__NR_timer_settime, info->si_timerid, 0, &setting, NULL);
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

/* Not once and for all: a daemon may reset every signal, and this one's default kills. */
static void install_handler(void)
{
	const struct sigaction action = { .sa_sigaction = on_interrupt,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };

	pthread_once(&interrupt_once, choose_signal);
	if (!has_handler(interrupt_signal))
		sigaction(interrupt_signal, &action, NULL);
}

void memsc_thread_signal(int tid, int signal)
{
	memsc_trap(__NR_tgkill, memsc_trap(__NR_getpid), tid, signal);
}

void memsc_thread_interrupt(int tid)
{
	install_handler();
	memsc_thread_signal(tid, interrupt_signal);
}

bool memsc_alarm_start(struct memsc_alarm *alarm, __u64 delay)
{
	/* The first signal may come before the call. */
	const struct itimerspec setting = { { 0, MOMENT_NS }, memsc_timespec(delay) };
	/* The kernel's struct sigevent, whose thread ID the C libraries do not all name. */
	struct {
		long value;
		int signal, notify, tid, padding[11];
	} event = { .notify = SIGEV_THREAD_ID, .tid = (int)memsc_trap(__NR_gettid) };
	unsigned long interrupt, blocked = 0;

	install_handler();
	event.signal = interrupt_signal;
	interrupt = 1UL << (interrupt_signal - 1);
	*alarm = (struct memsc_alarm){ 0 };
	if (memsc_trap(__NR_timer_create, CLOCK_MONOTONIC, &event, &alarm->timer))
		return false;
	memsc_trap(__NR_rt_sigprocmask, SIG_UNBLOCK, &interrupt, &blocked, sizeof(interrupt));
	alarm->unblocked = blocked & interrupt;
	if (!memsc_trap(__NR_timer_settime, alarm->timer, 0, &setting, NULL))
		return true;
	memsc_alarm_stop(alarm);
	return false;
}

void memsc_alarm_stop(const struct memsc_alarm *alarm)
{
	/* The way back from this trap delivers the last signal. */
	memsc_trap(__NR_timer_delete, alarm->timer);
	if (alarm->unblocked)
		memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &alarm->unblocked, NULL,
			   sizeof(alarm->unblocked));
}

bool memsc_call_briefly(long nr, const long args[6], long *result)
{
	struct memsc_alarm alarm;

	if (!memsc_alarm_start(&alarm, MOMENT_NS))
		return false;
	*result = memsc_make_call(nr, args);
	memsc_alarm_stop(&alarm);
	return true;
}

bool memsc_thread_start(pthread_t *thread, void *(*main)(void *), void *argument)
{
	/* These come from the thread's own actions, and blocking them changes what happens. */
	static const int inherited[] = { SIGSYS, SIGSEGV, SIGBUS, SIGTTIN, SIGTTOU };
	int saved_errno = errno, error;
	pthread_attr_t attributes;
	sigset_t blocked, old;

	pthread_once(&interrupt_once, choose_signal);
	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(inherited) / sizeof(*inherited); i++)
		sigdelset(&blocked, inherited[i]);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	error = pthread_create(thread, &attributes, main, argument);
	/* The program's thread-local storage may not fit on so small a stack. */
	if (error == EINVAL)
		error = pthread_create(thread, NULL, main, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);

	if (!error)
		pthread_detach(*thread);
	pthread_attr_destroy(&attributes);
	errno = saved_errno;
	return !error;
}

void memsc_thread_begin(const char *name)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, interrupt_signal);
	pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
	memsc_trap(__NR_prctl, PR_SET_NAME, name);
}

int memsc_take_raised_signal(void)
{
	const unsigned long raised = MEMSC_RAISED_SIGNALS;
	const struct timespec at_once = { 0 };
	long signal = memsc_trap(__NR_rt_sigtimedwait, &raised, NULL, &at_once, sizeof(raised));

	return signal > 0 ? (int)signal : 0;
}

bool memsc_block_sigpipe(bool block)
{
	const unsigned long sigpipe = 1UL << (SIGPIPE - 1);
	unsigned long old = 0;

	memsc_trap(__NR_rt_sigprocmask, block ? SIG_BLOCK : SIG_UNBLOCK, &sigpipe, &old,
		   sizeof(old));
	return old & sigpipe;
}

int memsc_current_cpu(void)
{
	int saved_errno = errno, cpu = sched_getcpu();

	errno = saved_errno;
	return cpu;
}

void memsc_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock)
{
	int cancellation;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	pthread_cond_wait(cond, lock);
	pthread_setcancelstate(cancellation, NULL);
}
