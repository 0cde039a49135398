// SPDX-License-Identifier: MIT
// the function twice is neither static nor
#include <memsc_prog.h>

MEMSC_LICENSE("GPL");

struct area {
	long numbers[100];
};

__attribute__((noinline)) long twice(long n)
{
	return 2 * n;
}

MEMSC_PROGRAM(test, struct area, (long n))
{
	return twice(n);
}
