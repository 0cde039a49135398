// SPDX-License-Identifier: MIT
// at index.c:\d+.*fix: index the area with memsc_at
#include <memsc_prog.h>

MEMSC_LICENSE("GPL");

struct area {
	long numbers[100];
};

MEMSC_PROGRAM(test, struct area, (long n))
{
	return area->numbers[n];
}
