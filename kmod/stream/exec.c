// SPDX-License-Identifier: GPL-2.0
#include "exec.h"

#include <linux/mman.h>
#include <linux/uio.h>

#include "core/process.h"
#include "ordered.h"
#include "pool/dispatch.h"
#include "pool/interrupt.h"
#include "ring/notify.h"
#include "ring/work.h"

/*
 * Makes *@address name a copy of the vector without its first @done bytes. Returns the number of
 * bytes left, or -errno. The original may be read-only, or serve later calls. The copy goes away with
 * the address space.
 */
static long shorten_vector(u64 *address, u64 count, size_t done)
{
	size_t size = min_t(u64, count, UIO_MAXIOV) * sizeof(struct iovec);
	struct iovec *vector = memdup_user(u64_to_user_ptr(*address), size);
	long left = 0;

	if (IS_ERR(vector))
		return PTR_ERR(vector);
	for (size_t i = 0; i < size / sizeof(*vector); i++) {
		size_t step = min(done, vector[i].iov_len);

		vector[i].iov_base += step;
		vector[i].iov_len -= step;
		done -= step;
		left += vector[i].iov_len;
	}
	if (left) {
		*address = vm_mmap(NULL, 0, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, 0);
		if (copy_to_user(u64_to_user_ptr(*address), vector, size))
			left = -ENOMEM;
	}
	kfree(vector);
	return left;
}

/*
 * Turns a transfer that has moved @done bytes into a call for the rest. Returns 0 if there is no
 * rest, and a negative number if no call can move it.
 */
static long shorten(struct memsc_entry *call, long done)
{
	struct user_msghdr header;
	u64 *args = call->args, vector;

	switch (call->nr) {
	case __NR_pread64:
	case __NR_pwrite64:
		args[3] += done;
		fallthrough;
	case __NR_read:
	case __NR_write:
	case __NR_sendto:
		args[1] += done;
		return args[2] -= done;
	case __NR_getrandom:
		args[0] += done;
		return args[1] -= done;
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_pwritev:
	case __NR_pwritev2:
		args[3] += args[3] == -1 ? 0 : done;
		fallthrough;
	case __NR_readv:
	case __NR_writev:
		return shorten_vector(&args[1], args[2], done);
	/* The kernel has advanced the offsets of these. Their sizes may stand for "all". */
	case __NR_sendfile:
		return !!(args[3] -= done);
	case __NR_copy_file_range:
	case __NR_splice:
		return !!(args[4] -= done);
	/* A signal ends these early only while they wait for their peer. */
	case __NR_sendmmsg:
		return done - (u32)args[2];
	case __NR_recvfrom:
		return -(done < args[2]);
	case __NR_recvmsg:
	case __NR_sendmsg:
		if (copy_from_user(&header, u64_to_user_ptr(args[1]), sizeof(header)))
			return -EFAULT;
		vector = (unsigned long)header.msg_iov;
		return -!!shorten_vector(&vector, header.msg_iovlen, done);
	default:
		return 0;
	}
}

/* A read from a pipe or a socket is complete with whatever was there, unless it asks for all. */
static bool takes_what_is_there(struct memsc_worker *worker, const struct memsc_entry *call)
{
	unsigned int traits = memsc_traits(call);

	if (!(traits & MEMSC_T_IN) || call->nr == __NR_splice)
		return false;
	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3))
		return (call->args[traits & MEMSC_T_MSG2 ? 2 : 3] & (MSG_WAITALL | MSG_DONTWAIT)) !=
		       MSG_WAITALL;
	return memsc_file_kind(&worker->caller.files, call->args[0]) == MEMSC_FILE_POLLED;
}

/* For a call that has given @result with a signal pending. Returns as shorten() does. */
static long find_rest(struct memsc_worker *worker, struct memsc_entry *call, long result)
{
	/* A closed descriptor stays closed. */
	if (memsc_call_cut_short(result))
		return call->nr != __NR_close;
	if (result <= 0 || takes_what_is_there(worker, call))
		return 0;
	return shorten(call, result);
}

/* Makes a call, or the rest of one, on a worker that has been killed. False unless it is complete. */
static bool finish_call(struct memsc_worker *worker, struct memsc_kring *ring,
			struct memsc_entry *call, long *result)
{
	unsigned int traits = memsc_traits(call);
	bool complete;

	memsc_work_begin(ring, call, &ring->began, ring->cut);
	memsc_keys_load(worker, ring, call);
	if (ring->cut) {
		long rest = find_rest(worker, call, ring->cut_result);

		*result = ring->cut_result;
		if (rest <= 0)
			return !rest;
	}
	/* The process has been killed too. The worker may have taken both signals as one. */
	if (READ_ONCE(current->signal->flags) & SIGNAL_GROUP_EXIT)
		return false;
	/* This asks for no spare, since none can be started now. */
	if (memsc_call_check(worker, ring, call, traits))
		return false;
	/* With an interrupt pending, the call returns where it would have slept. */
	if (memsc_call_may_block(call, traits, worker->caller.first_file))
		memsc_interrupt_send(current);
	complete = !memsc_call_make(&worker->caller, call, traits, result);
	if (complete && signal_pending(current)) {
		struct memsc_entry rest = *call;

		complete = !find_rest(worker, &rest, *result);
	}
	/* This also ends the interrupt. */
	memsc_call_exit(ring);
	return complete;
}

static void finish_ring(struct memsc_worker *worker, struct memsc_kring *ring)
{
	for (unsigned int i = 0; i < ring->slots && memsc_entry_posted(ring->ordered.head) &&
				 !READ_ONCE(ring->finished) && !READ_ONCE(ring->dead);
	     i++) {
		struct memsc_entry call, *next;
		long result = 0;

		memsc_entry_copy(&call, ring->ordered.head);
		next = memsc_ring_entry(ring, call.next);
		if (!next || (call.flags & ~MEMSC_ORDERED_FLAGS) ||
		    (!call.cancel && !finish_call(worker, ring, &call, &result)))
			break;
		if (!call.cancel)
			memsc_work_finish(ring, &call, result, &ring->began);
		ring->cut = false;
		memsc_ordered_advance(ring, next, call.cancel ? MEMSC_CANCELED : MEMSC_DONE,
				      result);
		cond_resched();
	}
	WRITE_ONCE(ring->finished, true);
}

/* With a reference, or NULL. */
static struct memsc_kring *next_unfinished(struct memsc_process *process)
{
	struct memsc_kring *ring, *found = NULL;

	spin_lock(&process->lock);
	list_for_each_entry(ring, &process->rings, process_node)
		if (memsc_owner_execs(ring) && !READ_ONCE(ring->finished))
			found = ring;
	if (found)
		memsc_ring_get(found);
	spin_unlock(&process->lock);
	return found;
}

/* Another pool's workers may not fit the owner, and would bounce its calls. */
static bool may_finish(struct memsc_worker *worker, struct memsc_kring *ring)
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
	struct memsc_kring *ring;

	while ((ring = next_unfinished(worker->pool->process))) {
		memsc_notify_ask(ring, MEMSC_ATTEND_SHARED);
		wait_event_idle(ring->sleepers, READ_ONCE(ring->finished) ||
							READ_ONCE(ring->dead) ||
							may_finish(worker, ring));
		if (may_finish(worker, ring) && memsc_ordered_claim(ring)) {
			finish_ring(worker, ring);
			memsc_ordered_release(ring);
		}
		memsc_ring_put(ring);
	}
}
