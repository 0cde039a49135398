// SPDX-License-Identifier: MIT
// it calls a BPF helper other than
#include <memsc_prog.h>

MEMSC_LICENSE("GPL");

struct area {
	long numbers[100];
};

MEMSC_PROGRAM(test, struct area, (long n))
{
	return ((long (*)(long))168)(n);
}
