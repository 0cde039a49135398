// SPDX-License-Identifier: MIT
#include "batches.h"

#include <sys/socket.h>
#include <unistd.h>

#include "counters.h"
#include "divert.h"
#include "holds.h"
#include "marshal.h"
#include "postpone.h"
#include "session.h"

/* Each call may have a test before it. */
#define MAX_ENTRIES (2 * MEMSC_DIVERT_BATCH)
#define ENTRIES_SIZE (MAX_ENTRIES * sizeof(struct memsc_entry))
#define ANY_RESULT LONG_MIN

/* A descriptor, a buffer and its size. */
#define TRANSFER(outcome, direction) \
	(&(const struct signature){  \
		outcome,             \
		{ { .kind = ARGUMENT_FD }, { direction, TYPE_BYTES, SIZE_ARGUMENT, 2 } } })

static const struct signature *const reads = TRANSFER(RESULT_COUNT, ARGUMENT_OUT);
static const struct signature *const writes = TRANSFER(RESULT_ANY, ARGUMENT_IN);

struct batch_call {
	struct remote_request request;
	struct file_hold holds[HOLDS_PER_CALL];
	bool may_be_fifo; /* it is a read() or write() of a mount's file */
	bool sends_all; /* it is a send that the program wants whole, but which must not wait here */
	const char *output; /* the program's buffer that it fills */
	size_t output_size;
	unsigned int entry; /* its place among those that are posted */
};

struct remote_batch {
	struct batch_call calls[MEMSC_DIVERT_BATCH];
	unsigned int count, epoch;
	int service;
	size_t room; /* in the arena */
	bool has_output;
};

static bool is_transfer(const struct batch_call *call)
{
	return call->request.signature == reads || call->request.signature == writes;
}

static bool find_transfer(struct batch_call *call, long nr, const long args[6], bool sends)
{
	bool is_message = nr == __NR_sendto || nr == __NR_recvfrom;
	struct remote_request *request = &call->request;
	int flags = is_message ? args[3] : 0;

	if (is_bad((void *)args[1]) || (size_t)args[2] > MARSHAL_MAX_BUFFER ||
	    (is_message && args[4]) || !marshal_find(request, sends ? writes : reads, nr, args))
		return false;
	if (nr == __NR_pread64 || nr == __NR_pwrite64)
		return true;
	if (request->service != network_service)
		return call->may_be_fifo = !is_message;
	if (!sends)
		return flags == MSG_DONTWAIT;
	call->sends_all = !(flags & MSG_DONTWAIT);
	request->nr = __NR_sendto;
	request->args[3] = flags | MSG_DONTWAIT;
	request->args[4] = request->args[5] = 0;
	return !(flags & ~(MSG_DONTWAIT | MSG_MORE | MSG_NOSIGNAL));
}

static bool find(struct batch_call *call, long nr, const long args[6])
{
	switch (nr) {
	case __NR_read:
	case __NR_pread64:
	case __NR_recvfrom:
		return find_transfer(call, nr, args, false);
	case __NR_write:
	case __NR_pwrite64:
	case __NR_sendto:
		return find_transfer(call, nr, args, true);
	/* commands.c does more for these than the table says. */
	case __NR_bind:
	case __NR_flock:
	case __NR_setsockopt:
		return false;
	default:
		return marshal_find(&call->request, marshal_signature(nr), nr, args);
	}
}

static bool is_output(const struct remote_batch *batch, const char *start, size_t size)
{
	for (const struct batch_call *call = batch->calls; call < batch->calls + batch->count;
	     call++)
		if (start < call->output + call->output_size && call->output < start + size)
			return true;
	return false;
}

/*
 * Takes the room for the call's buffers. False if there is none, or if an earlier call may yet fill
 * one that this reads. A ring buffer may be mapped twice, so for data the addresses prove nothing.
 */
static bool take_buffers(struct remote_batch *batch, struct batch_call *call,
			 const struct signature *signature, const long args[6])
{
	for (int i = 0; i < 6; i++) {
		const struct argument *argument = &signature->arguments[i];
		const char *buffer = (const char *)args[i];
		size_t size;

		if (argument->kind < ARGUMENT_PATH || is_bad(buffer))
			continue;
		if (argument->size == SIZE_POINTER)
			return false;
		if (argument->kind <= ARGUMENT_TEXT) {
			if (is_output(batch, buffer, 1))
				return false;
			size = strlen(buffer) + 1;
			if (size > PATH_MAX || is_output(batch, buffer, size))
				return false;
		} else {
			size = argument->size == SIZE_FIXED ? reply_size(argument->type) :
							      (size_t)args[argument->size_index];
			if (size > MARSHAL_MAX_BUFFER ||
			    (argument->kind != ARGUMENT_OUT && batch->has_output))
				return false;
		}
		if (call_rounded(size) > batch->room)
			return false;
		batch->room -= call_rounded(size);
		if (argument->kind >= ARGUMENT_OUT) {
			call->output = buffer;
			call->output_size = size;
		}
	}
	return true;
}

static bool add(struct remote_batch *batch, const struct memsc_entry *entry)
{
	struct batch_call *call = &batch->calls[batch->count];
	const struct signature *signature = marshal_signature(entry->nr);
	const struct remote_request *request = &call->request;
	const long *args = (const long *)entry->args;

	call->may_be_fifo = call->sends_all = false;
	call->output = NULL;
	call->output_size = 0;
	holds_begin(call->holds, entry->nr, args);
	/* Finding a path's domain reads the path, so that must be known to be there. */
	if ((signature && !take_buffers(batch, call, signature, args)) ||
	    !find(call, entry->nr, args) ||
	    (!signature && !take_buffers(batch, call, request->signature, args)))
		return false;
	if (batch->count && (request->service != batch->service ||
			     (request->epoch != batch->epoch && request->epoch != ANY_EPOCH &&
			      batch->epoch != ANY_EPOCH)))
		return false;
	batch->service = request->service;
	batch->epoch = min(batch->epoch, request->epoch);
	batch->has_output |= !!call->output;
	batch->count++;
	return true;
}

static void put_entry(struct memsc_entry *entry, long nr, const long args[6], long least)
{
	entry->nr = nr;
	for (int i = 0; i < 6; i++)
		entry->args[i] = args[i];
	entry->result = least;
}

/* Returns the number of entries. A FIFO fails an lseek(), which stops the batch before its transfer. */
static unsigned int put_entries(struct remote_batch *batch, struct remote_call *channel,
				struct memsc_entry *entries)
{
	unsigned int count = 0;
	long seekable = -1;

	for (unsigned int i = 0; i < batch->count; i++) {
		struct batch_call *call = &batch->calls[i];
		struct remote_request *request = &call->request;

		if (marshal_copy_in(request, channel)) {
			batch->count = i;
			break;
		}
		if (call->may_be_fifo && request->args[0] != seekable) {
			seekable = request->args[0];
			put_entry(&entries[count++], __NR_lseek,
				  (const long[6]){ seekable, 0, SEEK_CUR }, 0);
		}
		call->entry = count++;
		put_entry(&entries[call->entry], request->nr, request->args,
			  request->nr == __NR_sendto ? request->args[2] : ANY_RESULT);
	}
	return count;
}

/* Takes the results of the @served entries, and returns the number of calls that have been made. */
static unsigned int take_results(const struct remote_batch *batch,
				 const struct memsc_entry *entries, unsigned int served,
				 struct memsc_entry *calls)
{
	unsigned int made = 0;

	for (; made < batch->count && batch->calls[made].entry < served; made++) {
		const struct batch_call *call = &batch->calls[made];
		const struct remote_request *request = &call->request;
		long result = read_once(entries[call->entry].result);

		if (!call_result_is_sound(result, false) ||
		    (is_transfer(call) && result > request->args[2]) ||
		    (result >= 0 && !marshal_copy_out(request, result)))
			result = service_failure(batch->service);
		/* Such a send has had no effect. Made alone, it waits or raises SIGPIPE. */
		if (request->nr == __NR_sendto && (result == -EAGAIN || result == -EPIPE))
			break;
		calls[made].result = result;
		if (call->sends_all && result > 0 && result < request->args[2])
			return made + 1;
		calls[made].state = MEMSC_DONE;
	}
	return made;
}

static unsigned int exchange(struct remote_batch *batch, struct memsc_entry *calls)
{
	struct memsc_remote_counter *counter;
	struct memsc_entry *entries;
	struct remote_call channel;
	unsigned int count, made;
	long served;

	if (call_begin(&channel, batch->service, batch->epoch, false))
		return 0;
	entries = call_reserve(&channel, ENTRIES_SIZE);
	count = put_entries(batch, &channel, entries);
	served = call_run(&channel, DOMAIN_BATCH, call_address(&channel, entries), count);
	if (served >= 0 && served <= count) {
		made = take_results(batch, entries, served, calls);
	} else {
		/* Any of the calls may have been made, so none may be made again. */
		for (made = 0; made < batch->count; made++) {
			calls[made].result = service_failure(batch->service);
			calls[made].state = MEMSC_DONE;
		}
	}
	counter = counters_own(batch->service);
	if (counter)
		counter->calls += made;
	call_end(&channel);
	return made;
}

unsigned int batches_run(struct memsc_entry *calls, unsigned int count)
{
	struct remote_batch *batch;
	unsigned int made = 0;

	postpone_begin();
	batch = scratch_get(sizeof(*batch));
	if (batch) {
		batch->count = 0;
		batch->epoch = ANY_EPOCH;
		batch->room = DOMAIN_ARENA_SIZE - ENTRIES_SIZE;
		batch->has_output = false;
		while (batch->count < count && add(batch, &calls[batch->count]))
			;
		made = batch->count ? exchange(batch, calls) : 0;
		holds_end();
		scratch_put(batch, sizeof(*batch));
	}
	postpone_end();
	return made;
}
