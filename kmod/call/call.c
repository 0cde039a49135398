// SPDX-License-Identifier: GPL-2.0
#include "call.h"

#include <linux/fdtable.h>
#include <linux/fiemap.h>
#include <linux/file.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <asm/ioctls.h>
#include <uapi/linux/wait.h>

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

/* As memsc_call_check_own(), on a batch ring, where the call may be another thread's, with other protection keys. */
enum memsc_bounce memsc_call_check_batched(const struct memsc_entry *call)
{
	enum memsc_bounce reason = memsc_call_check_own(call, memsc_traits(call));

	return reason ?: memsc_arch_keys_in_use() ? MEMSC_BOUNCE_PKEYS : 0;
}

bool memsc_call_command_allowed(const struct memsc_entry *call)
{
	unsigned int command = call->args[memsc_command_index(call->nr)];

	return MEMSC_COMMAND_ALLOWED(call->nr, command);
}

/* Closes a new descriptor if it is in procfs, where links can lead to a worker's own directory. */
bool memsc_call_undo_open(int fd)
{
	if (!memsc_file_is_in_procfs(fd))
		return false;
	close_fd(fd);
	memsc_call_resume_work();
	return true;
}

/* The part of memsc_call_make() for calls that open a file. */
enum memsc_bounce memsc_call_open(struct memsc_caller *caller, const struct memsc_entry *call)
{
	long *result = &caller->opened;
	enum memsc_bounce reason = memsc_open(&caller->regs, call, result);

	/* Releases the file that stood for a handle, before the owner can unmount it. */
	if (reason)
		memsc_call_resume_work();
	else if (*result >= 0 &&
		 memsc_file_kind(&caller->files, *result) == MEMSC_FILE_PER_THREAD &&
		 memsc_call_undo_open(*result))
		reason = MEMSC_BOUNCE_FILE;
	return reason;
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
	/* A thread that runs a program does the rest of that work when it returns to user mode. */
	if (!(current->flags & PF_IO_WORKER))
		set_thread_flag(TIF_NOTIFY_RESUME);
}

/* Takes the signals that calls have raised off the current thread, which blocks them. Returns their mask. */
unsigned long memsc_call_take_signals(void)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);
	unsigned long taken = 0;
	sigset_t others;
	int signal;

	siginitsetinv(&others, MEMSC_CALL_SIGNALS);
	spin_lock_irq(&sighand->siglock);
	/* Without the test, this could take one that was sent to the whole process. */
	while (memsc_call_has_signals() && (signal = compat_dequeue_signal(&others)))
		taken |= sigmask(signal);
	spin_unlock_irq(&sighand->siglock);
	return taken;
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

	if (!memsc_call_cut_short(*result))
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
