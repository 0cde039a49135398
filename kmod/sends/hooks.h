/* SPDX-License-Identifier: GPL-2.0 */
/* Hooks: socket operations that first transmit the channel's bytes, whoever calls them. */
#ifndef MEMSC_SENDS_HOOKS_H
#define MEMSC_SENDS_HOOKS_H

#include "channel.h"

int memsc_hooks_init(void);
void memsc_hooks_exit(void);
struct memsc_socket *memsc_hooks_install(struct socket *sock, int fd);

/* The module's state for @sock, which lasts from its first hooking until its release, or NULL. */
static inline struct memsc_socket *memsc_socket_of(struct socket *sock)
{
	/* Pairs with the release of the operations in memsc_hooks_install(). */
	smp_rmb();
	return READ_ONCE(SOCK_INODE(sock)->i_private);
}

#endif
