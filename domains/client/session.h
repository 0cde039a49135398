/* SPDX-License-Identifier: MIT */
/* Makes a process's mirrors when they are needed, and lends their links to its threads. */
#ifndef MEMSC_DOMAIN_SESSION_H
#define MEMSC_DOMAIN_SESSION_H

#include "transport.h"

/* For a call that names no open file, and so may make a new mirror after the last has failed. */
#define ANY_EPOCH (~0U)

/*
 * Takes a link, for a call on a file of that @epoch. If it returns 0, call_end() must follow.
 * @may_block says that the call may wait for another party.
 */
long call_begin(struct remote_call *call, int service, unsigned int epoch, bool may_block);
void call_end(struct remote_call *call);

/* All of a call on @file that has no buffers. Its first argument is the descriptor. */
long call_on_file(struct remote_file file, long nr, long a1, long a2);

/* Whether the files of that @epoch can still be reached. */
bool session_is_alive(int service, unsigned int epoch);

/* Waits until the domain has closed the files of all clients that have died. */
void session_settle(int service);

/* Makes the session's mirror, if it has none. */
void session_attach(int service);

/* Gives @child, which has none, a connection and a link. The link's server has yet to be started. */
long session_reserve(int service, struct remote_session *child, unsigned int *generation);

/* Starts that server, as a fork of this process's mirror. */
long session_fork(int service, struct remote_session *child, unsigned int generation);

/*
 * After an exec: takes the hidden @connection over, and its mirror if that was @alive. Otherwise its
 * channel may never have had a server. Returns the mirror's epoch, or 0.
 */
unsigned int session_resume(int service, int connection, bool alive);

#endif
