// SPDX-License-Identifier: MIT
// fix: state a licence
#include <memsc_prog.h>

struct area {
	long numbers[100];
};

MEMSC_PROGRAM(test, struct area, (long n))
{
	return n;
}
