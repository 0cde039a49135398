// SPDX-License-Identifier: MIT
#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

static void redirect(int from, int to)
{
	if (from < 0 || (from == to ? fcntl(to, F_SETFD, 0) : dup2(from, to)) < 0)
		die_errno("cannot redirect descriptor %d", to);
}

static __attribute__((noreturn)) void become(const struct child *child, int log)
{
	if (log >= 0)
		redirect(log, STDERR_FILENO);
	else if (child->output == OUTPUT_DISCARDED)
		redirect(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	if (!child->keeps_input)
		redirect(open(child->input ?: "/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	redirect(child->output == OUTPUT_SHOWN || child->output == OUTPUT_KEPT ?
			 STDERR_FILENO :
			 open("/dev/null", O_WRONLY | O_CLOEXEC),
		 STDOUT_FILENO);
	for (char **variable = child->variables; variable && *variable; variable++)
		if (strchr(*variable, '=') ? putenv(*variable) : unsetenv(*variable))
			die_errno("cannot set %s", *variable);
	if (child->cpus && sched_setaffinity(0, sizeof(*child->cpus), child->cpus))
		die_errno("cannot set the affinity");
	execvp(child->arguments[0], child->arguments);
	err(EXIT_CANNOT_RUN, "cannot run '%s'", child->arguments[0]);
}

int child_open_log(const struct child *child)
{
	int log;

	if (child->output != OUTPUT_ERRORS_KEPT && child->output != OUTPUT_KEPT)
		return -1;
	log = memfd_create("output", MFD_CLOEXEC);
	if (log < 0 || fcntl(log, F_SETFL, O_APPEND))
		die_errno("cannot keep the command's output");
	return log;
}

char *child_close_log(int log, size_t most)
{
	size_t size = log < 0 ? 0 : lseek(log, 0, SEEK_END), kept = size < most ? size : most;
	char *text = allocated(calloc(kept + 1, 1));

	if (log < 0)
		return text;
	if (pread(log, text, kept, (off_t)(size - kept)) < 0)
		die_errno("cannot read the command's output");
	close(log);
	for (size_t i = 0; i < kept; i++)
		if (!text[i])
			text[i] = ' ';
	return text;
}

void child_block_signals(sigset_t *signals, sigset_t *mask)
{
	static const int requests[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action;

	/* If SIGCHLD were ignored, the kernel would discard the child's status. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(signals);
	sigaddset(signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		if (!sigaction(requests[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(signals, requests[i]);
	sigprocmask(SIG_BLOCK, signals, mask);
}

pid_t child_start(const struct child *child, int log, const sigset_t *mask)
{
	pid_t pid;

	finish_output();
	pid = fork();
	if (pid < 0)
		die_errno("cannot fork");
	if (!pid) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		become(child, log);
	}
	return pid;
}

static void await(pid_t pid, const sigset_t *signals, struct ending *ending)
{
	struct rusage usage;
	siginfo_t info;
	pid_t ended;

	while (!(ended = wait4(pid, &ending->status, WNOHANG, &usage))) {
		if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD)
			continue;
		ending->interruption = info.si_signo;
		/* The terminal's signals have reached the child already. */
		if (info.si_code != SI_KERNEL)
			kill(pid, info.si_signo);
	}
	if (ended < 0)
		die_errno("cannot wait for the command");
	ending->cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

struct ending child_run(const struct child *child)
{
	int log = child_open_log(child);
	struct ending ending = { 0 };
	sigset_t signals, mask;
	__u64 start;

	child_block_signals(&signals, &mask);
	start = memsc_now();
	await(child_start(child, log, &mask), &signals, &ending);
	ending.wall = (double)(memsc_now() - start) / MEMSC_SECOND;

	sigprocmask(SIG_SETMASK, &mask, NULL);
	ending.errors = child_close_log(log, CHILD_LOG_END);
	return ending;
}

char *ending_text(const struct ending *ending)
{
	if (WIFEXITED(ending->status))
		return format("exited with status %d", WEXITSTATUS(ending->status));
	return format("was killed by signal %d (%s)", WTERMSIG(ending->status),
		      strsignal(WTERMSIG(ending->status)));
}
