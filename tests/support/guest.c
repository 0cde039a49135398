// SPDX-License-Identifier: MIT
#include "guest.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_SECONDS 30

void require_guest(void)
{
	if (access("/run/vm/agent", F_OK))
		errx(1, "this is not a guest; run it through scripts/vm");
}

uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t patience_ns(void)
{
	return PATIENCE_SECONDS * 1000000000ULL * slowdown();
}

bool comes_true(bool (*condition)(void))
{
	uint64_t deadline = clock_ns() + patience_ns();

	while (!condition()) {
		if (clock_ns() > deadline)
			return false;
		usleep(1000);
	}
	return true;
}

static bool read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[length < 0 ? 0 : length] = 0;
	return length >= 0;
}

long read_number(const char *path, const char *label)
{
	char text[8192], *found;

	if (!read_text(path, text, sizeof(text)))
		err(1, "%s", path);
	found = strstr(text, label);
	if (!found)
		errx(1, "%s has no '%s'", path, label);
	return atol(found + strlen(label));
}

static void write_formatted(const char *path, const char *format, va_list arguments)
{
	char text[256];
	int length = vsnprintf(text, sizeof(text), format, arguments);
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, length) != length)
		err(1, "cannot write '%s' to %s", text, path);
	close(fd);
}

void write_text(const char *path, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_formatted(path, format, arguments);
	va_end(arguments);
}

void set_module_parameter(const char *name, const char *format, ...)
{
	va_list arguments;
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/memsc/parameters/%s", name);
	va_start(arguments, format);
	write_formatted(path, format, arguments);
	va_end(arguments);
}

bool module_is_unused(void)
{
	/* memsc_prog holds the module, and can be removed once no program holds it in turn. */
	syscall(SYS_delete_module, "memsc_prog", O_NONBLOCK);
	return !read_number("/sys/module/memsc/refcnt", "");
}

void show_tasks(void)
{
	char path[64], text[4096];
	glob_t tasks;

	if (glob("/proc/[0-9]*/task/*", 0, NULL, &tasks))
		return;
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		snprintf(path, sizeof(path), "%s/statm", tasks.gl_pathv[i]);
		/* A kernel thread has no memory. */
		if (!read_text(path, text, sizeof(text)) || !atol(text))
			continue;
		snprintf(path, sizeof(path), "%s/stat", tasks.gl_pathv[i]);
		read_text(path, text, 40);
		fprintf(stderr, "%s\n", text);
		snprintf(path, sizeof(path), "%s/stack", tasks.gl_pathv[i]);
		read_text(path, text, sizeof(text));
		fputs(text, stderr);
	}
	globfree(&tasks);
}
