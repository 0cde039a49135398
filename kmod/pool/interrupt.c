// SPDX-License-Identifier: GPL-2.0
/*
 * SMB, Ceph and OCFS2 block signals around work that must not be cut short. TIF_NOTIFY_SIGNAL
 * ignores the mask. A real signal would have to be unblocked in the worker, which would then be
 * handed the process's. So an interrupt is TIF_SIGPENDING with no signal behind it. Each change of
 * the mask clears that flag, and a timer sets it again.
 */
#include "interrupt.h"

#include "call/call.h"
#include "compat/compat.h"

#define REPEAT_NS (10 * NSEC_PER_MSEC)

static spinlock_t *siglock_of(struct task_struct *task)
{
	return &unrcu_pointer(task->sighand)->siglock;
}

static void raise_flag(struct memsc_interrupt *interrupt)
{
	struct task_struct *task = interrupt->task;

	lockdep_assert_held(siglock_of(task));

	/* A worker's own mask lets SIGSTOP through. */
	if (!sigismember(&task->blocked, SIGSTOP) &&
	    !test_and_set_tsk_thread_flag(task, TIF_SIGPENDING) &&
	    !kernel_function(wake_up_state)(task, TASK_INTERRUPTIBLE))
		kick_process(task);
	hrtimer_start(&interrupt->repeat, ktime_add_ns(ktime_get(), REPEAT_NS), HRTIMER_MODE_ABS);
}

static enum hrtimer_restart repeat(struct hrtimer *timer)
{
	struct memsc_interrupt *interrupt = container_of(timer, struct memsc_interrupt, repeat);
	unsigned long flags;

	spin_lock_irqsave(siglock_of(interrupt->task), flags);
	if (interrupt->pending)
		raise_flag(interrupt);
	spin_unlock_irqrestore(siglock_of(interrupt->task), flags);
	return HRTIMER_NORESTART;
}

static void end(struct callback_head *work)
{
	struct memsc_interrupt *interrupt = container_of(work, struct memsc_interrupt, end);

	spin_lock_irq(siglock_of(current));
	interrupt->pending = false;
	recalc_sigpending();
	spin_unlock_irq(siglock_of(current));
}

/* The worker itself calls this, and memsc_interrupt_destroy(). */
void memsc_interrupt_init(struct memsc_interrupt *interrupt)
{
	interrupt->task = current;
	init_task_work(&interrupt->end, end);
	compat_hrtimer_setup(&interrupt->repeat, repeat);
}

void memsc_interrupt_destroy(struct memsc_interrupt *interrupt)
{
	memsc_call_resume_work();
	hrtimer_cancel(&interrupt->repeat);
}

/*
 * Interrupts the thread that runs a ring's call. The caller is that thread, or holds the ring's lock.
 * A thread that is no worker needs no interrupt: it serves a batch ring, where no call waits.
 */
void memsc_interrupt_send(struct task_struct *task)
{
	struct memsc_interrupt *interrupt;
	unsigned long flags;

	if (!memsc_task_is_worker(task))
		return;
	interrupt = &memsc_worker_of(task)->interrupt;
	spin_lock_irqsave(siglock_of(task), flags);
	if (!interrupt->pending) {
		interrupt->pending = true;
		kernel_function(task_work_add)(task, &interrupt->end, TWA_RESUME);
		raise_flag(interrupt);
	}
	spin_unlock_irqrestore(siglock_of(task), flags);
}
