/* SPDX-License-Identifier: MIT */
/*
 * The frame of a differential test. A program holds scenarios, and runs the one
 * that its argument names, or with "all" each in an empty directory. What a
 * scenario writes to stdout must be the same with and without memsc. On stderr
 * it says who really ran its calls, which must differ. tests/cli/test_diff.py
 * compares the two.
 */
#ifndef DIFF_SCENARIO_H
#define DIFF_SCENARIO_H

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "diff_parked.h"
#include "slowdown.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))
#define NOBODY 65534
#define SCENARIO_SECONDS 60

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(name)                                                         \
	static void name(void);                                                \
	static const struct scenario name##_entry                              \
		__attribute__((used, section("scenarios"))) = { #name, name }; \
	static void name(void)

/* What a scenario runs after an exec. Its name starts with "then_". */
#define SEQUEL(name) SCENARIO(then_##name)

/* One write for each line, so that signal handlers may use it too. */
static inline __attribute__((format(printf, 2, 3))) void print_line(int fd, const char *format, ...)
{
	char line[256];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (length >= (int)sizeof(line))
		abort();
	line[length++] = '\n';
	if (write(fd, line, length) != length)
		abort();
}

#define say(...) print_line(STDOUT_FILENO, __VA_ARGS__)

static inline long show(const char *what, long result)
{
	if (result == -1)
		say("%s: %s", what, strerror(errno));
	else
		say("%s = %ld", what, result);
	return result;
}

static inline long must(const char *what, int line, long result)
{
	if (result >= 0)
		return result;
	print_line(STDERR_FILENO, "broken: line %d: %s: %s", line, what, strerror(errno));
	_exit(99);
}

/* arm64 has only the later forms of some calls. */
#ifdef SYS_open
#define OLD_OR_NEW(old, new) (old)
#else
#define OLD_OR_NEW(old, new) (new)
#endif

/* Records a result, or errno. */
#define SHOW(expression) show(#expression, (long)(expression))
/* For steps that only set the scene. */
#define MUST(expression) must(#expression, __LINE__, (long)(expression))
#define ASSURE(condition) must(#condition, __LINE__, (condition) ? 0 : -1)

static inline char *read_text(int fd, char *text, size_t size)
{
	long length = pread(fd, text, size - 1, 0);

	text[length > 0 ? length : 0] = '\0';
	return text;
}

/* Empty if the file cannot be read. */
static inline char *read_path(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	read_text(fd, text, size);
	if (fd >= 0)
		close(fd);
	return text;
}

static inline int create(const char *path)
{
	return MUST(open(path, O_RDWR | O_CREAT | O_TRUNC, 0666));
}

/* The kernel counts each read under the thread that ran it. */
static inline int open_own_counters(void)
{
	/* A scheduled thread that is seen to open this gets a kernel thread. */
	return MUST(
		memsc_trap(__NR_openat, AT_FDCWD, "/proc/thread-self/io", O_RDONLY | O_CLOEXEC));
}

static inline long own_reads(int counters)
{
	char text[256];
	const char *field = strstr(read_text(counters, text, sizeof(text)), "syscr: ");

	ASSURE(field);
	return atol(field + strlen("syscr: "));
}

static inline bool reads_are_forwarded(int counters)
{
	enum {
		READS = 24
	};
	int fd = MUST(syscall(SYS_memfd_create, "probe", 0));
	long before = own_reads(counters), trapped;
	char byte;

	for (int i = 0; i < READS; i++)
		MUST(read(fd, &byte, 1));
	trapped = own_reads(counters) - before;
	close(fd);
	return trapped < READS / 2;
}

static inline void prove_forwarding_with(int counters)
{
	print_line(STDERR_FILENO, "reads: %s", reads_are_forwarded(counters) ? "worker" : "caller");
}

/* Marks a place where, under memsc, this thread's calls must reach a worker. */
static inline void prove_forwarding(void)
{
	int counters = open_own_counters();

	prove_forwarding_with(counters);
	close(counters);
}

static inline char task_state(pid_t pid, const char *tid)
{
	char path[300], text[128];
	const char *name_end;

	snprintf(path, sizeof(path), "/proc/%d/task/%s/stat", pid, tid);
	name_end = strrchr(read_path(path, text, sizeof(text)), ')');
	return name_end ? name_end[2] : '?';
}

static inline const char *who_sleeps_in(pid_t pid, const char *function)
{
	char path[300], stack[2048];
	const char *who = NULL;
	struct dirent *task;
	DIR *tasks;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	/* A thread that is seen to open this traps its next calls. */
	tasks = fdopendir(memsc_trap(__NR_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
	ASSURE(tasks);
	while (!who && (task = readdir(tasks))) {
		snprintf(path, sizeof(path), "/proc/%d/task/%s/stack", pid, task->d_name);
		if (strstr(read_path(path, stack, sizeof(stack)), function) &&
		    task_state(pid, task->d_name) == 'S')
			who = strstr(stack, "[memsc]") ? "worker" : "caller";
	}
	closedir(tasks);
	return who;
}

/* Returns once a thread of @pid sleeps below the kernel's @function. */
static inline void await_blocked(pid_t pid, const char *function)
{
	const char *who;

	while (!(who = who_sleeps_in(pid, function))) {
		usleep(500);
		if (getenv("MEMSC_THREADS") && is_parked(pid))
			break;
	}
	print_line(STDERR_FILENO, "blocked: %s in %s", who ? who : "ring", function);
}

/* Runs the statement that follows in a child, which then exits. */
#define IN_CHILD(pid) for ((pid) = MUST(fork()); !(pid); _exit(0))

static inline void show_wait(pid_t pid, int options)
{
	int status;

	while (waitpid(pid, &status, options) != pid)
		ASSURE(errno == EINTR);
	if (WIFEXITED(status))
		say("exited with %d", WEXITSTATUS(status));
	else if (WIFSTOPPED(status))
		say("stopped by signal %d", WSTOPSIG(status));
	else
		say("killed by signal %d%s", WTERMSIG(status),
		    WCOREDUMP(status) ? ", with a core" : "");
}

static inline void show_end(pid_t pid)
{
	show_wait(pid, 0);
}

static inline void handle(int signal, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	MUST(sigaction(signal, &action, NULL));
}

static inline void set_blocked(int signal, bool blocked)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	ASSURE(!pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL));
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
	static bool reported;
	pthread_t thread;
	clockid_t clock;

	ASSURE(!pthread_create(&thread, NULL, function, argument));
	/* A clock's id holds its thread's, which under the scheduler is above all of the kernel's. */
	if (!reported && !pthread_getcpuclockid(thread, &clock) && ~clock >> 3) {
		reported = true;
		print_line(STDERR_FILENO, "thread: %s",
			   ~clock >> 3 >> 22 ? "scheduled" : "ordinary");
	}
	return thread;
}

static inline void *join(pthread_t thread)
{
	void *result;

	ASSURE(!pthread_join(thread, &result));
	return result;
}

struct errand {
	void (*function)(void);
	sigset_t mask;
};

static inline void *run_errand(void *argument)
{
	const struct errand *errand = argument;

	pthread_sigmask(SIG_SETMASK, &errand->mask, NULL);
	errand->function();
	return NULL;
}

/* With DIFF_IN_THREAD, a new thread does what the caller would, and gets all its signals. */
static inline void run_on_thread(void (*function)(void))
{
	struct errand errand = { .function = function };
	sigset_t all;

	if (!getenv("DIFF_IN_THREAD")) {
		function();
		return;
	}
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &errand.mask);
	join(start_thread(run_errand, &errand));
	pthread_sigmask(SIG_SETMASK, &errand.mask, NULL);
}

/* A pipe as a signpost between processes. */
static inline void post(const int *pipe_fds)
{
	MUST(write(pipe_fds[1], "", 1));
}

static inline void await(const int *pipe_fds)
{
	char byte;

	while (read(pipe_fds[0], &byte, 1) != 1)
		ASSURE(errno == EINTR);
}

static const char *program;

static inline void exec_sequel(const char *name)
{
	MUST(execl(program, program, name, NULL));
}

extern const struct scenario __start_scenarios[], __stop_scenarios[];

static void run_apart(const struct scenario *scenario)
{
	const struct timespec limit = { SCENARIO_SECONDS * slowdown(), 0 };
	sigset_t child_ended;
	int status = 0;
	pid_t child;

	say("== %s", scenario->name);
	print_line(STDERR_FILENO, "== %s", scenario->name);
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	set_blocked(SIGCHLD, true);
	IN_CHILD(child) {
		set_blocked(SIGCHLD, false);
		MUST(setpgid(0, 0));
		MUST(mkdir(scenario->name, 0700));
		MUST(chdir(scenario->name));
		run_on_thread(scenario->run);
		exit(0);
	}
	if (sigtimedwait(&child_ended, NULL, &limit) < 0)
		print_line(STDERR_FILENO, "broken: timed out");
	kill(-child, SIGKILL);
	MUST(waitpid(child, &status, 0));
	if (status)
		print_line(STDERR_FILENO, "broken: status %#x", status);
}

/* With no argument, lists the scenarios. */
int main(int argc, char **argv)
{
	bool all = argc > 1 && !strcmp(argv[1], "all");

	program = argv[0];
	for (const struct scenario *scenario = __start_scenarios; scenario < __stop_scenarios;
	     scenario++) {
		if (argc < 2) {
			say("%s", scenario->name);
		} else if (all && strncmp(scenario->name, "then_", 5)) {
			run_apart(scenario);
		} else if (!strcmp(argv[1], scenario->name)) {
			run_on_thread(scenario->run);
			return 0;
		}
	}
	return argc < 2 || all ? 0 : 2;
}

#endif
