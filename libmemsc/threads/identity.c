// SPDX-License-Identifier: MIT
#include "identity.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "binding.h"
#include "calls.h"
#include "pending.h"
#include "text.h"
#include "thread_table.h"
#include "waits.h"

#define IOPRIO_WHO_PROCESS 1
#define PR_SCHED_CORE 62
#define NR_LSM_SET_SELF_ATTR 460
/* A negative clock id holds the complement of a thread's or a process's id above three flags. */
#define CLOCK_OF_THREAD 4
#define CLOCK_FLAG_BITS 3
/* The kernel's struct sigevent, in ints. */
#define EVENT_NOTIFY 3
#define EVENT_TID 4
/* How long threads that have exited may take to leave the process. */
#define LINGER MEMSC_SECOND

static void change(struct memsc_fiber *self, long *tid)
{
	*tid = memsc_bind(self, (int)*tid, true);
}

static void ask(struct memsc_fiber *self, long *tid)
{
	if (is_virtual(*tid))
		*tid = memsc_proxy_tid(self, (int)*tid);
}

static void translate_clock(struct memsc_fiber *self, long *argument)
{
	int clock = (int)*argument, flags = clock & ((1 << CLOCK_FLAG_BITS) - 1);

	if (clock == CLOCK_THREAD_CPUTIME_ID)
		memsc_bind_self(self);
	else if (clock < 0 && (flags & CLOCK_OF_THREAD))
		*argument = ~(long)memsc_bind(self, ~clock >> CLOCK_FLAG_BITS, false) *
				    (1 << CLOCK_FLAG_BITS) +
			    flags;
}

/* For an argument that points to @count ints, of which the last is a thread's id. */
static void translate_structure(struct memsc_fiber *self, struct translation *translation,
				int argument, int count)
{
	int *words = translation->words;

	memset(words, 0, sizeof(translation->words));
	memcpy(words, (const void *)translation->args[argument], count * sizeof(*words));
	if (is_virtual(words[count - 1]))
		words[count - 1] = memsc_bind(self, words[count - 1], false);
	translation->args[argument] = (long)words;
}

static long signal_thread(struct memsc_fiber *self, long pid, const long *rest, bool has_info)
{
	if (!is_virtual(rest[0]) || (int)pid != memsc_scheduler.pid || (has_info && !rest[2]))
		return TRAP_NOW;
	return memsc_pending_send(self, (int)rest[0], (int)rest[1],
				  has_info ? (const siginfo_t *)rest[2] : NULL);
}

/*
 * Ends the scheduler before a filter, which could refuse its calls, or a protection key, whose
 * rights are in a register that the fibers of a carrier share.
 */
static long bind_all(struct memsc_fiber *self)
{
	return memsc_bind_all(self) ? TRAP_NOW : -ENOMEM;
}

/* Some namespaces are only for a process with one thread, which this one may believe it is. */
static void before_namespace(struct memsc_fiber *self)
{
	__u64 until = memsc_deadline(LINGER);

	memsc_bind(self, 0, true);
	if (load(memsc_scheduler.nr_live) > 1 || load(memsc_scheduler.closed) ||
	    !memsc_bind_all(self))
		return;
	memsc_scheduling_retire_workers();
	/* This changes nothing, and fails while there are other threads. */
	while (memsc_trap(__NR_unshare, CLONE_VM) == -EINVAL && memsc_now() < until)
		back_off();
}

static long prepare_prctl(struct memsc_fiber *self, const long *args)
{
	switch ((int)args[0]) {
	case PR_SET_NAME:
	case PR_GET_NAME:
		memsc_fiber_finish_binding(self);
		return args[1] && memsc_fiber_name(self, (char *)args[1],
						   (int)args[0] == PR_SET_NAME) ?
			       0 :
			       TRAP_NOW;
	case PR_SET_SECCOMP:
	case PR_SET_SYSCALL_USER_DISPATCH:
		return bind_all(self);
	case PR_CAPBSET_DROP:
	case PR_CAP_AMBIENT:
	case PR_MCE_KILL:
	case PR_SCHED_CORE:
	case PR_SET_IO_FLUSHER:
	case PR_SET_KEEPCAPS:
	case PR_SET_NO_NEW_PRIVS:
	case PR_SET_PDEATHSIG:
	case PR_SET_SECUREBITS:
	case PR_SET_SPECULATION_CTRL:
	case PR_SET_TIMERSLACK:
	case PR_SET_TSC:
		memsc_bind(self, 0, true);
		return TRAP_NOW;
	default:
		return TRAP_NOW;
	}
}

/* Libraries probe for seccomp with calls that are meant to fail. */
static bool installs_filter(const long *args)
{
	if ((unsigned int)args[0] == SECCOMP_SET_MODE_STRICT)
		return !(unsigned int)args[1] && !args[2];
	return (unsigned int)args[0] == SECCOMP_SET_MODE_FILTER && args[2];
}

static void translate(struct memsc_fiber *self, long nr, struct translation *translation)
{
	long *args = translation->args;

	switch (nr) {
	case __NR_sched_setaffinity:
	case __NR_sched_setattr:
	case __NR_sched_setparam:
	case __NR_sched_setscheduler:
		change(self, &args[0]);
		break;
	case __NR_kill:
	case __NR_prlimit64:
	case __NR_sched_getaffinity:
	case __NR_sched_getattr:
	case __NR_sched_getparam:
	case __NR_sched_getscheduler:
	case __NR_sched_rr_get_interval:
		ask(self, &args[0]);
		break;
	case __NR_setpriority:
	case __NR_ioprio_set:
		if ((int)args[0] == (nr == __NR_setpriority ? PRIO_PROCESS : IOPRIO_WHO_PROCESS))
			change(self, &args[1]);
		break;
	case __NR_getpriority:
	case __NR_ioprio_get:
		if ((int)args[0] == (nr == __NR_getpriority ? PRIO_PROCESS : IOPRIO_WHO_PROCESS))
			ask(self, &args[1]);
		break;
	case __NR_perf_event_open:
		args[1] = memsc_bind(self, (int)args[1], false);
		break;
	case __NR_timer_create:
		if (args[1] && ((const int *)args[1])[EVENT_NOTIFY] == SIGEV_THREAD_ID)
			translate_structure(self, translation, 1, EVENT_TID + 1);
		/* fall through */
	case __NR_clock_getres:
	case __NR_clock_gettime:
		translate_clock(self, &args[0]);
		break;
	case __NR_fcntl:
		if ((int)args[1] == F_SETOWN_EX && args[2] && *(const int *)args[2] == F_OWNER_TID)
			translate_structure(self, translation, 2, 2);
		break;
	default:
		break;
	}
}

/* Whether the call gives the kernel thread something that its children do not inherit. */
static bool needs_own_thread(long nr, const long *args)
{
	switch (nr) {
	case __NR_sigaltstack:
		return args[0];
	case __NR_getrusage:
		return (int)args[0] == RUSAGE_THREAD;
	case __NR_clone:
	case __NR_clone3:
	case __NR_fork:
	case __NR_io_uring_enter:
	case __NR_io_uring_setup:
	case __NR_ptrace:
	case __NR_rseq:
	case __NR_set_robust_list:
	case __NR_signalfd:
	case __NR_signalfd4:
		return true;
	default:
		return false;
	}
}

/* The C library's own setuid() and the like reach every kernel thread, and do not come here. */
static bool changes_context(long nr, const long *args)
{
	switch (nr) {
	case __NR_close_range:
		return args[2] & CLOSE_RANGE_UNSHARE;
	case NR_LSM_SET_SELF_ATTR:
	case __NR_add_key:
	case __NR_arch_prctl:
	case __NR_capset:
	case __NR_ioperm:
	case __NR_iopl:
	case __NR_keyctl:
	case __NR_landlock_restrict_self:
	case __NR_personality:
	case __NR_set_mempolicy:
		return true;
	default:
		return memsc_sets_ids(nr);
	}
}

long memsc_identity_prepare(struct memsc_fiber *self, long nr, struct translation *translation)
{
	const long *args = translation->args;

	switch (nr) {
	case __NR_gettid:
		return self->tid;
	case __NR_set_tid_address:
		self->clear_tid = (int *)args[0];
		return self->tid;
	case __NR_tkill:
		return signal_thread(self, memsc_scheduler.pid, args, false);
	case __NR_tgkill:
	case __NR_rt_tgsigqueueinfo:
		return signal_thread(self, args[0], args + 1, nr == __NR_rt_tgsigqueueinfo);
	case __NR_prctl:
		return prepare_prctl(self, args);
	case __NR_seccomp:
		return installs_filter(args) ? bind_all(self) : TRAP_NOW;
	case __NR_pkey_alloc:
		return bind_all(self);
	case __NR_setns:
	case __NR_unshare:
		before_namespace(self);
		return TRAP_NOW;
	/* This call waits in the kernel, which never sees the wake-ups of private futexes. */
	case __NR_futex_waitv:
		return -ENOSYS;
	default:
		break;
	}
	if (needs_own_thread(nr, args) || changes_context(nr, args))
		memsc_bind(self, 0, changes_context(nr, args));
	translate(self, nr, translation);
	return TRAP_NOW;
}

/* Reads a component that is all digits. Returns where it ends, or null. */
static const char *read_id(const char *at, int *id)
{
	long number = 0;

	for (; *at >= '0' && *at <= '9' && number <= INT_MAX; at++)
		number = number * 10 + *at - '0';
	*id = (int)number;
	return number <= INT_MAX && (!*at || *at == '/') ? at : NULL;
}

bool memsc_identity_path(struct memsc_fiber *self, long nr, struct translation *translation)
{
	long *argument = &translation->args[memsc_traits(nr) & MEMSC_T_PATH0 ? 0 : 1];
	struct memsc_text text = { translation->path,
				   translation->path + sizeof(translation->path) };
	const char *at = (const char *)*argument;
	bool changed = false;

	if (!at || !memsc_after(at, "/proc/"))
		return false;
	while (*at) {
		int tid = 0;
		const char *end = *at == '/' ? read_id(at + 1, &tid) : NULL;

		memsc_put_char(&text, *at++);
		if (end && is_virtual(tid)) {
			memsc_put_number(&text, memsc_bind(self, tid, false), 0);
			changed = true;
			at = end;
		}
	}
	if (!changed || text.at == text.end)
		return false;
	memsc_put_char(&text, 0);
	*argument = (long)translation->path;
	return true;
}
