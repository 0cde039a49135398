// SPDX-License-Identifier: MIT
#include <errno.h>
#include <memsc_prog.h>

#include "script.h"

#ifdef PATIENT
#define BUDGETS .calls = MEMSC_PROG_MAX_CALLS, .cpu_ms = MEMSC_PROG_MAX_CPU_MS
#else
#define BUDGETS .calls = SCRIPT_CALLS, .cpu_ms = SCRIPT_CPU_MS
#endif

MEMSC_LICENSE("Dual MIT/GPL");

static __attribute__((noinline)) long perform(struct script *area, const struct script_op *op,
					      long digits)
{
	const long *a = op->args;

	switch (op->kind) {
	case OP_CALL:
		return memsc_call(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
	case OP_COPY:
		return memsc_copy(a[0], a[1], a[2]);
	case OP_COUNT:
		return ++*memsc_at(area, counters, a[0]);
	case OP_DIGITS:
		return digits;
	case OP_CLOCK:
		return memsc_clock();
	case OP_RANDOM:
		return memsc_random();
	case OP_RESTART_ON:
		return memsc_restart_on(a[0], a[1]);
	case OP_RESTART_TIMES:
		return memsc_restarts(area) < a[0] ? memsc_restart() : memsc_restarts(area);
	case OP_NEW:
		return memsc_packet_new(a[0]);
	case OP_RECEIVE:
		return memsc_packet_receive(a[0], a[1]);
	case OP_SIZE:
		return memsc_packet_size(a[0]);
	case OP_READ:
		return memsc_packet_read(a[0], a[1], a[2], a[3]);
	case OP_WRITE:
		return memsc_packet_write(a[0], a[1], a[2], a[3]);
	case OP_TRIM:
		return memsc_packet_trim(a[0], a[1], a[2]);
	case OP_RESIZE:
		return memsc_packet_resize(a[0], a[1]);
	case OP_SEND:
		return memsc_packet_send(a[0], a[1], a[2], a[3]);
	case OP_FREE:
		return memsc_packet_free(a[0]);
	default:
		return memsc_address(area, data);
	}
}

MEMSC_PROGRAM(script, struct script, (long count, int a, int b, int c, int d, int e, int f, long g),
	      .version = SCRIPT_VERSION, BUDGETS)
{
	long digits = g + 10L * f + 100L * e + 1000L * d + 10000L * c + 100000L * b + 1000000L * a;
	long result = 0;

	memsc_for(i, 0, count) {
		struct script_op *op = memsc_at(area, ops, i);

		if (op->kind == OP_RETRY && result == -EAGAIN)
			return memsc_restart_on(op->args[0], op->args[1]);
		if (op->kind == OP_RETRY)
			continue;
		memsc_for(round, -1, op->more)
			result = op->result = perform(area, op, digits);
	}
	return result;
}
