// SPDX-License-Identifier: MIT
// its users would share its maps and variables
#include <memsc_prog.h>

MEMSC_LICENSE("GPL");

struct area {
	long numbers[100];
};

static long total;

MEMSC_PROGRAM(test, struct area, (long n))
{
	return total += n;
}
