/* SPDX-License-Identifier: MIT */
/*
 * Private futexes, kept in user space for every thread of the process. All of musl's locks,
 * condition variables, barriers and semaphores wait in them.
 */
#ifndef MEMSC_FUTEXES_H
#define MEMSC_FUTEXES_H

#include "waits.h"

memsc_hidden long memsc_wait_futex(struct memsc_fiber *self, struct wait *wait);
memsc_hidden bool memsc_futexes_init(void);
/* Wakes every waiter, so that it waits in the kernel instead. */
memsc_hidden void memsc_futexes_close(void);
/* For a child of vfork(), outside any critical section. */
memsc_hidden long memsc_futex_of_child(const struct memsc_syscall *call);
/* Returns what FUTEX_WAIT does, or a value from waits.h. */
memsc_hidden long memsc_futex_wait(struct memsc_fiber *self, const volatile int *address, int value,
				   unsigned int bits, __u64 deadline);
/* Returns the number of threads woken. */
memsc_hidden int memsc_futex_wake(struct memsc_fiber *waker, const volatile int *address, int most,
				  unsigned int bits);

#endif
