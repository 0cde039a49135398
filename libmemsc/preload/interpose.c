// SPDX-License-Identifier: MIT
#include "interpose.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "cancel.h"
#include "count.h"
#include "gate.h"
#include "handlers.h"
#include "lookup.h"
#include "offer.h"
#include "retire.h"
#include "signals.h"
#include "thread.h"

/* An old glibc has it only in a program that is linked with libpthread. */
#pragma weak pthread_key_create

static const volatile char *single_threaded;

bool interpose_start(void)
{
	static const char yes = true, no = false;

	if (symbols_are_overridden())
		return false;
	if (!pthread_key_create) {
		single_threaded = &yes;
		return !lookup_libpthread();
	}
	cancel_start();
	/* Before 2.32 glibc does not say, and it is always right to allow for threads. */
	single_threaded = lookup_first("__libc_single_threaded", "GLIBC_2.32") ?: &no;
	return offer_start();
}

static bool offer(const struct symbol *symbol, struct call *call, const long args[6])
{
	if ((symbol->flags & SYMBOL_CANCELS) && !*single_threaded)
		return cancel_offer(symbol->nr, args, &call->result);
	return offer_call(symbol->nr, args, &call->result);
}

SYMBOL_HANDLER(interpose_plain)
{
	return offer(symbol, call, call->args);
}

/* glibc reports an overflow of the buffer, whose size is the last argument. */
SYMBOL_HANDLER(interpose_checked_read)
{
	return (size_t)call->args[2] <= (size_t)call->args[3] && offer(symbol, call, call->args);
}

SYMBOL_HANDLER(interpose_fcntl)
{
	int command = call->args[1];

	if (command == F_SETLKW || command == F_OFD_SETLKW)
		return offer(symbol, call, call->args);
	return offer_call(symbol->nr, call->args, &call->result);
}

SYMBOL_HANDLER(interpose_at_cwd)
{
	const long *args = call->args;

	return offer(symbol, call, (long[6]){ AT_FDCWD, args[0], args[1], args[2] });
}

SYMBOL_HANDLER(interpose_stat)
{
	return offer(symbol, call, (long[6]){ AT_FDCWD, call->args[0], call->args[1] });
}

SYMBOL_HANDLER(interpose_lstat)
{
	const long *args = call->args;

	return offer(symbol, call, (long[6]){ AT_FDCWD, args[0], args[1], AT_SYMLINK_NOFOLLOW });
}

SYMBOL_HANDLER(interpose_no_address)
{
	const long *args = call->args;

	return offer(symbol, call, (long[6]){ args[0], args[1], args[2], args[3] });
}

/* dup3() refuses two equal descriptors, which dup2() only checks. */
SYMBOL_HANDLER(interpose_dup2)
{
	int old = call->args[0], new = call->args[1];

	if (old != new)
		return offer(symbol, call, (long[6]){ old, new });
	if (!offer_call(__NR_fcntl, (long[6]){ old, F_GETFD }, &call->result))
		return false;
	if (call->result >= 0)
		call->result = old;
	return true;
}

/* If close_range fails, glibc closes the descriptors one by one. */
SYMBOL_HANDLER(interpose_closefrom)
{
	int first = call->args[0];

	return offer(symbol, call, (long[6]){ first < 0 ? 0 : first, ~0U }) && !call->result;
}

/* Many programs close stderr just before they exit. */
SYMBOL_HANDLER(interpose_fclose)
{
	int fd = ((FILE *)call->args[0])->_fileno;

	if (memsc_counts && fd == STDERR_FILENO)
		memsc_count_report();
	memsc_hook_for_sends(&preload_thread, __NR_close, (long[6]){ fd });
	return false;
}

/* glibc opens the file with a call that passes no interposed function. */
SYMBOL_HANDLER(interpose_inner_open)
{
	memsc_retire_for_open(&preload_thread, (const char *)call->args[0]);
	return false;
}

SYMBOL_HANDLER(interpose_syscall)
{
	const long *args = call->args;

	return offer_call(args[0],
			  (long[6]){ args[1], args[2], args[3], args[4], args[5], call->seventh },
			  &call->result);
}

/*
 * Only glibc can change the identity of all threads, so the router is shown a
 * change to the same identity, which makes it prepare. The handler that glibc
 * has installed for the other threads must end their calls first.
 */
SYMBOL_HANDLER(interpose_identity)
{
	long result;

	memsc_route(&preload_thread, symbol->nr, (long[6]){ -1, -1, -1 }, NULL, &result);
	if (!*single_threaded && memsc_gate_enter()) {
		memsc_signals_adopt(1UL << (SIGSETXID - 1));
		memsc_gate_leave();
	}
	return false;
}

SYMBOL_HANDLER(interpose_new_thread)
{
	/* libpthread has come through dlopen(), so the thread's end and cancellation would go unseen. */
	if (!pthread_key_create && !memsc_gate_closed()) {
		memsc_halt(MEMSC_TRAP_NO_RING);
		memsc_gate_close(false);
	}
	memsc_route_before_clone(&preload_thread, CLONE_THREAD);
	return false;
}

SYMBOL_HANDLER(interpose_clone)
{
	int (*clone)(long, long, long, long, long, long, long) = next;
	const long *args = call->args;
	unsigned int flags = args[2];
	long result;

	memsc_route(&preload_thread, __NR_clone, (long[6]){ flags }, NULL, &result);
	if (!thread_suspend_for_clone(flags))
		return false;
	call->result = clone(args[0], args[1], args[2], args[3], args[4], args[5], call->seventh);
	thread_resume();
	return true;
}
