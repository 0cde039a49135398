/* SPDX-License-Identifier: MIT */
/* The functions of glibc that the library interposes; symbols.S lists them. */
#ifndef MEMSC_PRELOAD_SYMBOLS_H
#define MEMSC_PRELOAD_SYMBOLS_H

#define SYMBOL_CANCELS 1 /* it is a cancellation point */
#define SYMBOL_LAST_CHANCE 2 /* a dormant library may be unable to wake after it */
#define SYMBOL_NO_ADDRESS 4 /* it has only the call's first four arguments */
#define SYMBOL_CLONES 8 /* it is clone() */
#define SYMBOL_CLOSES_STREAM 16 /* it is fclose() */
#define SYMBOL_LOOKS_UP 32 /* it is dlsym() or dlvsym() */
#define SYMBOL_SEARCHES 64 /* it looks for a program in PATH */
#define SYMBOL_CLOSES_REST 128 /* it is closefrom() */
#define SYMBOL_EXEC_SHIFT 8 /* from here up: one of the following */

/* A function that starts a program has the arguments of... */
#define SYMBOL_EXEC_PLAIN 1 /* execv() or execl() */
#define SYMBOL_EXEC_ENVP 2 /* execve() */
#define SYMBOL_EXEC_LIST 3 /* execle() */
#define SYMBOL_EXEC_FD 4 /* fexecve() */
#define SYMBOL_EXEC_SPAWN 5 /* posix_spawn() */
#define SYMBOL_EXEC_SHELL 6 /* system() */

/* The fast-path test by which a stub may go straight on to the next definition. */
#define SYMBOL_TEST_NONE 0 /* the call is a hook, and is dispatched */
#define SYMBOL_TEST_BACKOFF 1 /* the test of fastpath.h */
#define SYMBOL_TEST_SENDS 2 /* the same, for the sends and closes that a dormant library watches */
#define SYMBOL_TESTS 3
#define SYMBOL_TEST_BY_NUMBER 3 /* one of those, as the first argument says */

/* For assembly code, from memsc_traits.h */
#define SYMBOL_NR_CALLS 512
#define SYMBOL_T_HOOK (1 << 14)

/* In place of the number of a system call. */
#define SYMBOL_NO_CALL (-1)
#define SYMBOL_ANY_CALL (-2) /* the first argument names it */

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

#include "arch.h"

/* A call of an interposed function. symbols.S lays it over the stack. */
struct call {
	long args[6];
#ifdef __x86_64__
	long result;
	void *return_address;
	long seventh;
#else
	long seventh, eighth;
	long result;
	long padding;
	long ninth;
#endif
};

/* Any argument of a variadic function. Those that no register holds lie on the caller's stack. */
static inline long call_argument(const struct call *call, unsigned int index)
{
#ifdef __x86_64__
	const size_t in_registers = 6, stack = offsetof(struct call, seventh);
#else
	const size_t in_registers = 8, stack = offsetof(struct call, ninth);
#endif
	size_t word = index < in_registers ? index : stack / sizeof(long) + index - in_registers;

	return ((const long *)call)[word];
}

struct symbol {
	/* Each is relative to its own address, so that none needs relocating. */
	int32_t name, version, handler;
	int16_t nr;
	uint16_t flags;
};

static inline const void *symbol_field(const int32_t *offset)
{
	return (const char *)offset + *offset;
}

/*
 * Serves a call while the library is interposing. If it returns true, the
 * function's value is in call->result; if false, the call goes on to @next.
 */
typedef bool symbol_handler(const struct symbol *symbol, struct call *call, void *next);

#define SYMBOL_HANDLER(name)                                           \
	bool name(const struct symbol *symbol __attribute__((unused)), \
		  struct call *call __attribute__((unused)), void *next __attribute__((unused)))

extern memsc_hidden const struct symbol symbols[], symbols_end[];
extern memsc_hidden void *symbols_next[];

/* For each kind of test, all ones while its stubs may go straight on without it. */
extern memsc_hidden unsigned long symbols_bypass[SYMBOL_TESTS];

/*
 * Whether another library, such as fakeroot, also stands between the program and
 * glibc. Serving a call here would bypass it, and it may install handlers unseen.
 */
memsc_hidden bool symbols_are_overridden(void);

#endif
#endif
