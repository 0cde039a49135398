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

#define KEPT_BYTES 2048

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

static void redirect(int from, int to)
{
	if (from < 0 || (from == to ? fcntl(to, F_SETFD, 0) : dup2(from, to)) < 0)
		die_errno("cannot redirect descriptor %d", to);
}

static __attribute__((noreturn)) void become(const struct child *child, int errors)
{
	if (errors >= 0)
		redirect(errors, STDERR_FILENO);
	else if (child->output == OUTPUT_DISCARDED)
		redirect(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	redirect(open(child->input ?: "/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	redirect(child->output == OUTPUT_SHOWN ? STDERR_FILENO :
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

static char *read_end(int fd)
{
	char *text = allocated(calloc(KEPT_BYTES + 1, 1));
	off_t size = lseek(fd, 0, SEEK_END);

	if (pread(fd, text, KEPT_BYTES, size > KEPT_BYTES ? size - KEPT_BYTES : 0) < 0)
		die_errno("cannot read the command's errors");
	close(fd);
	return text;
}

/* SIGCHLD, and those requests to end that this process was not told to ignore. */
static void awaited_signals(sigset_t *set)
{
	static const int requests[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action;

	sigemptyset(set);
	sigaddset(set, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		if (!sigaction(requests[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(set, requests[i]);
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
	struct ending ending = { .errors = "" };
	sigset_t signals, mask;
	int errors = -1;
	__u64 start;
	pid_t pid;

	if (child->output == OUTPUT_ERRORS_KEPT) {
		errors = memfd_create("errors", MFD_CLOEXEC);
		if (errors < 0 || fcntl(errors, F_SETFL, O_APPEND))
			die_errno("cannot keep the command's errors");
	}
	/* If SIGCHLD were ignored, the kernel would discard the child's status. */
	signal(SIGCHLD, SIG_DFL);
	awaited_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, &mask);
	finish_output();

	start = memsc_now();
	pid = fork();
	if (pid < 0)
		die_errno("cannot fork");
	if (!pid) {
		sigprocmask(SIG_SETMASK, &mask, NULL);
		become(child, errors);
	}
	await(pid, &signals, &ending);
	ending.wall = (double)(memsc_now() - start) / MEMSC_SECOND;

	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (errors >= 0)
		ending.errors = read_end(errors);
	return ending;
}

char *ending_text(const struct ending *ending)
{
	if (WIFEXITED(ending->status))
		return format("exited with status %d", WEXITSTATUS(ending->status));
	return format("was killed by signal %d (%s)", WTERMSIG(ending->status),
		      strsignal(WTERMSIG(ending->status)));
}
