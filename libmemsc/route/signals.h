/* SPDX-License-Identifier: MIT */
/*
 * Puts a stub in front of each signal handler, which ends the thread's call in
 * flight before the handler runs. The program never sees the stubs.
 */
#ifndef MEMSC_SIGNALS_H
#define MEMSC_SIGNALS_H

#include "arch.h"

/* Lets a scheduler keep handlers out of its own code. */
struct memsc_signal_guard {
	/* False if the handler behind @stub is not to run now. */
	bool (*admit)(int signal, void *info, void *context, const void *stub);
	/* The handler has returned. */
	void (*handled)(int signal, void *context, bool restarts);
};

extern memsc_hidden const struct memsc_signal_guard *memsc_signal_guard;

/* Makes an rt_sigaction call for the program. */
memsc_hidden long memsc_signals_action(const long args[6]);

/* Gives stubs to installed handlers. Bit n of @signals is signal n + 1. */
memsc_hidden void memsc_signals_adopt(unsigned long signals);

#endif
