/* SPDX-License-Identifier: MIT */
/*
 * The servers' lives. Each is a child of init with a process id of its own, and those of one client
 * share their descriptors and working directory. All share init's memory, so that starting one and
 * switching between two are cheap. They therefore leave errno and the C library's state alone.
 */
#ifndef MEMSC_DOMAIN_SERVERS_H
#define MEMSC_DOMAIN_SERVERS_H

#include <stdbool.h>

/* Starts @serve as the channel's server, with further clone() @flags. Returns 0 or -errno. */
long server_start(unsigned int channel, unsigned int generation, int flags,
		  void (*serve)(unsigned int channel));

/* The rest is for init. */

/* Kills the channel's server. True if it has none, and so has already ended. */
bool server_end(unsigned int channel, unsigned int generation);

/* Returns the channel of a child that has been reaped, or 0. Sets *@asked if it was to end. */
unsigned int server_reaped(int pid, bool *asked);

/* Interrupts the call of the channel's server. */
void server_interrupt(unsigned int channel);

/* Installs the handler that server_interrupt() needs. */
void servers_init(void);

#endif
