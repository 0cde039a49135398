/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a call would block, which means waiting for another party, and how to keep it from that. */
#ifndef MEMSC_BLOCKING_H
#define MEMSC_BLOCKING_H

#include <linux/poll.h>

#include "allowed.h"
#include "files.h"
#include "open.h"

/* How to find out whether a call on a polled file would block. */
enum memsc_blocking_test {
	MEMSC_TEST_READY, /* it has data to read, so make it in non-blocking mode */
	MEMSC_TEST_TRY, /* make it so anyway: it may end although the file is not ready */
	MEMSC_TEST_POLL_FIRST, /* there is no data, and a poll is cheaper than a try */
	MEMSC_TEST_POLL_ONLY, /* the call has no non-blocking form with the same effect */
	MEMSC_TEST_NONE, /* it has none, and may also end although the file is not ready */
};

struct file *memsc_blocking_file(const struct memsc_entry *call, unsigned int traits,
				 __poll_t *events);
enum memsc_blocking_test memsc_blocking_test(struct file *file, const struct memsc_entry *call,
					     unsigned int traits);
bool memsc_call_would_block(const struct memsc_entry *call, unsigned int traits,
			    enum memsc_file_kind first);
void memsc_forbid_sleep(void);
void memsc_allow_sleep(void);

/* False if the call waits for nothing but storage. @first is the kind of its first file. */
static inline bool memsc_call_may_block(const struct memsc_entry *call, unsigned int traits,
					enum memsc_file_kind first)
{
	if (memsc_call_opens(call, traits))
		return memsc_open_may_block(call);
	return first == MEMSC_FILE_POLLED || call->nr == __NR_splice || (traits & MEMSC_T_WAITS);
}

#endif
