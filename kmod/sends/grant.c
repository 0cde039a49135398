// SPDX-License-Identifier: GPL-2.0
#include "grant.h"

#include <linux/file.h>
#include <linux/sched/task.h>
#include <linux/uaccess.h>

#include "area.h"
#include "closes.h"
#include "core/cores.h"
#include "core/process.h"
#include "hooks.h"
#include "policy.h"
#include "tcp.h"

/* Ties the outbox to one process. Another that shares its memory would have other descriptors. */
static int adopt(struct memsc_sends *outbox)
{
	struct memsc_process *process = outbox->process;

	if (!READ_ONCE(outbox->mapping))
		return -EINVAL;
	if (process && process->signal != current->signal)
		return -EBUSY;
	if (!process) {
		process = memsc_process_get();
		if (!process)
			return -ENOMEM;
		atomic_inc(&process->nr_outboxes);
		outbox->process = process;
		outbox->tgid = get_task_pid(current, PIDTYPE_TGID);
	}
	if (outbox->task != current) {
		if (outbox->task)
			put_task_struct(outbox->task);
		outbox->task = get_task_struct(current);
	}
	return 0;
}

/* Unbinds the socket that had this descriptor number before, whose close may be under way. */
static void evict(struct memsc_sends *outbox, unsigned int index, int fd)
{
	struct memsc_socket *old = memsc_socket_find(outbox, index);

	if (!old)
		return;
	if (memsc_tcp_trylock(old->sk)) {
		if (old->outbox == outbox && old->holder.fd == fd)
			memsc_channel_unbind(old);
		release_sock(old->sk);
	}
	memsc_socket_put(old);
}

static int bind(struct memsc_socket *socket, struct memsc_sends *outbox, struct file *file, int fd)
{
	unsigned int index = fd % MEMSC_CHANNELS;
	int error;

	/* A socket has one channel, so only one of its descriptors defers. */
	if (socket->outbox)
		return socket->outbox == outbox && socket->holder.fd == fd &&
				       socket->watched == current->files ?
			       0 :
			       -EBUSY;
	evict(outbox, index, fd);
	error = memsc_channel_bind(socket, outbox, index);
	if (error)
		return error;
	error = memsc_closes_watch(socket, file, fd);
	if (error)
		memsc_channel_unbind(socket);
	return error;
}

static long grant_locked(struct memsc_sends *outbox, struct socket *sock,
			 struct memsc_holder *holder, const struct memsc_grant *grant)
{
	struct memsc_socket *socket;
	long result =
		adopt(outbox) ?: memsc_policy_start(outbox, grant->flags & MEMSC_GRANT_ALWAYS);

	if (result)
		return result;
	socket = memsc_tcp_is_plain(sock->sk) ? memsc_hooks_install(sock, grant->fd) : NULL;
	if (IS_ERR_OR_NULL(socket))
		return socket ? PTR_ERR(socket) : MEMSC_BOUNCE_FILE;
	result = bind(socket, outbox, sock->file, grant->fd);
	if (result)
		return result;
	result = memsc_channel_hand_over(socket, holder, grant);
	if (result)
		memsc_channel_unbind(socket);
	else
		memsc_channel_renew(socket);
	return result;
}

static long grant_to(struct memsc_holder *holder, struct socket *sock,
		     const struct memsc_grant *grant)
{
	unsigned long address = untagged_addr(grant->outbox);
	struct memsc_sends *outbox = memsc_area_find(address);
	long result = MEMSC_BOUNCE_FILE;
	int error;

	if (IS_ERR(outbox))
		return PTR_ERR(outbox);
	error = memsc_area_map_buffer(outbox, address, grant->fd % MEMSC_CHANNELS);
	if (error) {
		memsc_outbox_put(outbox);
		return error;
	}
	if (!READ_ONCE(outbox->running) && cpumask_test_cpu(raw_smp_processor_id(), &memsc_cores))
		memsc_cores_step_aside(raw_smp_processor_id());
	lock_sock(sock->sk);
	mutex_lock(&outbox->lock);
	if (!memsc_tcp_has_failed(sock->sk))
		result = grant_locked(outbox, sock, holder, grant);
	mutex_unlock(&outbox->lock);
	release_sock(sock->sk);
	memsc_outbox_put(outbox);
	return result;
}

static long map_outbox(struct file *device, struct memsc_grant *grant,
		       struct memsc_grant __user *argument)
{
	unsigned long address = memsc_area_create(device);

	if (IS_ERR_VALUE(address))
		return address;
	grant->outbox = address;
	if (!put_user(grant->outbox, &argument->outbox))
		return 0;
	vm_munmap(address, sizeof(struct memsc_outbox));
	return -EFAULT;
}

/* Returns 0, an enum memsc_bounce or -errno. */
long memsc_grant(struct file *device, struct memsc_grant __user *argument)
{
	struct memsc_holder holder = {};
	struct memsc_grant grant;
	struct socket *sock;
	struct file *file;
	long result = MEMSC_BOUNCE_FILE;

	if (copy_from_user(&grant, argument, sizeof(grant)))
		return -EFAULT;
	if ((grant.flags & ~MEMSC_GRANT_ALWAYS) || grant.reserved || !grant.holder ||
	    grant.size > MEMSC_CHANNEL_BYTES)
		return -EINVAL;
	file = fget(grant.fd);
	if (!file)
		return result;

	sock = sock_from_file(file);
	if (sock && sock->sk && memsc_tcp_is_plain(sock->sk) && !memsc_tcp_has_failed(sock->sk))
		result = memsc_holder_judge(&holder, sock, grant.fd);
	if (!result && !grant.outbox)
		result = map_outbox(device, &grant, argument);
	if (!result)
		result = grant_to(&holder, sock, &grant);
	memsc_holder_forget(&holder);
	fput(file);
	return result;
}
