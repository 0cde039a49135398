// SPDX-License-Identifier: GPL-2.0
#include "holder.h"

#include <linux/cred.h>
#include <linux/sched/task.h>

#include "call/allowed.h"
#include "call/context.h"
#include "call/seccomp.h"
#include "core/settings.h"

/* In the order of the MEMSC_SEND_* bits. */
static const u16 send_calls[] = { __NR_write, __NR_writev, __NR_sendto, __NR_sendmsg };

/* The MEMSC_SEND_* that the operator has not denied. */
static unsigned int served_calls(void)
{
	unsigned int calls = 0;

	for (int i = 0; i < ARRAY_SIZE(send_calls); i++)
		if (READ_ONCE(memsc_call_traits[send_calls[i]]) & MEMSC_T_TRANSPARENT)
			calls |= BIT(i);
	return calls;
}

/* The MEMSC_SEND_* that the thread's seccomp filters allow on @fd, with any other arguments. */
static unsigned int unfiltered_calls(int fd)
{
	unsigned int calls = 0;

	for (int i = 0; i < ARRAY_SIZE(send_calls); i++) {
		struct memsc_question call = { .nr = send_calls[i],
					       .known = BIT(0),
					       .args = { fd } };

		if (memsc_seccomp_verdict(&call) == MEMSC_ALLOWED)
			calls |= BIT(i);
	}
	return calls;
}

/* The MEMSC_SEND_* that the security modules allow the current thread. */
static unsigned int permitted_calls(struct socket *sock)
{
	struct msghdr message = {};

	if (IS_ENABLED(CONFIG_SECURITY_NETWORK) &&
	    kernel_function(security_socket_sendmsg)(sock, &message, MEMSC_CHANNEL_BYTES))
		return 0;
	if (IS_ENABLED(CONFIG_SECURITY) &&
	    kernel_function(security_file_permission)(sock->file, MAY_WRITE))
		return MEMSC_SEND_SENDTO | MEMSC_SEND_SENDMSG;
	return UINT_MAX;
}

/* Whether the module's parameters allow deferred sends. */
bool memsc_holder_may_defer(void)
{
	return READ_ONCE(memsc_defer_sends) && READ_ONCE(memsc_enabled);
}

static enum memsc_bounce barred(struct task_struct *task)
{
	return memsc_holder_may_defer() ? memsc_context_must_trap(task) : MEMSC_BOUNCE_DISABLED;
}

/*
 * Works out which calls the current thread may defer on @sock, which is its descriptor @fd. Returns
 * the reason if there are none. Otherwise returns 0 and fills in @holder, which the caller must
 * release with memsc_holder_forget().
 */
enum memsc_bounce memsc_holder_judge(struct memsc_holder *holder, struct socket *sock, int fd)
{
	/* Read first, so that a filter that another thread adds meanwhile counts as a change. */
	const void *filter = READ_ONCE(current->seccomp.filter);
	enum memsc_bounce reason = barred(current);
	unsigned int calls = served_calls();

	if (reason || !calls)
		return reason ?: MEMSC_BOUNCE_CALL;
	calls &= unfiltered_calls(fd);
	if (!calls)
		return MEMSC_BOUNCE_SECCOMP;
	calls &= permitted_calls(sock);
	if (!calls)
		return MEMSC_BOUNCE_FILE;

	*holder = (struct memsc_holder){
		.task = get_task_struct(current),
		.cred = get_current_cred(),
		.filter = filter,
		.files = current->files,
		.fd = fd,
		.calls = calls,
		.judged_at = jiffies,
	};
	return 0;
}

void memsc_holder_forget(struct memsc_holder *holder)
{
	if (!holder->task)
		return;
	put_task_struct(holder->task);
	put_cred(holder->cred);
	WRITE_ONCE(holder->task, NULL);
}

/*
 * Whether anything that memsc_holder_judge() relied on has changed. A thread's old seccomp filters
 * are never freed while it lives, so an equal address is the same filter.
 */
bool memsc_holder_has_changed(const struct memsc_holder *holder)
{
	struct task_struct *task = holder->task;

	return rcu_access_pointer(task->real_cred) != holder->cred ||
	       READ_ONCE(task->seccomp.filter) != holder->filter ||
	       READ_ONCE(task->files) != holder->files || barred(task) ||
	       (holder->calls & ~served_calls());
}
