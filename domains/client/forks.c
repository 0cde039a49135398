// SPDX-License-Identifier: MIT
#include "forks.h"

#include <linux/sched.h>

#include "files.h"
#include "handover.h"
#include "postpone.h"
#include "session.h"
#include "watches.h"

#define FDS_PER_SESSION 3
/* 2^32 over the golden ratio, which puts the multiples of nearby numbers far apart. */
#define SPREAD 0x9e3779b9U

struct fork {
	struct fork *outer;
	struct process *child;
	struct process *vfork_process; /* the parent's */
	int parent_tid;
	unsigned int handlers; /* that the parent was in */
	bool shares_memory, has_started;
	/* The child's hidden descriptors, which a vfork child may replace in its own state. */
	int fds[MAX_SERVICES * FDS_PER_SESSION];
	unsigned int fd_count;
};

__thread struct fork *pending_fork;

static unsigned long flags_of(long nr, const long args[6])
{
	switch (nr) {
	case __NR_vfork:
		return CLONE_VM | CLONE_VFORK;
	case __NR_clone:
		return args[0];
	case __NR_clone3:
		return args[0] && args[1] >= CLONE_ARGS_SIZE_VER0 ? *(const __u64 *)args[0] :
								    CLONE_THREAD;
	default:
		return 0;
	}
}

static void note_descriptors(struct fork *fork, const struct remote_session *session)
{
	if (session->supervisor >= 0)
		fork->fds[fork->fd_count++] = session->supervisor;
	if (session->board) {
		fork->fds[fork->fd_count++] = session->doorbell;
		fork->fds[fork->fd_count++] = session->links[0].interrupt;
	}
}

/* The files are copied before the mirror's, so that the table names none that was opened later. */
static long make_child(struct fork *fork)
{
	struct remote_session *sessions = fork->child->sessions;
	unsigned int generations[MAX_SERVICES] = { 0 };
	long error = 0;

	for (int service = 0; service < service_count; service++) {
		if (session_reserve(service, &sessions[service], &generations[service]))
			error = -EAGAIN;
		note_descriptors(fork, &sessions[service]);
	}
	process_inherit(fork->child, this_process());
	for (int service = 0; service < service_count; service++)
		if (session_fork(service, &sessions[service], generations[service]))
			error = -EAGAIN;
	return error;
}

long forks_prepare(long nr, const long args[6])
{
	unsigned long flags = flags_of(nr, args);
	struct process *child;
	struct fork *fork;

	if (flags & CLONE_THREAD) {
		this_process()->has_threads = true;
		return LOCAL;
	}
	/* Such a child would share a part of the state, and run beside its parent. */
	if ((flags & (CLONE_FILES | CLONE_FS | CLONE_SETTLS)) ||
	    (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
		return -EINVAL;
	fork = map_memory(sizeof(*fork));
	child = fork ? process_create() : NULL;
	if (!child) {
		if (fork)
			memsc_trap(__NR_munmap, fork, sizeof(*fork));
		return -ENOMEM;
	}
	fork->outer = pending_fork;
	fork->child = child;
	fork->vfork_process = vfork_process;
	fork->parent_tid = memsc_trap(__NR_gettid);
	fork->handlers = postponement.handlers;
	fork->shares_memory = flags & CLONE_VM;
	pending_fork = fork;
	return make_child(fork) ?: LOCAL;
}

static bool is_childs(const struct fork *fork, int fd)
{
	for (unsigned int i = 0; i < fork->fd_count; i++)
		if (fork->fds[i] == fd)
			return true;
	return false;
}

/*
 * The child's table is older than the kernel's, as other threads and handlers ran until the clone.
 * No lock can span that, since the parent may make no call afterwards. So the kernel's table decides.
 * Hidden descriptors are closed, as the parent's channels must end with the parent.
 */
static void correct_files(const struct fork *fork, const struct process *parent)
{
	unsigned int limit = read_once(parent->state.file_limit);
	bool dropped = false;

	for (unsigned int fd = 0; fd < limit; fd++) {
		struct remote_file file = file_of(fd);
		enum file_kind kind;

		if ((file.kind == FILE_LOCAL && !parent->has_threads) || is_childs(fork, fd))
			continue;
		kind = file_kind_in_kernel(fd);
		if (file_is_mirrored(file) && kind == FILE_REMOTE)
			continue;
		if (file_is_mirrored(file)) {
			watches_forget(fd);
			dropped = true;
		}
		if (kind == FILE_HIDDEN)
			file_close_hidden(fd);
		else if (file.kind != FILE_LOCAL)
			file_clear(fd);
	}
	for (int service = 0; dropped && service < service_count; service++)
		handover_close_others(service, fork->child->sessions[service].epoch);
}

static void start_child(struct fork *fork)
{
	struct process *parent = this_process();

	fork->has_started = true;
	fork->child->pid = memsc_trap(__NR_getpid);
	vfork_process = fork->child;
	/* Parent and child share their epoll sets, and so must not make the same keys. */
	fork->child->state.serials += fork->child->pid * SPREAD;
	correct_files(fork, parent);
	if (fork->shares_memory)
		return;
	main_process = fork->child;
	vfork_process = NULL;
	pending_fork = NULL;
	process_destroy(parent);
	memsc_trap(__NR_munmap, fork, sizeof(*fork));
}

static void finish_parent(struct fork *fork)
{
	pending_fork = fork->outer;
	vfork_process = fork->vfork_process;
	for (unsigned int i = 0; i < fork->fd_count; i++)
		file_close_hidden(fork->fds[i]);
	process_destroy(fork->child);
	memsc_trap(__NR_munmap, fork, sizeof(*fork));
}

/* A call from a signal handler may come before the fork that has been prepared. */
void forks_notice(void)
{
	int tid = postpone_claim();
	struct fork *fork;

	postpone_begin();
	fork = pending_fork;
	if (fork && tid != fork->parent_tid) {
		if (!fork->has_started)
			start_child(fork);
	} else if (fork && (fork->has_started || postponement.handlers == fork->handlers)) {
		finish_parent(fork);
	}
	if (!pending_fork)
		postponement.claimant = 0;
	postpone_end();
}
