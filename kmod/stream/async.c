// SPDX-License-Identifier: GPL-2.0
#include "async.h"

#include "pool/dispatch.h"

/*
 * Some calls would block on a file that polls as ready, such as a datagram to a full peer that the
 * socket is not connected to. After this many such attempts in a row, the worker waits in the call.
 */
#define FUTILE_ATTEMPTS 3

static noinline enum memsc_bounce begin_poll(struct memsc_job *job, const struct memsc_entry *call)
{
	struct pollfd files[MEMSC_MAX_POLLED];
	unsigned int count = call->args[1];

	if (count > MEMSC_MAX_POLLED || count > rlimit(RLIMIT_NOFILE))
		return MEMSC_BOUNCE_CALL;
	if (copy_from_user(files, u64_to_user_ptr(call->args[0]), count * sizeof(*files)))
		return MEMSC_BOUNCE_FILE;
	return memsc_poll_set_open(&job->files, &job->waiter, files, count);
}

/*
 * Opens the job's poll set for a checked call, or returns why the call cannot wait in this way. The
 * set holds the files, so the call outlasts a close of their descriptors, as a trap does.
 */
enum memsc_bounce memsc_async_begin(struct memsc_job *job, const struct memsc_entry *call,
				    unsigned int traits)
{
	struct file *file;
	__poll_t events;

	if (memsc_is_untimed_poll(call))
		return begin_poll(job, call);
	if (memsc_is_child_wait(call)) {
		memsc_poll_set_open_for_children(&job->files, &job->waiter);
		return 0;
	}
	file = memsc_blocking_file(call, traits, &events);
	if (!file)
		return MEMSC_BOUNCE_FILE;
	memsc_poll_set_open_for_io(&job->files, &job->waiter, file, events);
	job->io.done = 0;
	job->io.connecting = false;
	return 0;
}

static enum memsc_state run_poll(struct memsc_job *job, const struct memsc_entry *call,
				 long *result)
{
	struct pollfd __user *user = u64_to_user_ptr(call->args[0]);
	enum memsc_state state = memsc_job_wait(job, result);

	for (unsigned int i = 0; state == MEMSC_DONE && i < job->files.count; i++)
		if (put_user(mangle_poll(job->files.watches[i].found), &user[i].revents))
			*result = -EFAULT;
	return state;
}

/* For a call that is to be made by its descriptor after all. */
static enum memsc_state by_descriptor(struct file *file, int fd, long *result)
{
	*result = -EBADF;
	return memsc_file_is_open_as(file, fd) ? MEMSC_FREE : MEMSC_DONE;
}

/* Ends the call in @state with *@result, unless it has moved bytes or has connected after all. */
static enum memsc_state give_up(struct memsc_job *job, const struct memsc_entry *call,
				enum memsc_state state, long *result)
{
	long outcome = job->io.done;

	if (job->io.connecting && state != MEMSC_DONE) {
		rcu_read_lock();
		memsc_context_adopt(rcu_dereference(job->waiter.ring->owner));
		rcu_read_unlock();
		if (memsc_io_disconnect(&job->io, job->files.only.file, call, &outcome))
			return state;
	} else if (!outcome) {
		return state;
	}
	*result = outcome;
	return MEMSC_DONE;
}

/* Each attempt reads the call's structures afresh, and so is checked as a new call. */
static enum memsc_bounce check_again(struct memsc_kring *ring, const struct memsc_entry *call,
				     bool block)
{
	struct memsc_worker *worker;
	enum memsc_bounce reason;

	/* The thread that has entered a batch ring has the other calls to see to. */
	if (memsc_ring_is_batch(ring))
		return block ? MEMSC_BOUNCE_WOULD_BLOCK : memsc_call_check_batched(call);
	worker = memsc_worker_of(current);
	reason = memsc_call_check_rights(worker, ring, call, memsc_traits(call));
	return reason ?: !memsc_worker_may_block(worker) && block ? MEMSC_BOUNCE_NO_WORKER : 0;
}

/* Returns MEMSC_FREE once the call's file is ready for another attempt. */
static enum memsc_state wait_for_file(struct memsc_job *job, const struct memsc_entry *call,
				      long *result)
{
	const struct memsc_watch *watch = &job->files.only;
	enum memsc_state state;

	if (memsc_worker_has_pending_work() && !memsc_ring_is_batch(job->waiter.ring))
		memsc_worker_do_pending_work(memsc_worker_of(current));
	state = memsc_job_wait(job, result);
	if (state == MEMSC_POSTED)
		return state;
	if (state == MEMSC_DONE && !*result)
		*result = job->io.connecting ? -EINPROGRESS : -EAGAIN;
	/* A trap that has moved some bytes leaves a socket's error for the next call. */
	else if (state == MEMSC_DONE &&
		 !(job->io.done && (watch->found & EPOLLERR) && sock_from_file(watch->file)))
		return MEMSC_FREE;
	return give_up(job, call, state, result);
}

/* Returns the state in which the call ends, or MEMSC_FREE if it must wait. */
static __always_inline enum memsc_state attempt(struct memsc_job *job,
						const struct memsc_entry *call, bool checked,
						bool block, long *result)
{
	*result = checked ? 0 : check_again(job->waiter.ring, call, block);
	if (unlikely(*result))
		return give_up(job, call, MEMSC_BOUNCED, result);
	if (unlikely(block)) {
		job->files.has_waited = true;
		memsc_watch_leave(&job->files.only);
	}
	return memsc_io_try(&job->io, job->files.only.file, call, block, result) ? MEMSC_DONE :
										   MEMSC_FREE;
}

/* The same for a shot that receives. The bitmap only says where in its own memory the process wants data. */
static enum memsc_state attempt_with_buffer(struct memsc_job *job, const struct memsc_entry *shot,
					    bool block, long *result)
{
	unsigned long *free = (unsigned long *)job->waiter.ring->control->buffers;
	unsigned int count = array_index_nospec(shot->args[5], MEMSC_POOL_BUFFERS + 1), buffer;
	struct memsc_entry call = *shot;
	enum memsc_state state;

	/* Fully ordered: pairs with the owner, which sets the bit after its last use of the buffer. */
	for_each_set_bit(buffer, free, count)
		if (test_and_clear_bit(buffer, free))
			break;
	*result = MEMSC_CANCELED_NO_BUFFER;
	if (buffer >= count)
		return MEMSC_CANCELED;
	call.args[1] += buffer * call.args[2];
	call.args[5] = 0;
	state = attempt(job, &call, false, block, result);
	if (state == MEMSC_DONE && *result > 0) {
		WRITE_ONCE(job->steps[0].entry->args[5], buffer);
		return state;
	}
	set_bit(buffer, free);
	if (state != MEMSC_FREE || !(call.args[3] & MSG_DONTWAIT))
		return state;
	*result = -EAGAIN;
	return MEMSC_DONE;
}

static enum memsc_state run_io(struct memsc_job *job, const struct memsc_entry *call, bool checked,
			       long *result)
{
	enum memsc_blocking_test test = MEMSC_TEST_POLL_FIRST;
	struct file *file = job->files.only.file;
	struct memsc_io *io = &job->io;
	unsigned int futile = 0;
	bool poll;

	/* A call that has moved bytes must go on here, whatever has become of the socket's options. */
	if (!io->done && !memsc_job_stopped(job))
		test = memsc_blocking_test(file, call, memsc_traits(call));
	if (unlikely(test == MEMSC_TEST_NONE))
		return by_descriptor(file, call->args[0], result);
	/* A call that has been woken may not be ready, and trying it can cost far more than a poll. */
	poll = test != MEMSC_TEST_READY && (test != MEMSC_TEST_TRY || !checked);

	for (;; poll = true) {
		bool block = futile >= FUTILE_ATTEMPTS;
		enum memsc_state state = poll ? wait_for_file(job, call, result) : MEMSC_FREE;
		size_t done = io->done;

		if (state != MEMSC_FREE)
			return state;
		if (unlikely(test == MEMSC_TEST_POLL_ONLY))
			return by_descriptor(file, call->args[0], result);
		if ((call->flags & MEMSC_ENTRY_SHOT) && call->nr == __NR_recvfrom)
			state = attempt_with_buffer(job, call, block, result);
		else
			state = attempt(job, call, checked && !poll, block, result);
		if (likely(state != MEMSC_FREE))
			return state;
		futile = poll && io->done == done ? futile + 1 : 0;
	}
}

/* Each attempt is the call itself, which gives up where it would sleep. */
static noinline enum memsc_state run_child_wait(struct memsc_job *job,
						const struct memsc_entry *call, bool checked,
						long *result)
{
	for (;; checked = false) {
		enum memsc_state state = checked ? MEMSC_DONE : memsc_job_wait(job, result);

		if (state != MEMSC_DONE)
			return state;
		/* Pairs with child_changes(): the attempt sees a change, or the flag is set again. */
		smp_store_mb(job->files.is_over, false);
		*result = checked ? 0 : check_again(job->waiter.ring, call, false);
		if (*result)
			return MEMSC_BOUNCED;
		memsc_forbid_sleep();
		*result = memsc_arch_call(&memsc_worker_of(current)->caller.regs, call->nr,
					  call->args);
		memsc_allow_sleep();
		if (!memsc_call_restarts(*result))
			return MEMSC_DONE;
	}
}

/*
 * Runs a step whose poll set is open. @checked says that the call has only just been checked.
 * Returns the state in which the step ends. Or MEMSC_POSTED: the job is asleep, and no longer the
 * caller's. Or MEMSC_FREE: the call has had no effect, and needs a thread that can block in it.
 */
enum memsc_state memsc_async_run(struct memsc_job *job, const struct memsc_entry *call,
				 bool checked, long *result)
{
	enum memsc_state state;

	if (job->files.for_io)
		state = run_io(job, call, checked, result);
	else if (memsc_is_child_wait(call))
		state = run_child_wait(job, call, checked, result);
	else
		state = run_poll(job, call, result);
	if (state != MEMSC_POSTED)
		memsc_poll_set_close(&job->files);
	return state;
}
