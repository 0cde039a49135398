// SPDX-License-Identifier: GPL-2.0
#define CREATE_TRACE_POINTS
#include "trace.h"

DEFINE_STATIC_KEY_FALSE(memsc_traced);
static u64 calls_traced_since;

int memsc_trace_on(void)
{
	static_branch_inc(&memsc_traced);
	return 0;
}

void memsc_trace_off(void)
{
	static_branch_dec(&memsc_traced);
}

int memsc_trace_calls_on(void)
{
	WRITE_ONCE(calls_traced_since, ktime_get_ns());
	return memsc_trace_on();
}

/* A call that was under way when tracing began has noted no time, so its @began may be anything. */
u64 memsc_trace_duration(u64 began)
{
	u64 now = ktime_get_ns(), since = READ_ONCE(calls_traced_since);

	return now - (began >= since && began <= now ? began : since);
}
