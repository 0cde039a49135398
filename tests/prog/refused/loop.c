// SPDX-License-Identifier: MIT
// fix: write loops with memsc_for
#include <memsc_prog.h>

MEMSC_LICENSE("GPL");

struct area {
	long numbers[100];
};

MEMSC_PROGRAM(test, struct area, (long n))
{
	while (memsc_call(SYS_getpid) != n)
		;
	return 0;
}
