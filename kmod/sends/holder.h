/* SPDX-License-Identifier: GPL-2.0 */
/* A holder: the thread that may use a channel, and the calls that it is allowed to defer. */
#ifndef MEMSC_SENDS_HOLDER_H
#define MEMSC_SENDS_HOLDER_H

#include <linux/jiffies.h>
#include <linux/net.h>
#include <linux/sched.h>

#include "memsc_sends_abi.h"

/* How long a holder's permissions last. Security modules give no notice of a change in policy. */
#define MEMSC_JUDGEMENT_JIFFIES HZ

struct memsc_holder {
	struct task_struct *task; /* with a reference, as has @cred */
	const struct cred *cred;
	const void *filter; /* only compared, as is @files */
	const void *files;
	int fd;
	unsigned int calls; /* MEMSC_SEND_* */
	unsigned long judged_at;
};

bool memsc_holder_may_defer(void);
enum memsc_bounce memsc_holder_judge(struct memsc_holder *holder, struct socket *sock, int fd);
void memsc_holder_forget(struct memsc_holder *holder);
bool memsc_holder_has_changed(const struct memsc_holder *holder);

static inline bool memsc_holder_has_expired(const struct memsc_holder *holder)
{
	return time_after(jiffies, READ_ONCE(holder->judged_at) + MEMSC_JUDGEMENT_JIFFIES);
}

#endif
