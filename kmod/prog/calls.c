// SPDX-License-Identifier: GPL-2.0
#include "calls.h"

#include <linux/file.h>
#include <linux/ipc.h>
#include <linux/net.h>
#include <linux/splice.h>
#include <uapi/linux/wait.h>

#include "core/trace.h"
#include "memory.h"
#include "memsc_nowait.h"
#include "pool/dispatch.h"
#include "ring/stats.h"

static int refuse(struct memsc_kpass *pass, const struct memsc_entry *call,
		  enum memsc_bounce reason)
{
	if (pass->ring)
		memsc_stats_bounce(pass->ring, call->nr, reason);
	else
		trace_memsc_bounce(current->pid, call->nr, reason);

	switch (reason) {
	case MEMSC_BOUNCE_CALL:
	case MEMSC_BOUNCE_FILE:
		return -EOPNOTSUPP;
	case MEMSC_BOUNCE_SECCOMP:
		return -EPERM;
	default:
		/* This is not about the call: the next would fare no better. */
		return memsc_pass_stop(pass, -EINTR);
	}
}

static int check_rights(struct memsc_kpass *pass, const struct memsc_entry *call,
			unsigned int traits)
{
	enum memsc_bounce reason;

	if (pass->calls >= pass->instance->terms.calls)
		return memsc_pass_stop(pass, -EDQUOT);
	if (memsc_is_traced())
		pass->began = ktime_get_ns();
	if (pass->worker)
		reason = memsc_call_check_rights(pass->worker, pass->ring, call, traits);
	else
		reason = memsc_call_check_own(call, traits);
	return reason ? refuse(pass, call, reason) : 0;
}

/* For work that stands for @call, on a file that the caller checks. Returns 0 or -errno. */
int memsc_calls_permit(struct memsc_kpass *pass, const struct memsc_entry *call)
{
	return check_rights(pass, call, memsc_traits(call));
}

/* Counts a call that has been made, and does what its return to user mode would. */
long memsc_calls_finish(struct memsc_kpass *pass, const struct memsc_entry *call, long result)
{
	pass->calls++;
	trace_memsc_call(pass->ring ? pass->ring->tid : current->pid, call, result, pass->began);
	if (pass->worker)
		memsc_call_exit(pass->ring);
	else if (unlikely(task_work_pending(current)))
		memsc_call_resume_work();
	return result;
}

/* Whether the call needs memsc_forbid_sleep(). One on a plain file may wait for its storage. */
static bool must_be_hurried(struct memsc_caller *caller, const struct memsc_entry *call,
			    unsigned int traits, enum memsc_nowait outlook)
{
	if (outlook == MEMSC_NOWAIT_UNSURE)
		return memsc_call_may_block(call, traits, caller->first_file);
	/* Closing a socket may linger. */
	switch (call->nr) {
#ifdef __NR_dup2
	case __NR_dup2:
#endif
	case __NR_dup3:
		return memsc_file_kind(&caller->files, call->args[1]) == MEMSC_FILE_POLLED;
	default:
		return call->nr == __NR_close && caller->first_file == MEMSC_FILE_POLLED;
	}
}

static bool is_blocking(int fd)
{
	struct file *file = memsc_file_get_polled(fd);

	if (file)
		fput(file);
	return file;
}

/* A splice gives up at an interrupt before it has moved anything, so it cannot be hurried. */
static bool has_blocking_end(const struct memsc_entry *call, unsigned int traits)
{
	return is_blocking(call->args[0]) || is_blocking(call->args[traits & MEMSC_T_FD1 ? 1 : 2]);
}

static bool is_connecting(int fd)
{
	int error;
	struct socket *socket = sockfd_lookup(fd, &error);
	bool connecting = socket && READ_ONCE(socket->state) == SS_CONNECTING;

	if (socket)
		sockfd_put(socket);
	return connecting;
}

/* What a call gives that a real interrupt, or a pretended one, has kept from waiting. */
static long without_wait(const struct memsc_entry *call)
{
	switch (call->nr) {
#ifdef __NR_poll
	case __NR_poll:
		return 0;
#endif
	case __NR_close:
		return -EINTR;
	case __NR_connect:
		return is_connecting(call->args[0]) ? -EINPROGRESS : -EAGAIN;
	default:
		return -EAGAIN;
	}
}

long memsc_calls_make(struct memsc_kpass *pass, long nr, const s64 args[6])
{
	struct memsc_caller *caller =
		pass->worker ? &pass->worker->caller : &pass->instance->caller;
	struct memsc_entry call = { .nr = min_t(unsigned long, nr, MEMSC_NR_CALLS) };
	unsigned int traits = memsc_traits(&call);
	enum memsc_nowait outlook;
	enum memsc_bounce reason;
	bool hurried;
	long result;

	memcpy(call.args, args, sizeof(call.args));
	outlook = memsc_forbid_wait(call.nr, traits, call.args);
	if (outlook == MEMSC_NOWAIT_NEVER)
		traits &= ~MEMSC_T_ALLOWED;
	result = check_rights(pass, &call, traits);
	if (result)
		return result;
	reason = memsc_call_check_arguments(caller, &call, traits);
	if (!reason && outlook == MEMSC_NOWAIT_BY_MODE && has_blocking_end(&call, traits))
		reason = MEMSC_BOUNCE_FILE;
	if (reason)
		return refuse(pass, &call, reason);

	/* This ends the interrupt of a cancel, which takes effect after the pass. */
	if (unlikely(task_work_pending(current))) {
		clear_notify_signal();
		memsc_call_resume_work();
	}
	hurried = must_be_hurried(caller, &call, traits, outlook);
	if (hurried)
		memsc_forbid_sleep();
	reason = memsc_call_make(caller, &call, traits, &result);
	if (memsc_call_cut_short(result))
		result = without_wait(&call);
	result = reason ? refuse(pass, &call, reason) : memsc_calls_finish(pass, &call, result);
	if (hurried)
		memsc_allow_sleep();
	return result;
}

long memsc_calls_copy(struct memsc_kpass *pass, void __user *to, const void __user *from, long size)
{
	u8 *spare = pass->instance->spare;

	if (size < 0 || size > MEMSC_PROG_MAX_AREA)
		return -EINVAL;
	for (long done = 0; done < size; done += MEMSC_PROG_MAX_VIEW) {
		size_t piece = min_t(size_t, size - done, MEMSC_PROG_MAX_VIEW);

		if (fatal_signal_pending(current))
			return -EINTR;
		if (memsc_copy_in(pass, spare, from + done, piece) ||
		    memsc_copy_out(pass, to + done, spare, piece))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}
