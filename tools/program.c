// SPDX-License-Identifier: MIT
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/binfmts.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

/* The kernel's limit on scripts that name scripts. */
#define MAX_SCRIPTS 5
#define DEFAULT_PATH "/bin:/usr/bin"
#define BLANKS " \t"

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
	const char *list = getenv("PATH") ?: DEFAULT_PATH;
	int failure = ENOENT;

	for (;;) {
		int length = (int)strcspn(list, ":");
		char *path = length ? format("%.*s/%s", length, list, name) : format("./%s", name);
		int error = check_executable(path);

		if (!error) {
			*found = path;
			return 0;
		}
		free(path);
		if (error == EACCES)
			failure = error;
		if (!list[length])
			return failure;
		list += length + 1;
	}
}

/* Splits a "#!" line as the kernel does: an interpreter, then at most one argument. */
static unsigned int read_interpreter(const char *path, char *words[2])
{
	char line[BINPRM_BUF_SIZE] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *name, *argument, *end;
	ssize_t size;

	if (fd < 0)
		return 0;
	size = read(fd, line, sizeof(line) - 1);
	close(fd);
	if (size < 2 || line[0] != '#' || line[1] != '!')
		return 0;

	end = strchrnul(line, '\n');
	while (strchr(BLANKS, end[-1]))
		end--;
	*end = 0;
	name = line + 2 + strspn(line + 2, BLANKS);
	end = name + strcspn(name, BLANKS);
	if (end == name)
		return 0;
	argument = end + strspn(end, BLANKS);
	words[0] = allocated(strndup(name, end - name));
	if (!*argument)
		return 1;
	words[1] = allocated(strdup(argument));
	return 2;
}

static void use_interpreter(struct program *program, char *words[3], unsigned int count)
{
	words[count] = program->binary;
	program->arguments = replace_first_word(program->arguments, words, count + 1);
	program->binary = words[0];
}

int program_find(struct program *program, char **command)
{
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
		unsigned int count;

		error = check_executable(program->binary);
		if (error)
			return error;
		count = read_interpreter(program->binary, words);
		if (!count)
			break;
		if (scripts == MAX_SCRIPTS)
			return ELOOP;
		use_interpreter(program, words, count);
	}

	program->kind = binary_classify(program->binary);
	if (program->kind == BINARY_NOT_ELF) {
		/* execvp() gives the shell whatever the kernel does not recognise. */
		program->binary = program->path;
		program->arguments = command;
		words[0] = _PATH_BSHELL;
		use_interpreter(program, words, 1);
		program->kind = binary_classify(program->binary);
	}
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
