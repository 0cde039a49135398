/* SPDX-License-Identifier: MIT */
/* Gives a server its client's user, groups and umask. */
#ifndef MEMSC_DOMAIN_IDENTITY_H
#define MEMSC_DOMAIN_IDENTITY_H

#include "transport.h"

/* The slow half of identity_update(). */
long identity_send(struct remote_call *call);

/* For a link whose arena is empty. */
static inline long identity_update(struct remote_call *call)
{
	return call->link->identity == read_once(this_process()->state.identity) ?
		       0 :
		       identity_send(call);
}

/* After a call that may have changed them. */
static inline void identity_changed(void)
{
	__atomic_add_fetch(&this_process()->state.identity, 1, __ATOMIC_RELEASE);
}

#endif
