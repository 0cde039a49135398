// SPDX-License-Identifier: GPL-2.0
/*
 * Tells an owner that a signal handler has run while it spun for a call; see MEMSC_RING_SIGNALS.
 * The library cannot tell by itself if the handler was installed behind its back.
 */
#include "handlers.h"

#include <trace/events/signal.h>

#include "compat/symbols.h"
#include "ring/registry.h"

static struct tracepoint *deliver_tracepoint;

/* Runs in any thread of the machine that takes a signal, with preemption off. */
static void signal_delivered(void *unused, int signal, struct kernel_siginfo *info,
			     struct k_sigaction *action)
{
	struct memsc_entry *entry;
	struct memsc_kring *ring;

	if (action->sa.sa_handler == SIG_DFL || action->sa.sa_handler == SIG_IGN)
		return;
	rcu_read_lock();
	ring = memsc_ring_any_owned(MEMSC_RING_SIGNALS);
	entry = ring ? READ_ONCE(ring->ordered.head) : NULL;
	if (entry && memsc_entry_posted(entry) && !READ_ONCE(entry->cancel))
		WRITE_ONCE(entry->cancel, action->sa.sa_flags & SA_RESTART ?
						  MEMSC_HANDLER_RESTARTS :
						  MEMSC_HANDLER_INTERRUPTS);
	rcu_read_unlock();
}

int __init memsc_handlers_hook(void)
{
	check_trace_callback_type_signal_deliver(signal_delivered);
	deliver_tracepoint = memsc_find_tracepoint("signal_deliver");
	if (!deliver_tracepoint)
		return -ENOENT;
	return tracepoint_probe_register(deliver_tracepoint, signal_delivered, NULL);
}

void memsc_handlers_unhook(void)
{
	tracepoint_probe_unregister(deliver_tracepoint, signal_delivered, NULL);
	tracepoint_synchronize_unregister();
}
