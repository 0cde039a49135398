/* SPDX-License-Identifier: MIT */
/* A program that does what its area says, so that one load serves every test and the fuzzer. */
#ifndef SCRIPT_H
#define SCRIPT_H

#include <memsc.h>

#define SCRIPT_OPS 16
#define SCRIPT_COUNTERS 100
#define SCRIPT_VERSION 7

/* The patient build has the largest budgets instead. */
#define SCRIPT_CALLS 1000
#define SCRIPT_CPU_MS 500

enum script_kind {
	OP_CALL,
	OP_COPY,
	OP_COUNT, /* adds 1 to the counter with that index */
	OP_DIGITS, /* the run's arguments after the first, as a decimal number */
	OP_CLOCK,
	OP_RANDOM,
	OP_RESTART_ON,
	OP_RESTART_TIMES,
	OP_RETRY, /* if the last op gave -EAGAIN, ends the pass and restarts on that descriptor */
	OP_NEW,
	OP_RECEIVE,
	OP_SIZE,
	OP_READ,
	OP_WRITE,
	OP_TRIM,
	OP_RESIZE,
	OP_SEND,
	OP_FREE,
	OP_KINDS,
};

struct script_op {
	long kind;
	long args[7];
	long more; /* repeats */
	long result;
};

struct script {
	struct script_op ops[SCRIPT_OPS];
	long counters[SCRIPT_COUNTERS];
	char data[70000];
};

/* Runs as many ops as its first argument says, and returns the result of the last. */
extern const struct memsc_program script_program;

#endif
