// SPDX-License-Identifier: GPL-2.0
#include "call.h"

#include <linux/fdtable.h>
#include <linux/fiemap.h>
#include <linux/file.h>
#include <linux/poll.h>
#include <linux/sockios.h>
#include <linux/splice.h>
#include <asm/ioctls.h>

#include "compat/compat.h"
#include "seccomp.h"

/* Returns why the current thread, which is no worker, may not make the call from a ring, or 0. */
enum memsc_bounce memsc_call_check_own(const struct memsc_entry *call, unsigned int traits)
{
	enum memsc_bounce reason = memsc_context_barred(current);

	if (reason)
		return reason;
	if (!memsc_seccomp_allows(call))
		return MEMSC_BOUNCE_SECCOMP;
	return traits & MEMSC_T_ALLOWED ? 0 : memsc_refusal(traits);
}

/* The same on a batch ring, where the call may be another thread's, with other protection keys. */
enum memsc_bounce memsc_call_check_batched(const struct memsc_entry *call)
{
	enum memsc_bounce reason = memsc_call_check_own(call, memsc_traits(call));

	return reason ?: memsc_arch_keys_in_use() ? MEMSC_BOUNCE_PKEYS : 0;
}

bool memsc_call_command_allowed(const struct memsc_entry *call)
{
	unsigned int command = call->args[1];

	return call->nr == __NR_fcntl ? MEMSC_FCNTL_ALLOWED(command) : MEMSC_IOCTL_ALLOWED(command);
}

static bool asks_not_to_wait(const struct memsc_entry *call, unsigned int traits)
{
	/* The last two are only ever collected, never waited for. */
	u64 flags = MSG_DONTWAIT | (traits & MEMSC_T_IN ? MSG_ERRQUEUE | MSG_OOB : 0);

	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3))
		return call->args[traits & MEMSC_T_MSG2 ? 2 : 3] & flags;
	switch (call->nr) {
	case __NR_preadv2:
	case __NR_pwritev2:
		/* With an offset they fail on a polled file. */
		return call->args[3] != -1 || (call->args[5] & (__force u32)RWF_NOWAIT);
	case __NR_splice:
		return call->args[5] & SPLICE_F_NONBLOCK;
	case __NR_tee:
		return call->args[3] & SPLICE_F_NONBLOCK;
	default:
		return false;
	}
}

/* What the call would wait for if its first argument were a polled file in blocking mode, or 0. */
__poll_t memsc_call_events(const struct memsc_entry *call)
{
	unsigned int traits = memsc_traits(call);

	if (!(traits & (MEMSC_T_IN | MEMSC_T_OUT)) || asks_not_to_wait(call, traits))
		return 0;
	return (traits & MEMSC_T_IN ? EPOLLIN | EPOLLRDHUP : EPOLLOUT) | EPOLLERR | EPOLLHUP;
}

static bool file_is_not_ready(const struct memsc_entry *call)
{
	__poll_t events = memsc_call_events(call);
	struct file *file = events ? memsc_file_get_polled(call->args[0]) : NULL;
	bool ready;

	if (!file)
		return false;
	ready = vfs_poll(file, NULL) & events;
	fput(file);
	return !ready;
}

static bool connects_in_blocking_mode(int fd)
{
	struct file *file = memsc_file_get_polled(fd);
	struct socket *socket = file ? sock_from_file(file) : NULL;
	bool blocks = socket && socket->type != SOCK_DGRAM;

	if (file)
		fput(file);
	return blocks;
}

/* Whether the call has to wait for another party or, where only making it would tell, may have to. */
bool memsc_call_would_block(const struct memsc_entry *call, enum memsc_file_kind first)
{
	unsigned int command = call->args[1];

	switch (call->nr) {
	case __NR_flock:
		return !(command & (LOCK_NB | LOCK_UN));
	case __NR_fcntl:
		return command == F_SETLKW || command == F_OFD_SETLKW;
	case __NR_connect:
		return connects_in_blocking_mode(call->args[0]);
	default:
		return first == MEMSC_FILE_POLLED &&
		       ((memsc_traits(call) & MEMSC_T_OPENS) || file_is_not_ready(call));
	}
}

/* An open that was not looked at beforehand can reach a worker's own directory through links. */
bool memsc_call_undo_open(int fd)
{
	if (!memsc_file_is_in_procfs(fd))
		return false;
	close_fd(fd);
	memsc_call_resume_work();
	return true;
}

/* The part of resume_user_mode_work() that concerns a thread without a user mode. */
void memsc_call_resume_work(void)
{
	if (!test_and_clear_thread_flag(TIF_NOTIFY_RESUME) && !task_work_pending(current))
		return;
	kernel_function(task_work_run)();
	if (IS_ENABLED(CONFIG_MEMCG))
		kernel_function(mem_cgroup_handle_over_high)(GFP_KERNEL);
	if (IS_ENABLED(CONFIG_BLK_CGROUP))
		kernel_function(blkcg_maybe_throttle_current)();
	/* A thread that runs a program has the other part still to do. */
	if (!(current->flags & PF_IO_WORKER))
		set_thread_flag(TIF_NOTIFY_RESUME);
}

/*
 * Takes the signals that calls have raised off the current thread, which blocks them, and sends
 * them to @owner unless that is NULL. True if there were any.
 */
bool memsc_call_pass_signals(struct task_struct *owner)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);
	bool passed = false;

	for (;;) {
		sigset_t others;
		int signal = 0;

		siginitsetinv(&others, MEMSC_CALL_SIGNALS);
		spin_lock_irq(&sighand->siglock);
		/* Without the test, this could take one that was sent to the whole process. */
		if (current->pending.signal.sig[0] & MEMSC_CALL_SIGNALS)
			signal = compat_dequeue_signal(&others);
		spin_unlock_irq(&sighand->siglock);
		if (!signal)
			return passed;
		if (owner)
			send_sig(signal, owner, 0);
		passed = true;
	}
}

/* The slow half of memsc_call_settle(). True if the call has raised a signal. */
bool memsc_call_tidy_up(struct task_struct *owner)
{
	memsc_call_resume_work();
	return memsc_call_has_signals() && memsc_call_pass_signals(owner);
}

/*
 * For a call that was canceled while it ran. Returns MEMSC_CANCELED, with the kind in @result, if
 * the interrupt left it without effect. Otherwise @result is the call's own.
 */
enum memsc_state memsc_call_interrupted(const struct memsc_entry *call, long *result)
{
	/* A closed descriptor stays closed. A connection goes on being made, as after a signal. */
	bool has_effect = call->nr == __NR_close ||
			  (call->nr == __NR_connect && !(call->flags & MEMSC_ENTRY_TRANSPARENT));

	if (*result != -EINTR && !memsc_call_restarts(*result))
		return MEMSC_DONE;
	if (has_effect) {
		*result = -EINTR;
		return MEMSC_DONE;
	}
	if (*result == -ERESTARTNOINTR)
		*result = MEMSC_CANCELED_EARLY;
	else if (*result == -ERESTARTSYS)
		*result = MEMSC_CANCELED_RESTARTABLE;
	else
		*result = MEMSC_CANCELED_INTERRUPTED;
	return MEMSC_CANCELED;
}
