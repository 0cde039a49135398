// SPDX-License-Identifier: GPL-2.0
/*
 * A hooked socket has a copy of its family's operations, as a kTLS socket does, and holds the
 * module until it is released.
 */
#include "hooks.h"

#include <linux/fsnotify_backend.h>
#include <linux/module.h>
#include <net/inet_common.h>
#include <net/tcp.h>
#include <asm/ioctls.h>

#include "call/files.h"
#include "compat/compat.h"
#include "tcp.h"

struct family {
	const struct proto_ops *original;
	struct proto_ops hooked;
};

/* IPv4 and IPv6. Each is filled in once, from its first socket. */
static struct family families[2];
static DEFINE_MUTEX(families_lock);

/*
 * Occupies the socket's place for an upper layer. A setsockopt() that began before the hooking
 * could otherwise start kTLS, which would copy the hooks into a table that outlives the module.
 */
static const struct tcp_ulp_ops placeholder = { .name = KBUILD_MODNAME };

/*
 * A stray: a socket that has lost its hooks, or may lose them, so that hooked_release() may not run.
 * It holds the module until the socket is dead, because a hook may still be running. A mark on its
 * inode tells when that is: the mark asks for no events, and is freed after the inode.
 */
struct stray {
	struct fsnotify_mark mark;
	struct memsc_socket *socket; /* NULL unless the mark has been added */
};

static struct fsnotify_group *strays;

static struct family *family_of(const struct sock *sk)
{
	return &families[READ_ONCE(sk->sk_family) == AF_INET6];
}

/* IPV6_ADDRFORM can turn a socket into the first of its family. */
static const struct proto_ops *original(const struct socket *sock)
{
	return READ_ONCE(sock->sk->sk_family) == AF_INET6 ? families[1].original : &inet_stream_ops;
}

static bool is_hooked(const struct socket *sock)
{
	return sock->ops == &families[0].hooked || sock->ops == &families[1].hooked;
}

static void detach(struct memsc_socket *socket)
{
	struct inet_connection_sock *icsk = inet_csk(socket->sk);

	if (socket->outbox)
		memsc_channel_unbind(socket);
	if (icsk->icsk_ulp_ops == &placeholder)
		icsk->icsk_ulp_ops = NULL;
}

static void let_go(struct memsc_socket *socket)
{
	memsc_socket_put(socket);
	module_put(THIS_MODULE);
}

static void free_stray(struct fsnotify_mark *mark)
{
	struct stray *stray = container_of(mark, struct stray, mark);
	struct memsc_socket *socket = stray->socket;

	kfree(stray);
	if (!socket)
		return;
	lock_sock(socket->sk);
	detach(socket);
	release_sock(socket->sk);
	/* An IPV6_ADDRFORM that began before the hooking has replaced the operations. */
	if (socket->hooked)
		let_go(socket);
	let_go(socket);
}

/* The caller has locked the socket, and keeps it alive. Returns 0 or -errno. */
static int add_stray(struct socket *sock)
{
	struct memsc_socket *socket = memsc_socket_of(sock);
	struct stray *stray;
	int error;

	if (socket->stray)
		return 0;
	/* A full cgroup must not fail a call that needs no memory as a trap. A socket has one stray. */
	stray = kzalloc(sizeof(*stray), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
	fsnotify_init_mark(&stray->mark, strays);
	stray->mark.flags |= FSNOTIFY_MARK_FLAG_NO_IREF;
	error = fsnotify_add_inode_mark(&stray->mark, SOCK_INODE(sock), 0);
	if (!error) {
		stray->socket = socket;
		socket->stray = true;
		refcount_inc(&socket->refs);
		__module_get(THIS_MODULE);
	}
	fsnotify_put_mark(&stray->mark);
	return error;
}

int __init memsc_hooks_init(void)
{
	static const struct fsnotify_ops operations = { .free_mark = free_stray };

	strays = fsnotify_alloc_group(&operations, 0);
	return PTR_ERR_OR_ZERO(strays);
}

void memsc_hooks_exit(void)
{
	/* The last free_stray() may not have returned. */
	fsnotify_wait_marks_destroyed();
	fsnotify_put_group(strays);
}

/* Gives the socket its own operations back, for good. Returns 0, or -errno and leaves the hooks. */
static int unhook(struct socket *sock)
{
	struct memsc_socket *socket = memsc_socket_of(sock);
	int error;

	lock_sock(sock->sk);
	error = is_hooked(sock) ? add_stray(sock) : 0;
	if (!error)
		detach(socket);
	if (!error && is_hooked(sock)) {
		__module_get(original(sock)->owner);
		/* A caller that finds the original operations must also find the bytes sent. */
		smp_store_release(&sock->ops, original(sock));
		socket->hooked = false;
		let_go(socket);
	}
	release_sock(sock->sk);
	return error;
}

/*
 * Transmits the socket's channel before another call on it. If the caller is the holder, this also
 * renews its permissions, which can be checked only in its own thread.
 */
static void drain(struct socket *sock)
{
	struct memsc_socket *socket = memsc_socket_of(sock);
	struct memsc_holder judged = {};
	bool waited;

	/* Pairs with memsc_channel_unbind(). */
	if (!smp_load_acquire(&socket->outbox))
		return;
	if (READ_ONCE(socket->holder.task) == current && memsc_holder_has_expired(&socket->holder))
		memsc_holder_judge(&judged, sock, READ_ONCE(socket->holder.fd));

	waited = READ_ONCE(socket->transmitting);
	lock_sock(sock->sk);
	if (socket->outbox) {
		memsc_channel_drain(socket, waited);
		if (judged.task)
			memsc_channel_rejudged(socket, &judged);
		memsc_channel_renew(socket);
	}
	release_sock(sock->sk);
	memsc_holder_forget(&judged);
}

static int hooked_sendmsg(struct socket *sock, struct msghdr *message, size_t size)
{
	drain(sock);
	return original(sock)->sendmsg(sock, message, size);
}

static int hooked_sendmsg_locked(struct sock *sk, struct msghdr *message, size_t size)
{
	struct memsc_socket *socket = memsc_socket_of(sk->sk_socket);

	if (socket->outbox)
		memsc_channel_drain(socket, false);
	return original(sk->sk_socket)->sendmsg_locked(sk, message, size);
}

#if COMPAT_HAS_SENDPAGE
static ssize_t hooked_sendpage(struct socket *sock, struct page *page, int offset, size_t size,
			       int flags)
{
	drain(sock);
	return original(sock)->sendpage(sock, page, offset, size, flags);
}
#endif

/*
 * Unbinds the channel first, and keeps it unbound until the shutdown is complete. Otherwise another
 * thread could defer a send just before the shutdown closes the channel, and lose it.
 */
static int hooked_shutdown(struct socket *sock, int how)
{
	struct memsc_socket *socket = memsc_socket_of(sock);
	int error;

	if (how == SHUT_RD)
		return original(sock)->shutdown(sock, how);
	lock_sock(sock->sk);
	socket->ending++;
	if (socket->outbox)
		memsc_channel_unbind(socket);
	release_sock(sock->sk);

	error = original(sock)->shutdown(sock, how);

	lock_sock(sock->sk);
	socket->ending--;
	release_sock(sock->sk);
	return error;
}

/* Unhooks, because connect() with AF_UNSPEC dissolves the connection. */
static int hooked_connect(struct socket *sock, compat_socket_address *address, int length,
			  int flags)
{
	return unhook(sock) ?: original(sock)->connect(sock, address, length, flags);
}

/* A listener would pass the hooks on to its connections, which have no state for them. */
static int hooked_listen(struct socket *sock, int backlog)
{
	return unhook(sock) ?: original(sock)->listen(sock, backlog);
}

static int hooked_accept(struct socket *sock, struct socket *fresh, COMPAT_ACCEPT_PARAMETERS)
{
	return -EINVAL;
}

static int hooked_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			     unsigned int length)
{
	int error = 0;

	if ((level == SOL_TCP && (name == TCP_ULP || name == TCP_REPAIR)) ||
	    (level == SOL_IPV6 && name == IPV6_ADDRFORM))
		error = unhook(sock);
	else
		drain(sock);
	return error ?: original(sock)->setsockopt(sock, level, name, value, length);
}

static int hooked_getsockopt(struct socket *sock, int level, int name, char __user *value,
			     int __user *length)
{
	drain(sock);
	return original(sock)->getsockopt(sock, level, name, value, length);
}

static int hooked_ioctl(struct socket *sock, unsigned int command, unsigned long argument)
{
	if (command == SIOCOUTQ || command == SIOCOUTQNSD)
		drain(sock);
	return original(sock)->ioctl(sock, command, argument);
}

static int hooked_release(struct socket *sock)
{
	struct memsc_socket *socket = memsc_socket_of(sock);

	/* This is the empty socket of an accept() that has failed. */
	if (!sock->sk)
		return 0;
	lock_sock(sock->sk);
	detach(socket);
	socket->hooked = false;
	release_sock(sock->sk);
	memsc_socket_put(socket);
	return original(sock)->release(sock);
}

/* Builds the family's hooked operations at first use. False if @operations are not the family's. */
static bool learn_family(struct family *family, const struct proto_ops *operations)
{
	struct proto_ops *hooked = &family->hooked;
	bool usual;

	mutex_lock(&families_lock);
	if (!family->original) {
		*hooked = *operations;
		hooked->owner = THIS_MODULE;
		hooked->release = hooked_release;
		hooked->connect = hooked_connect;
		hooked->listen = hooked_listen;
		hooked->accept = hooked_accept;
		hooked->shutdown = hooked_shutdown;
		hooked->ioctl = hooked_ioctl;
		hooked->setsockopt = hooked_setsockopt;
		hooked->getsockopt = hooked_getsockopt;
		hooked->sendmsg = hooked_sendmsg;
		hooked->sendmsg_locked = hooked_sendmsg_locked;
#if COMPAT_HAS_SENDPAGE
		hooked->sendpage = hooked_sendpage;
#endif
		family->original = operations;
	}
	usual = family->original == operations;
	mutex_unlock(&families_lock);
	return usual;
}

/* The part of memsc_hooks_install() for a socket that has never had hooks. */
static struct memsc_socket *hook(struct socket *sock, int fd)
{
	struct family *family = family_of(sock->sk);
	struct memsc_socket *socket;

	if (inet_csk(sock->sk)->icsk_ulp_ops || !learn_family(family, sock->ops))
		return NULL;
	socket = memsc_socket_create(sock->sk);
	if (!socket)
		return ERR_PTR(-ENOMEM);

	/* Move the reference to this module. The socket's protocol still holds the old one. */
	__module_get(THIS_MODULE);
	module_put(sock->ops->owner);
	socket->hooked = true;
	WRITE_ONCE(SOCK_INODE(sock)->i_private, socket);
	/* Pairs with memsc_socket_of(). */
	smp_store_release(&sock->ops, &family->hooked);
	/*
	 * A concurrent call takes its file reference and then reads the operations. So either it
	 * sees the hooks, or the count below sees its reference.
	 */
	smp_mb();
	/*
	 * With references beyond the descriptor's and the caller's, an unhooked call may be
	 * running. Only then set the placeholder, because it also keeps the socket out of sockmaps.
	 */
	if (file_count(sock->file) > 2 || !memsc_file_is_open_as(sock->file, fd))
		inet_csk(sock->sk)->icsk_ulp_ops = &placeholder;
	return socket;
}

/*
 * Hooks a plain TCP socket. The caller has locked it, and holds a reference to its file, from @fd.
 * Returns the socket's state, NULL if it cannot have a channel, or an error pointer.
 */
struct memsc_socket *memsc_hooks_install(struct socket *sock, int fd)
{
	struct memsc_socket *socket = memsc_socket_of(sock);
	int error;

	if (!socket)
		socket = hook(sock, fd);
	else if (!is_hooked(sock) || socket->ending)
		return NULL;
	error = inet_csk(sock->sk)->icsk_ulp_ops == &placeholder ? add_stray(sock) : 0;
	return error ? ERR_PTR(error) : socket;
}
