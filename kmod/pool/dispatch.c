// SPDX-License-Identifier: GPL-2.0
#include "dispatch.h"

#include "call/seccomp.h"
#include "ring/notify.h"

static enum memsc_bounce check_owner(struct memsc_worker *worker, struct memsc_kring *ring,
				     struct task_struct *owner, const struct memsc_entry *call)
{
	enum memsc_bounce reason = memsc_context_barred(owner);

	if (reason)
		return reason;
	if (!memsc_context_matches(owner)) {
		memsc_ring_ask_to_move(ring, worker->pool);
		return MEMSC_BOUNCE_CONTEXT;
	}
	/* A filter judges each call by itself, so the next one gets a check of its own. */
	if (READ_ONCE(current->seccomp.filter))
		memsc_call_begin_group(worker);
	if (!memsc_seccomp_allows(call))
		return MEMSC_BOUNCE_SECCOMP;
	memsc_context_adopt(owner);
	/* The spares keep the old ids, and with them another user's right to kill the process. */
	if (!memsc_pool_is_for(worker->pool, current_cred()))
		memsc_ring_ask_to_move(ring, worker->pool);
	return 0;
}

/* The slow half of memsc_call_check_rights(). The whole check is of one owner. */
enum memsc_bounce memsc_call_check_context(struct memsc_worker *worker, struct memsc_kring *ring,
					   const struct memsc_entry *call)
{
	enum memsc_bounce reason;

	rcu_read_lock();
	reason = check_owner(worker, ring, rcu_dereference(ring->owner), call);
	rcu_read_unlock();
	return reason;
}

/* The slow half of memsc_call_exit(). True if the call has raised a signal. */
bool memsc_call_exit_work(struct memsc_kring *ring)
{
	memsc_call_resume_work();
	if (!memsc_call_has_signals())
		return false;
	if (ring->flags & MEMSC_RING_SHARED)
		memsc_call_take_signals();
	else
		memsc_notify_signals(ring, memsc_call_take_signals());
	return true;
}
