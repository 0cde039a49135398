// SPDX-License-Identifier: MIT
/*
 * Private futexes, kept in user space for every thread of the process. All of
 * musl's locks, condition variables, barriers and semaphores wait in them.
 */
#include "binding.h"
#include "parking.h"
#include "waits.h"

#define BUCKET_BITS 12

#define FUTEX_WAIT_REQUEUE_PI 11
#define FUTEX_CMP_REQUEUE_PI 12
#define FUTEX_LOCK_PI2 13

/* Waiters in the order that they came. */
struct bucket {
	struct mutex lock;
	struct memsc_fiber *first, *last;
};

bool memsc_futexes_init(void)
{
	memsc_scheduler.buckets = memsc_reserve_memory(sizeof(struct bucket) << BUCKET_BITS);
	return memsc_scheduler.buckets;
}

static struct bucket *bucket_of(const volatile int *address)
{
	const unsigned long golden_ratio = 0x9e3779b97f4a7c15;

	return &memsc_scheduler.buckets[(uintptr_t)address * golden_ratio >> (64 - BUCKET_BITS)];
}

static void link_waiter(struct bucket *bucket, struct memsc_fiber *fiber)
{
	fiber->futex_next = NULL;
	fiber->futex_previous = bucket->last;
	*(bucket->last ? &bucket->last->futex_next : &bucket->first) = fiber;
	bucket->last = fiber;
}

/* The waiter may go on as soon as this ends. */
static void unlink_waiter(struct bucket *bucket, struct memsc_fiber *fiber)
{
	struct memsc_fiber *next = fiber->futex_next, *previous = fiber->futex_previous;

	*(previous ? &previous->futex_next : &bucket->first) = next;
	*(next ? &next->futex_previous : &bucket->last) = previous;
	store_release(fiber->futex, NULL);
}

int memsc_futex_wake(struct memsc_fiber *waker, const volatile int *address, int most,
		     unsigned int bits)
{
	struct bucket *bucket = bucket_of(address);
	struct memsc_fiber *fiber, *next;
	int woken = 0;

	mutex_lock(&bucket->lock);
	for (fiber = bucket->first; fiber; fiber = next) {
		next = fiber->futex_next;
		if (fiber->futex != address || !(fiber->futex_bits & bits))
			continue;
		unlink_waiter(bucket, fiber);
		memsc_wake(fiber, waker);
		if (++woken >= most)
			break;
	}
	mutex_unlock(&bucket->lock);
	if (memsc_unlikely(load(memsc_scheduler.closed)))
		memsc_trap(__NR_futex, address,
			   FUTEX_WAKE | (address == &__thread_list_lock ? 0 : FUTEX_PRIVATE),
			   INT_MAX);
	return woken;
}

void memsc_futexes_close(void)
{
	for (unsigned int i = 0; i < 1 << BUCKET_BITS; i++) {
		struct bucket *bucket = &memsc_scheduler.buckets[i];

		mutex_lock(&bucket->lock);
		while (bucket->first) {
			struct memsc_fiber *fiber = bucket->first;

			unlink_waiter(bucket, fiber);
			memsc_wake(fiber, NULL);
		}
		mutex_unlock(&bucket->lock);
	}
}

long memsc_futex_wait(struct memsc_fiber *self, const volatile int *address, int value,
		      unsigned int bits, moment_t deadline)
{
	struct bucket *bucket = bucket_of(address);
	bool waiting, in_time = true;

	/* Also faults, if it must, before there is a lock to leave held. */
	if (*address != value)
		return -EAGAIN;
	mutex_lock(&bucket->lock);
	if (memsc_unlikely(read_once(memsc_scheduler.closed))) {
		mutex_unlock(&bucket->lock);
		return TRAP_NOW;
	}
	waiting = *address == value;
	if (waiting) {
		self->futex = address;
		self->futex_bits = bits;
		link_waiter(bucket, self);
	}
	mutex_unlock(&bucket->lock);
	if (!waiting)
		return -EAGAIN;

	while (in_time && !is_alerted(self)) {
		in_time = memsc_park(self, deadline);
		if (!load(self->futex))
			return 0;
	}
	mutex_lock(&bucket->lock);
	waiting = self->futex;
	if (waiting)
		unlink_waiter(bucket, self);
	mutex_unlock(&bucket->lock);
	if (!waiting)
		return 0;
	if (!in_time)
		return -ETIMEDOUT;
	return deadline == NEVER ? RESTART_IF_ALLOWED : RESTART_UNLESS_HANDLED;
}

/* A later change to the time of day is not noticed. */
static moment_t from_time_of_day(const struct timespec *time)
{
	moment_t until = moment_after(0, time), today;
	struct timespec now;

	if (until == NEVER)
		return NEVER;
	__clock_gettime(CLOCK_REALTIME, &now);
	today = moment_after(0, &now);
	return memsc_now() + (until > today ? until - today : 0);
}

static long wait_until(struct memsc_fiber *self, struct wait *wait, bool absolute)
{
	const long *args = wait->call->args;
	const struct timespec *time = (const struct timespec *)args[3];
	unsigned int bits = absolute ? args[5] : FUTEX_ANY_BITS;

	if (!bits || (time && !is_valid_time(time)))
		return -EINVAL;
	if (time && absolute)
		wait->deadline = args[1] & FUTEX_CLOCK_REALTIME ? from_time_of_day(time) :
								  moment_after(0, time);
	start_timeout(wait, time);
	return memsc_futex_wait(self, (const int *)args[0], (int)args[2], bits, wait->deadline);
}

/* Any waiter must be ready for a wake-up without cause, so those to be moved are woken too. */
static long requeue(struct memsc_fiber *self, const long *args, bool compare)
{
	const volatile int *address = (const int *)args[0];
	long most = (long)(int)args[2] + (int)args[3];

	if ((int)args[2] < 0 || (int)args[3] < 0)
		return -EINVAL;
	if (compare && *address != (int)args[5])
		return -EAGAIN;
	if (!most)
		return 0;
	return memsc_futex_wake(self, address, most > INT_MAX ? INT_MAX : (int)most,
				FUTEX_ANY_BITS);
}

/* The kernel does the arithmetic. Its condition is taken to hold. */
static long operate_and_wake(struct memsc_fiber *self, const struct memsc_syscall *call)
{
	const long *args = call->args;
	long error = memsc_trap6(call->nr, args[0], args[1], args[2], args[3], args[4], args[5]);

	if (error < 0)
		return error;
	return memsc_futex_wake(self, (const int *)args[0], (int)args[2], FUTEX_ANY_BITS) +
	       memsc_futex_wake(self, (const int *)args[4], (int)args[3], FUTEX_ANY_BITS);
}

static bool inherits_priority(int command)
{
	return (command >= FUTEX_LOCK_PI && command <= FUTEX_TRYLOCK_PI) ||
	       (command >= FUTEX_WAIT_REQUEUE_PI && command <= FUTEX_LOCK_PI2);
}

long memsc_wait_futex(struct memsc_fiber *self, struct wait *wait)
{
	const long *args = wait->call->args;
	const volatile int *address = (const int *)args[0];
	int command = (int)args[1] & ~(FUTEX_PRIVATE | FUTEX_CLOCK_REALTIME);

	if (memsc_unlikely(inherits_priority(command))) {
		memsc_bind_self(self);
		return TRAP_NOW;
	}
	/* musl shares its lock only so that the kernel can release it at a thread's exit. */
	if (!(args[1] & FUTEX_PRIVATE) && address != &__thread_list_lock)
		return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ? TRAP_BLOCKING :
									       TRAP_NOW;
	/* The kernel says what is wrong with these. */
	if (!address || (uintptr_t)address % sizeof(*address) ||
	    ((args[1] & FUTEX_CLOCK_REALTIME) && command != FUTEX_WAIT_BITSET))
		return TRAP_NOW;

	switch (command) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		return wait_until(self, wait, command == FUTEX_WAIT_BITSET);
	case FUTEX_WAKE:
		return memsc_futex_wake(self, address, (int)args[2], FUTEX_ANY_BITS);
	case FUTEX_WAKE_BITSET:
		return (int)args[5] ? memsc_futex_wake(self, address, (int)args[2], args[5]) :
				      -EINVAL;
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
		return requeue(self, args, command == FUTEX_CMP_REQUEUE);
	case FUTEX_WAKE_OP:
		return operate_and_wake(self, wait->call);
	default:
		return TRAP_NOW;
	}
}

/* It shares the locks of its parent's threads, but has no fiber that those could wake. */
long memsc_futex_of_child(const struct memsc_syscall *call)
{
	const long *args = call->args;

	switch ((int)args[1] & ~FUTEX_PRIVATE) {
	case FUTEX_WAIT:
		if (args[3])
			break;
		memsc_back_off();
		return 0;
	case FUTEX_WAKE:
		memsc_futex_wake(NULL, (const int *)args[0], (int)args[2], FUTEX_ANY_BITS);
		break;
	default:
		break;
	}
	return memsc_syscall_trap(call);
}
