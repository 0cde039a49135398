// SPDX-License-Identifier: MIT
#include "reaper.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"
#include "tree.h"

/* How long the reaper sleeps before it looks again for processes to kill. */
#define ROUND_NS 100000000

struct descendants {
	pid_t command; /* 0 once it has ended */
	__u64 start;
	struct ending *ending;
};

/* Collects the children that have ended. Returns whether any are left. */
static bool reap(struct descendants *descendants)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != descendants->command)
			continue;
		descendants->ending->wall =
			(double)(memsc_now() - descendants->start) / MEMSC_SECOND;
		descendants->ending->status = status;
		descendants->command = 0;
	}
	return !pid;
}

/* Parents come first, so that a master does not replace its workers. Returns one that refused, or 0. */
static pid_t signal_tree(int number)
{
	struct tree tree = tree_of(getpid());
	pid_t refused = 0;

	for (size_t i = 1; i < tree.count; i++)
		if (kill(tree.members[i].pid, number) && errno == EPERM)
			refused = tree.members[i].pid;
	free(tree.members);
	return refused;
}

static void end_tree(struct descendants *descendants, const sigset_t *signals, int grace)
{
	__u64 deadline = memsc_now() + grace * MEMSC_SECOND;

	if (reap(descendants))
		signal_tree(SIGTERM);
	while (reap(descendants)) {
		pid_t refused = memsc_now() > deadline ? signal_tree(SIGKILL) : 0;

		if (refused)
			die("cannot end process %d, which has become another user's", refused);
		sigtimedwait(signals, NULL, &(struct timespec){ .tv_nsec = ROUND_NS });
	}
}

struct reaper reaper_start(const struct child *child, const sigset_t *mask, bool may_detach,
			   int grace)
{
	struct reaper reaper = { .log = child_open_log(child) };
	pid_t parent = getpid();
	struct descendants descendants;
	sigset_t signals;

	reaper.shared = mmap(NULL, sizeof(*reaper.shared), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (reaper.shared == MAP_FAILED)
		die_errno("cannot map memory");
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	finish_output();
	reaper.pid = fork();
	if (reaper.pid < 0)
		die_errno("cannot fork");
	if (reaper.pid)
		return reaper;

	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* In a session of its own, the tree gets no signal from the terminal, and can send us none. */
	if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) || prctl(PR_SET_PDEATHSIG, SIGTERM))
		die_errno("cannot adopt the command's processes");
	if (getppid() != parent)
		_exit(0);
	descendants = (struct descendants){ .start = memsc_now(), .ending = reaper.shared };
	descendants.command = child_start(child, reaper.log, mask);
	while (reap(&descendants) &&
	       (descendants.command || (may_detach && !descendants.ending->status)))
		if (sigwaitinfo(&signals, NULL) == SIGTERM)
			break;
	end_tree(&descendants, &signals, grace);
	_exit(0);
}

static bool await(struct reaper *reaper, int options)
{
	int status;

	if (reaper->pid && waitpid(reaper->pid, &status, options) > 0) {
		reaper->pid = 0;
		if (status)
			die("cannot go on, since some of the command's processes may be left");
	}
	return !reaper->pid;
}

bool reaper_has_ended(struct reaper *reaper)
{
	return await(reaper, WNOHANG);
}

struct ending reaper_finish(struct reaper *reaper, size_t most)
{
	struct ending ending;

	if (reaper->pid)
		kill(reaper->pid, SIGTERM);
	await(reaper, 0);
	ending = *reaper->shared;
	munmap(reaper->shared, sizeof(*reaper->shared));
	ending.errors = child_close_log(reaper->log, most);
	return ending;
}
