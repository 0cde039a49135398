// SPDX-License-Identifier: MIT
#include "futexes.h"

#include "parking.h"

#define BUCKET_BITS 12

/* Waiters in the order that they came. */
struct bucket {
	struct mutex lock;
	struct memsc_list waiters;
};

bool memsc_futexes_init(void)
{
	memsc_scheduler.buckets = reserve_memory(sizeof(struct bucket) << BUCKET_BITS);
	return memsc_scheduler.buckets;
}

static struct bucket *bucket_of(const volatile int *address)
{
	const unsigned long golden_ratio = 0x9e3779b97f4a7c15;

	return &memsc_scheduler.buckets[(uintptr_t)address * golden_ratio >> (64 - BUCKET_BITS)];
}

#define waiter_at(pointer) memsc_container(pointer, struct memsc_fiber, futex_link)

/* The waiter may go on as soon as this ends. */
static void unlink_waiter(struct bucket *bucket, struct memsc_fiber *fiber)
{
	memsc_list_remove(&bucket->waiters, &fiber->futex_link);
	store_release(fiber->futex, NULL);
}

int memsc_futex_wake(struct memsc_fiber *waker, const volatile int *address, int most,
		     unsigned int bits)
{
	struct bucket *bucket = bucket_of(address);
	struct memsc_fiber *fiber, *next;
	int woken = 0;

	mutex_lock(&bucket->lock);
	for (fiber = waiter_at(bucket->waiters.first); fiber; fiber = next) {
		next = waiter_at(fiber->futex_link.next);
		if (fiber->futex != address || !(fiber->futex_bits & bits))
			continue;
		unlink_waiter(bucket, fiber);
		memsc_fiber_wake(fiber, waker);
		if (++woken >= most)
			break;
	}
	mutex_unlock(&bucket->lock);
	if (memsc_unlikely(load(memsc_scheduler.kernel_waiters)))
		memsc_trap(__NR_futex, address,
			   FUTEX_WAKE | (address == HOST_LIST_LOCK ? 0 : FUTEX_PRIVATE_FLAG),
			   INT_MAX);
	return woken;
}

void memsc_futexes_close(void)
{
	for (unsigned int i = 0; i < 1 << BUCKET_BITS; i++) {
		struct bucket *bucket = &memsc_scheduler.buckets[i];

		mutex_lock(&bucket->lock);
		while (bucket->waiters.first) {
			struct memsc_fiber *fiber = waiter_at(bucket->waiters.first);

			unlink_waiter(bucket, fiber);
			memsc_fiber_wake(fiber, NULL);
		}
		mutex_unlock(&bucket->lock);
	}
}

long memsc_futex_wait(struct memsc_fiber *self, const volatile int *address, int value,
		      unsigned int bits, __u64 deadline)
{
	struct bucket *bucket = bucket_of(address);
	bool waiting, in_time = true;

	/* A bad address faults here, before the lock is held. */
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
		memsc_list_append(&bucket->waiters, &self->futex_link);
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
	return deadline == MEMSC_NEVER ? RESTART_IF_ALLOWED : RESTART_UNLESS_HANDLED;
}

/* A later change to the time of day is not noticed. */
static __u64 from_time_of_day(const struct timespec *time)
{
	__u64 until = deadline_after(0, time), today = memsc_read_clock(CLOCK_REALTIME);

	return until == MEMSC_NEVER ? until :
				      memsc_deadline(until > today ? (long)(until - today) : 0);
}

static long wait_until(struct memsc_fiber *self, struct wait *wait, bool absolute)
{
	const long *args = wait->call->args;
	const struct timespec *time = (const struct timespec *)args[3];
	unsigned int bits = absolute ? args[5] : FUTEX_BITSET_MATCH_ANY;

	if (!bits || (time && !is_valid_time(time)))
		return -EINVAL;
	if (time && absolute)
		wait->deadline = args[1] & FUTEX_CLOCK_REALTIME ? from_time_of_day(time) :
								  deadline_after(0, time);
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
				FUTEX_BITSET_MATCH_ANY);
}

/* The kernel does the arithmetic. Its condition is taken to hold. */
static long operate_and_wake(struct memsc_fiber *self, const struct memsc_syscall *call)
{
	const long *args = call->args;
	long error = memsc_trap_array(call->nr, args);

	if (error < 0)
		return error;
	return memsc_futex_wake(self, (const int *)args[0], (int)args[2], FUTEX_BITSET_MATCH_ANY) +
	       memsc_futex_wake(self, (const int *)args[4], (int)args[3], FUTEX_BITSET_MATCH_ANY);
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
	int command = (int)args[1] & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);

	/* The kernel keeps the id of such a lock's owner. */
	if (memsc_unlikely(inherits_priority(command))) {
		set_bits(self->state, FIBER_BOUND);
		return TRAP_BLOCKING;
	}
	/* musl shares its lock only so that the kernel can release it at a thread's exit. */
	if (!(args[1] & FUTEX_PRIVATE_FLAG) && address != HOST_LIST_LOCK)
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
		return memsc_futex_wake(self, address, (int)args[2], FUTEX_BITSET_MATCH_ANY);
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

/* The child shares the locks of its parent's threads but has no fiber, so it waits in the kernel. */
long memsc_futex_of_child(const struct memsc_syscall *call)
{
	const long *args = call->args;
	long result;

	if (((int)args[1] & ~FUTEX_PRIVATE_FLAG) == FUTEX_WAKE)
		memsc_futex_wake(NULL, (const int *)args[0], (int)args[2], FUTEX_BITSET_MATCH_ANY);
	/* Pairs with the bucket's lock in memsc_futex_wake(). */
	add_to(memsc_scheduler.kernel_waiters, 1);
	result = memsc_syscall_trap(call);
	add_to(memsc_scheduler.kernel_waiters, -1);
	return result;
}
