// SPDX-License-Identifier: MIT
/*
 * `launcher kept|cleared PROGRAM` starts PROGRAM, an absolute path, through each function that can,
 * with the environment as it is or empty, and prints a line of each one's name and exit status.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAILED 99

static char *none[1], *bare[2];

static int status_of(int status)
{
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int wait_for(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child ? status_of(status) : FAILED;
}

static pid_t child;

static int spawned(int error)
{
	return error ? FAILED : wait_for(child);
}

/* In a process of its own, which ends with the value of @call if that returns. */
#define TRY(name, call)                                     \
	do {                                                \
		pid_t process = fork();                     \
                                                            \
		if (!process)                               \
			_exit(call);                        \
		printf("%s %d\n", name, wait_for(process)); \
	} while (0)

int main(int argc, char **argv)
{
	bool cleared = argc == 3 && !strcmp(argv[1], "cleared");
	char *path = argv[2], *name = strrchr(path, '/') + 1, *words[] = { name, NULL };
	char *directory = strndup(path, name - path), *search, **envp;
	int at = open(directory, O_PATH), fd = open(path, O_PATH);

	/* musl's posix_spawnp() copies a path of this length to its child's small stack. */
	if (asprintf(&search, "PATH=/absent:%s:/%03900d", directory, 0) < 0 || putenv(search))
		return FAILED;
	bare[0] = search;
	envp = cleared ? none : environ;
	TRY("execve", execve(path, words, envp));
	TRY("execvpe", execvpe(name, words, envp));
	TRY("execle", execle(path, name, NULL, envp));
	TRY("long-execle", execle(path, name, "1", "2", "3", "4", "5", "6", "7", "8", NULL, envp));
	TRY("fexecve", fexecve(fd, words, envp));
	TRY("SYS_execve", syscall(SYS_execve, path, words, envp));
	TRY("SYS_execveat", syscall(SYS_execveat, at, name, words, envp, 0));
#ifdef __GLIBC__
	TRY("execveat", execveat(at, name, words, envp, 0));
#endif
	TRY("posix_spawn", spawned(posix_spawn(&child, path, NULL, NULL, words, envp)));
	TRY("posix_spawnp", spawned(posix_spawnp(&child, name, NULL, NULL, words, envp)));
	if (cleared)
		environ = bare;
	TRY("execv", execv(path, words));
	TRY("execvp", execvp(name, words));
	TRY("execl", execl(path, name, NULL));
	TRY("execlp", execlp(name, name, NULL));
	TRY("system", status_of(system(path)));
	TRY("popen", status_of(pclose(popen(path, "r"))));
	return 0;
}
