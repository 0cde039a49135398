// SPDX-License-Identifier: MIT
#include "supervise.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

pid_t supervise_fork(void)
{
	struct sigaction reap = { .sa_handler = SIG_DFL }, inherited;
	pid_t parent = getpid(), child;
	sigset_t all, mask;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);
	/* If SIGCHLD were ignored, the kernel would discard the child's status. */
	sigaction(SIGCHLD, &reap, &inherited);
	child = fork();
	if (child)
		return child;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		raise(SIGKILL);
	sigaction(SIGCHLD, &inherited, NULL);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return 0;
}

static bool is_job_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Whether the signal is known to have gone to the whole process group, or to concern only us. */
static bool needs_no_relay(const siginfo_t *info, pid_t child)
{
	int number = info->si_signo;

	if (info->si_code <= 0)
		return info->si_pid == child;
	/* A terminal that hangs up tells only its session's leader. */
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) != getpid();
	return number == SIGCHLD || number == SIGINT || number == SIGQUIT || number == SIGWINCH ||
	       is_job_stop(number);
}

static void relay(const siginfo_t *info, pid_t child)
{
	if (info->si_code == SI_QUEUE)
		sigqueue(child, info->si_signo, info->si_value);
	else
		kill(child, info->si_signo);
}

static void take_default_action(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	kill(getpid(), number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

int supervise_wait(pid_t child)
{
	bool child_stopped = false;
	int stop_signal = 0;
	sigset_t all;

	/* A pipe's other end must see the child close it. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	sigfillset(&all);
	for (;;) {
		siginfo_t info;
		int status;

		if (sigwaitinfo(&all, &info) < 0)
			continue;
		if (!needs_no_relay(&info, child))
			relay(&info, child);
		if (is_job_stop(info.si_signo))
			stop_signal = info.si_signo;
		else if (info.si_signo == SIGCONT)
			stop_signal = 0;

		while (waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
			if (WIFEXITED(status) || WIFSIGNALED(status))
				return status;
			child_stopped = WIFSTOPPED(status);
		}
		/*
		 * Follow the child only into a stop that was meant for us too. Whoever stopped it
		 * alone will continue it alone.
		 */
		if (child_stopped && stop_signal) {
			take_default_action(stop_signal);
			stop_signal = 0;
		}
	}
}

void supervise_exit(int status)
{
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	/* A core file of ours would replace the child's. */
	prctl(PR_SET_DUMPABLE, 0);
	take_default_action(WTERMSIG(status));
	/* The first process of a PID namespace cannot kill itself. */
	_exit(128 + WTERMSIG(status));
}
