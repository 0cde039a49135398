// SPDX-License-Identifier: MIT
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

char **replace_first_word(char *const *arguments, char *const *words, unsigned int count)
{
	size_t length = 0;
	char **list;

	while (arguments[length])
		length++;
	list = allocated(calloc(count + length, sizeof(*list)));
	memcpy(list, words, count * sizeof(*list));
	memcpy(list + count, arguments + 1, length * sizeof(*list));
	return list;
}

static int check_executable(const char *path)
{
	struct stat file;

	if (stat(path, &file) || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS))
		return errno;
	return S_ISREG(file.st_mode) ? 0 : EACCES;
}

static int search_path(const char *name, char **found)
{
	const char *list = getenv("PATH") ?: MEMSC_DEFAULT_PATH;
	int failure = ENOENT;
	char path[PATH_MAX];

	while (memsc_binary_next_path(&list, name, path)) {
		int error = check_executable(path);

		if (!error) {
			*found = allocated(strdup(path));
			return 0;
		}
		if (error == EACCES)
			failure = error;
	}
	return failure;
}

static void use_interpreter(struct program *program, char *words[3], unsigned int count)
{
	words[count] = program->binary;
	program->arguments = replace_first_word(program->arguments, words, count + 1);
	program->binary = words[0];
}

int program_find(struct program *program, char **command)
{
	struct memsc_binary binary;
	char *words[3];
	int error = 0;

	program->path = command[0];
	program->arguments = command;
	if (*command[0] && !strchr(command[0], '/'))
		error = search_path(command[0], &program->path);
	program->binary = program->path;
	if (error)
		return error;

	for (int scripts = 0;; scripts++) {
		error = check_executable(program->binary);
		if (error)
			return error;
		if (memsc_binary_read(&binary, AT_FDCWD, program->binary) != BINARY_SCRIPT)
			break;
		if (scripts == MEMSC_MAX_SCRIPTS)
			return ELOOP;
		words[0] = allocated(strdup(binary.interpreter));
		words[1] = binary.argument ? allocated(strdup(binary.argument)) : NULL;
		use_interpreter(program, words, words[1] ? 2 : 1);
	}

	if (binary.kind == BINARY_NOT_ELF) {
		/* execvp() gives the shell whatever the kernel does not recognise. */
		program->binary = program->path;
		program->arguments = command;
		words[0] = _PATH_BSHELL;
		use_interpreter(program, words, 1);
		memsc_binary_read(&binary, AT_FDCWD, program->binary);
	}
	program->kind = binary.kind;
	program->dynamic = binary.dynamic;
	program->loads_client = binary.loads_client;
	return 0;
}

const char *program_threads_obstacle(const struct program *program, bool filtered, const char **fix)
{
	/* A script's interpreter is only on the way to the program that was meant. */
	if (program->kind == BINARY_GLIBC && program->binary == program->path) {
		*fix = "build it with memsc-gcc";
		return "uses glibc";
	}
	*fix = "run it without the filter";
	return filtered ? "is under a seccomp filter" : NULL;
}
