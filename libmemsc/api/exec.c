// SPDX-License-Identifier: MIT
/*
 * The C library's exec functions, which here first finish the ordered and serial calls. At an exec
 * the module finishes ordered calls by itself, but only the process can make those that bounce.
 *
 * Each function is replaced, since the C library's own do not call execve() by that name, and a
 * static program has no second definition to pass a call on to. A program's own definitions win
 * over these weak ones, and may be built on them, so none calls another by its public name.
 */
#include <asm/unistd.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "memsc.h"

#define replacement __attribute__((weak, visibility("default")))

#ifdef __GLIBC__
#define DEFAULT_PATH "/bin:/usr/bin"
#define TRIES_SHELL true
#define BAD_DESCRIPTOR EINVAL
#else
#define DEFAULT_PATH "/usr/local/bin:/bin:/usr/bin"
#define TRIES_SHELL false
#define BAD_DESCRIPTOR EBADF
#endif

/* Only newer versions of glibc declare this. */
int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);

static int fail(int error)
{
	errno = error;
	return -1;
}

static int exec_path(const char *path, char *const argv[], char *const envp[])
{
	memsc_finish();
	return (int)syscall(__NR_execve, path, argv, envp);
}

static int exec_at(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	memsc_finish();
	return (int)syscall(__NR_execveat, fd, path, argv, envp, flags);
}

/* Like glibc, gives a file that the kernel cannot run to the shell. Returns only with errno set. */
static void run_file(const char *path, char *const argv[], char *const envp[])
{
	size_t count = 1;

	syscall(__NR_execve, path, argv, envp);
	if (!TRIES_SHELL || errno != ENOEXEC)
		return;
	while (argv[0] && argv[count])
		count++;

	const char *words[count + 2];

	words[0] = _PATH_BSHELL;
	words[1] = path;
	memcpy(words + 2, argv + 1, (count - 1) * sizeof(*words));
	words[count + 1] = NULL;
	syscall(__NR_execve, _PATH_BSHELL, words, envp);
}

static int search(const char *name, char *const argv[], char *const envp[])
{
	const char *directory = getenv("PATH") ?: DEFAULT_PATH, *end;
	size_t size = strlen(name) + 1;
	bool denied = false;

	if (size > NAME_MAX + 1)
		return fail(ENAMETOOLONG);
	errno = ENOENT;
	do {
		size_t length = (end = strchrnul(directory, ':')) - directory;

		if (length < PATH_MAX) {
			char path[length + 1 + size], *tail = mempcpy(path, directory, length);

			/* An empty entry stands for the working directory. */
			*tail = '/';
			memcpy(tail + !!length, name, size);
			run_file(path, argv, envp);
		}
		if (errno == EACCES)
			denied = true;
		else if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE &&
			 errno != ENODEV && errno != ETIMEDOUT)
			return -1;
		directory = end + 1;
	} while (*end);
	return fail(denied ? EACCES : errno);
}

static int exec_file(const char *file, char *const argv[], char *const envp[])
{
	memsc_finish();
	if (*file && !strchr(file, '/'))
		return search(file, argv, envp);
	run_file(file, argv, envp);
	return -1;
}

/* Calls @exec with @first and the @rest of a list as a vector. The environment may follow the list. */
static int exec_list(int (*exec)(const char *, char *const[], char *const[]), const char *path,
		     const char *first, va_list rest, bool has_environment)
{
	size_t count = 1;
	va_list copy;

	va_copy(copy, rest);
	while (va_arg(copy, char *))
		count++;
	va_end(copy);

	char *argv[count + 1];

	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(rest, char *);
	return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

replacement int execve(const char *path, char *const argv[], char *const envp[])
{
	return exec_path(path, argv, envp);
}

replacement int execv(const char *path, char *const argv[])
{
	return exec_path(path, argv, environ);
}

replacement int execveat(int fd, const char *path, char *const argv[], char *const envp[],
			 int flags)
{
	return exec_at(fd, path, argv, envp, flags);
}

replacement int fexecve(int fd, char *const argv[], char *const envp[])
{
	return fd < 0 ? fail(BAD_DESCRIPTOR) : exec_at(fd, "", argv, envp, AT_EMPTY_PATH);
}

replacement int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return exec_file(file, argv, envp);
}

replacement int execvp(const char *file, char *const argv[])
{
	return exec_file(file, argv, environ);
}

#define DEFINE_LIST_FORM(name, path, exec, has_environment)                 \
	replacement int name(const char *path, const char *arg, ...)        \
	{                                                                   \
		va_list rest;                                               \
		int result;                                                 \
                                                                            \
		va_start(rest, arg);                                        \
		result = exec_list(exec, path, arg, rest, has_environment); \
		va_end(rest);                                               \
		return result;                                              \
	}

DEFINE_LIST_FORM(execl, path, exec_path, false)
DEFINE_LIST_FORM(execle, path, exec_path, true)
DEFINE_LIST_FORM(execlp, file, exec_file, false)
