// SPDX-License-Identifier: MIT
#include "fastpath_switch.h"

#include "config.h"
#include "count.h"
#include "device.h"
#include "fastpath.h"

long memsc_fastpath_offset;
bool memsc_deferring;

/* The threads with @forwards. After a fork this can be too high, which only costs time. */
static int forwarding_threads;

/*
 * With a thread that forwards, the test would let a forked child sit out its parent's back-off.
 * The scheduler of M:N threads starts only with the device open.
 */
static bool must_see_calls(void)
{
	return memsc_counts || __atomic_load_n(&forwarding_threads, __ATOMIC_SEQ_CST) ||
	       __atomic_load_n(&memsc_deferring, __ATOMIC_SEQ_CST) ||
	       (memsc_config.threads && memsc_device_is_open());
}

/* Two threads may store different answers at once, so each checks its own afterwards. */
void memsc_fastpath_update(void)
{
	long offset = (char *)&memsc_host_thread()->backoff - (char *)__builtin_thread_pointer();
	bool off;

	do {
		off = must_see_calls();
		__atomic_store_n(&memsc_fastpath_offset, off ? 0 : offset, __ATOMIC_SEQ_CST);
	} while (off != must_see_calls());
}

void memsc_set_deferring(bool deferring)
{
	if (__atomic_load_n(&memsc_deferring, __ATOMIC_RELAXED) == deferring)
		return;
	__atomic_store_n(&memsc_deferring, deferring, __ATOMIC_SEQ_CST);
	memsc_fastpath_update();
}

void memsc_set_forwarding(struct memsc_thread *thread, bool forwards)
{
	if (__atomic_exchange_n(&thread->forwards, forwards, __ATOMIC_RELAXED) == forwards)
		return;
	__atomic_add_fetch(&forwarding_threads, forwards ? 1 : -1, __ATOMIC_SEQ_CST);
	memsc_fastpath_update();
}
