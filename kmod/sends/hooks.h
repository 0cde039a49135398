/* SPDX-License-Identifier: GPL-2.0 */
/* Puts a socket's other operations behind the bytes in its channel, whoever calls them. */
#ifndef MEMSC_SENDS_HOOKS_H
#define MEMSC_SENDS_HOOKS_H

#include "channel.h"

void memsc_hooks_exit(void);
struct memsc_socket *memsc_hooks_install(struct socket *sock, int fd);

/* Set from the first hooking until the socket is released. */
static inline struct memsc_socket *memsc_socket_of(struct socket *sock)
{
	/* Pairs with the release of the operations in memsc_hooks_install(). */
	smp_rmb();
	return READ_ONCE(SOCK_INODE(sock)->i_private);
}

#endif
