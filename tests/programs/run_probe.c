// SPDX-License-Identifier: MIT
/* Makes a known number of calls, then prints its executable and its arguments, one to a line. */
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLS 200

int main(int argc, char **argv)
{
	char self[PATH_MAX] = "", link[32];

	for (int i = 0; i < CALLS; i++)
		syscall(SYS_getppid);
	/* By this name the patched musl does not hide its loader. */
	snprintf(link, sizeof(link), "/proc/%d/exe", getpid());
	if (readlink(link, self, sizeof(self) - 1) < 0)
		return 1;
	puts(self);
	for (int i = 0; i < argc; i++)
		puts(argv[i]);
	return 0;
}
