// SPDX-License-Identifier: MIT
/* A library with thread-local storage, for threads that were there before it was loaded. */
static __thread long count = 100;

long count_up(void)
{
	return ++count;
}
