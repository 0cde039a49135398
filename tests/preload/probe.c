// SPDX-License-Identifier: MIT
#include "probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OPCODE_JUMP 0xe9
#define ENDBR64 "\xf3\x0f\x1e\xfa"

extern const struct scenario __start_scenarios[], __stop_scenarios[];

void *libc_function(const char *name)
{
	void *function = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), name);

	CHECK(function);
	return function;
}

bool libc_is_rewritten(void)
{
	const unsigned char *code = libc_function("getppid");

	if (!memcmp(code, ENDBR64, strlen(ENDBR64)))
		code += strlen(ENDBR64);
	return *code == OPCODE_JUMP;
}

static long reads_of_this_thread(void)
{
	int fd = open("/proc/thread-self/io", O_RDONLY);
	char text[512] = "";

	CHECK(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	return strtol(strstr(text, "syscr:") + strlen("syscr:"), NULL, 10);
}

void await_forwarding(void)
{
	time_t deadline = time(NULL) + 60;
	int fd = open("/dev/zero", O_RDONLY);
	long before;
	char byte;

	do {
		CHECK(time(NULL) < deadline);
		before = reads_of_this_thread();
		for (int i = 0; i < 100; i++)
			CHECK(read(fd, &byte, 1) == 1);
	} while (reads_of_this_thread() - before >= 100);
	close(fd);
}

/* Ends by saying what became of glibc. */
int main(int argc, char **argv)
{
	for (const struct scenario *s = __start_scenarios; s < __stop_scenarios; s++) {
		if (argc < 2 || strcmp(argv[1], s->name))
			continue;
		s->run();
		puts(libc_is_rewritten() ? "rewritten" : "intact");
		return 0;
	}
	errx(2, "no such scenario");
}
