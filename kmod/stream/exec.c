// SPDX-License-Identifier: GPL-2.0
#include "exec.h"

#include <linux/uio.h>

#include "core/process.h"
#include "ordered.h"
#include "pool/dispatch.h"
#include "pool/interrupt.h"
#include "ring/notify.h"

static bool owner_execs(const struct memsc_ring *ring)
{
	return ring->owner == READ_ONCE(current->signal->group_exec_task);
}

static bool writes_buffer(const struct memsc_entry *call)
{
	return call->nr == __NR_write || call->nr == __NR_pwrite64 || call->nr == __NR_sendto;
}

static long size_of_vector(const struct iovec __user *user, size_t count)
{
	struct iovec fast[UIO_FASTIOV], *vector = fast;
	struct iov_iter iter;
	long size = import_iovec(ITER_SOURCE, user, count, UIO_FASTIOV, &vector, &iter);

	kfree(vector);
	return size;
}

/* Whether a write has moved only some of its bytes. No later write may then leave a hole. */
static bool is_short(const struct memsc_entry *call, long result)
{
	const void __user *pointer = u64_to_user_ptr(call->args[1]);
	struct user_msghdr header;

	if (result <= 0)
		return false;
	switch (call->nr) {
	case __NR_writev:
	case __NR_pwritev:
	case __NR_pwritev2:
		return result < size_of_vector(pointer, call->args[2]);
	case __NR_sendmsg:
		return copy_from_user(&header, pointer, sizeof(header)) ||
		       result < size_of_vector(header.msg_iov, header.msg_iovlen);
	case __NR_sendfile:
		return result < call->args[3];
	case __NR_splice:
	case __NR_copy_file_range:
		return result < call->args[4];
	case __NR_sendmmsg:
		return result < (u32)call->args[2];
	default:
		return writes_buffer(call) && result < call->args[2];
	}
}

/*
 * For the holder of the ordered stream, when a signal has come during @call. True if the exec has
 * cut the call short. Its entry then stays posted, with what is left; nobody will read the result.
 */
bool memsc_exec_has_cut(struct memsc_ring *ring, const struct memsc_entry *call, long result)
{
	struct memsc_entry *entry = ring->ordered.head;

	if (!owner_execs(ring))
		return false;
	if (!is_short(call, result))
		return result == -EINTR && call->nr != __NR_close;
	if (!writes_buffer(call)) {
		WRITE_ONCE(ring->finished, true);
		return true;
	}
	WRITE_ONCE(entry->args[1], call->args[1] + result);
	WRITE_ONCE(entry->args[2], call->args[2] - result);
	if (call->nr == __NR_pwrite64)
		WRITE_ONCE(entry->args[3], call->args[3] + result);
	return true;
}

/* Makes a call on a worker that has been killed. False if it has not run to its end. */
bool memsc_exec_run(struct memsc_worker *worker, struct memsc_ring *ring,
		    const struct memsc_entry *call, long *result)
{
	unsigned int traits = memsc_traits(call);
	bool ended;

	memsc_keys_wear(worker, ring, call);
	/* The process has been killed too. The worker may have taken both signals as one. */
	if (READ_ONCE(current->signal->flags) & SIGNAL_GROUP_EXIT)
		return false;
	/* Not memsc_call_check(), which wants a spare for a path. None can be started now. */
	if (memsc_call_check_rights(worker, ring, call, traits) ||
	    memsc_call_check_arguments(&worker->caller, call, traits))
		return false;
	/* With an interrupt pending, the call returns where it would have slept. */
	if (memsc_call_may_block(call, traits, worker->caller.first_file))
		memsc_interrupt_send(current);
	ended = !memsc_call_make(&worker->caller, call, traits, result) && *result != -EINTR &&
		!memsc_call_restarts(*result) &&
		!(signal_pending(current) && is_short(call, *result));
	/* This also ends the interrupt. */
	memsc_call_settle(ring->owner);
	return ended;
}

/* With a reference, or NULL. */
static struct memsc_ring *next_unfinished(struct memsc_process *process)
{
	struct memsc_ring *ring, *found = NULL;

	spin_lock(&process->lock);
	list_for_each_entry(ring, &process->rings, process_node)
		if (owner_execs(ring) && !READ_ONCE(ring->finished))
			found = ring;
	if (found)
		memsc_ring_get(found);
	spin_unlock(&process->lock);
	return found;
}

/* Another pool's workers may not fit the owner, and would bounce its calls. */
static bool may_finish(struct memsc_worker *worker, struct memsc_ring *ring)
{
	struct memsc_pool *pool = READ_ONCE(ring->pool);

	return (!pool || pool == worker->pool) && !READ_ONCE(ring->runner);
}

/*
 * For each worker that has just taken its fatal signal, before it kills any ring. Does nothing
 * unless the signal is an exec's.
 */
void memsc_exec_finish_rings(struct memsc_worker *worker)
{
	struct memsc_ring *ring;

	while ((ring = next_unfinished(worker->pool->process))) {
		memsc_notify_ask(ring, MEMSC_ATTEND_SHARED);
		wait_event_idle(ring->sleepers, READ_ONCE(ring->finished) ||
							READ_ONCE(ring->dead) ||
							may_finish(worker, ring));
		if (may_finish(worker, ring))
			memsc_ordered_finish(worker, ring);
		memsc_ring_put(ring);
	}
}
