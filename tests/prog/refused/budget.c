// SPDX-License-Identifier: MIT
// \.calls may be at most 1048576
#include <memsc_prog.h>

MEMSC_LICENSE("GPL");

struct area {
	long numbers[100];
};

MEMSC_PROGRAM(test, struct area, (long n), .calls = 2000000)
{
	return n;
}
