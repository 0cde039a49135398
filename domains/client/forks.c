// SPDX-License-Identifier: MIT
#include "forks.h"

#include <linux/sched.h>

#include "files.h"
#include "handover.h"
#include "postpone.h"
#include "session.h"

/* 2^32 over the golden ratio, which puts the multiples of nearby numbers far apart. */
#define SPREAD 0x9e3779b9U

static void note_descriptors(struct process *child, const struct remote_session *session)
{
	if (session->supervisor >= 0)
		child->birth.fds[child->birth.fd_count++] = session->supervisor;
	if (session->board) {
		child->birth.fds[child->birth.fd_count++] = session->doorbell;
		child->birth.fds[child->birth.fd_count++] = session->links[0].interrupt;
	}
}

static long make_mirrors(struct process *child)
{
	long error = 0;

	for (int service = 0; service < service_count; service++) {
		struct remote_session *session = &child->sessions[service];
		unsigned int generation = 0;

		if (session_reserve(service, session, &generation) ||
		    session_fork(service, session, generation))
			error = -EAGAIN;
		note_descriptors(child, session);
	}
	return error;
}

/* Locks or unlocks the sessions, which then open and close no channel during the clone. */
static void apply_to_sessions(void (*change)(unsigned int *mutex))
{
	for (int service = 0; service < service_count; service++)
		change(&this_process()->sessions[service].mutex);
}

long forks_before(unsigned long flags)
{
	struct process *child;
	long error;

	if (flags & CLONE_THREAD) {
		this_process()->has_threads = true;
		return 0;
	}
	/* Such a child would share a part of the state, and run beside its parent. */
	if ((flags & (CLONE_FILES | CLONE_FS | CLONE_SETTLS)) ||
	    (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
		return -EINVAL;
	postpone_begin();
	child = process_create();
	if (!child) {
		postpone_end();
		return -ENOMEM;
	}
	postponement()->child = child;
	child->birth.outer = vfork_process;
	child->birth.shares_memory = flags & CLONE_VM;
	child->birth.locks_parent = true;
	files_lock();
	error = make_mirrors(child);
	apply_to_sessions(mutex_lock);
	process_inherit(child, this_process());
	if (error)
		forks_after(error);
	return error ?: 1;
}

static bool is_childs(const struct process *child, int fd)
{
	for (unsigned int i = 0; i < child->birth.fd_count; i++)
		if (child->birth.fds[i] == fd)
			return true;
	return false;
}

/* The parent's channels must end with it. Its threads may also have been opening or closing files. */
static void close_parents_files(const struct process *parent)
{
	const struct process *child = this_process();

	for (unsigned int fd = 0; fd < child->state.file_limit; fd++)
		if (file_in_table(fd).kind == FILE_HIDDEN && !is_childs(child, fd))
			file_close_hidden(fd);
	for (int service = 0; parent->has_threads && service < service_count; service++)
		handover_close_others(service, child->sessions[service].epoch);
}

/* The parent of a vfork sleeps, so its child lets the other threads go on. */
static void unlock_parent(struct process *child)
{
	if (!__atomic_exchange_n(&child->birth.locks_parent, false, __ATOMIC_RELAXED))
		return;
	apply_to_sessions(mutex_unlock);
	files_unlock();
}

static void start_child(struct process *child)
{
	volatile struct postponement *inherited = postponement();
	struct process *parent = this_process();

	unlock_parent(child);
	child->pid = memsc_trap(__NR_getpid);
	/* Parent and child share their epoll sets, and so must not make the same keys. */
	child->state.serials += child->pid * SPREAD;
	child->postponement.depth = inherited->depth;
	__atomic_store_n(&vfork_process, child, __ATOMIC_SEQ_CST);
	__atomic_fetch_or(&child->postponement.signals, inherited->signals, __ATOMIC_SEQ_CST);
	close_parents_files(parent);
	if (child->birth.shares_memory)
		return;
	main_process = child;
	thread_postponement = (struct postponement){ .depth = child->postponement.depth };
	__atomic_store_n(&vfork_process, NULL, __ATOMIC_SEQ_CST);
	__atomic_fetch_or(&thread_postponement.signals, child->postponement.signals,
			  __ATOMIC_SEQ_CST);
	process_destroy(parent);
}

static void finish_parent(void)
{
	struct process *child;

	process_leave_vfork_child();
	child = postponement()->child;
	postponement()->child = NULL;
	unlock_parent(child);
	files_lock();
	for (unsigned int i = 0; i < child->birth.fd_count; i++)
		file_close_hidden(child->birth.fds[i]);
	files_unlock();
	process_destroy(child);
}

void forks_after(long result)
{
	if (result)
		finish_parent();
	else
		start_child(postponement()->child);
	postpone_end();
}

long forks_call(long nr, const long args[6])
{
	const struct clone_args *given = (const struct clone_args *)args[0];
	unsigned long flags = nr == __NR_vfork ? CLONE_VM | CLONE_VFORK : 0, stack = 0;
	long result;

	if (nr == __NR_clone) {
		flags = args[0];
		stack = args[1];
	} else if (nr == __NR_clone3) {
		if (is_bad(given) || args[1] < CLONE_ARGS_SIZE_VER0)
			return LOCAL;
		flags = given->flags;
		stack = given->stack;
	}
	result = forks_before(flags);
	if (result <= 0 || stack || (flags & CLONE_VM))
		return result < 0 ? result : LOCAL;
	result = memsc_trap_array(nr, args);
	forks_after(result);
	return result;
}

bool forks_are_pending(void)
{
	return postponement()->child;
}
