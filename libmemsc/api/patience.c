// SPDX-License-Identifier: MIT
#include "patience.h"

#include <unistd.h>

#include "fallback/probe.h"

static int64_t patience_with(const struct memsc_entry *entry, bool last)
{
	unsigned int traits = memsc_traits(entry->nr);
	const long *args = (const long *)entry->args;
	bool writes = traits & MEMSC_T_OUT;
	int fd = (int)args[0];

	if (traits & MEMSC_T_OPENS)
		return memsc_has_peer(memsc_file_to_open(entry->nr, args)) ? GRACE_NS :
									     MEMSC_FOREVER;
	if ((traits & MEMSC_T_WAITS) || entry->nr == __NR_splice)
		return GRACE_NS;
	if (!memsc_may_wait(traits, args) || !memsc_has_peer(memsc_file_of(fd)) ||
	    memsc_file_never_waits(fd, writes))
		return MEMSC_FOREVER;
	/* Their reader may be a pager, which stdio too would wait for. */
	if (writes)
		return fd == STDOUT_FILENO || fd == STDERR_FILENO ? MEMSC_FOREVER : GRACE_NS;
	/* Nobody is left to use what a read would bring, unless it is a later call. */
	return last && !memsc_file_events(fd, false) ? MOMENT_NS : GRACE_NS;
}

int64_t memsc_patience(const struct memsc_entry *entry, bool last, bool watched)
{
	int64_t patience = patience_with(entry, last);
	bool writes = memsc_traits(entry->nr) & MEMSC_T_OUT;

	/* A thread that is idle in a poll must not hold up every exit. */
	return watched && last && !writes && patience != MEMSC_FOREVER ? MOMENT_NS : patience;
}
