// SPDX-License-Identifier: MIT
#include "commands.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "counters.h"
#include "files.h"
#include "marshal.h"
#include "session.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* No process has this id. A program may pass a holder to kill(), where 0 and -1 mean many. */
#define UNKNOWN_HOLDER INT_MAX

/* A descriptor, a command, and this third argument. */
#define COMMAND(outcome, direction, contents)                        \
	(&(const struct signature){ outcome,                         \
				    { [0] = { .kind = ARGUMENT_FD }, \
				      [2] = { .kind = direction, .type = contents } } })

/* The lock or the port may be that of a process that has died, but whose mirror has yet to. */
static bool may_be_stale(long result, const long args[6])
{
	if (result != -EAGAIN && result != -EADDRINUSE)
		return false;
	session_settle(file_of(args[0]).service);
	return true;
}

long command_claim(long nr, const long args[6])
{
	long result = marshal(nr, args);

	return file_of(args[0]).kind == FILE_REMOTE && may_be_stale(result, args) ?
		       marshal(nr, args) :
		       result;
}

static long set_lock(const long args[6])
{
	const struct signature *signature = COMMAND(RESULT_ZERO, ARGUMENT_IN, TYPE_LOCK);
	long result = marshal_as(signature, __NR_fcntl, args);

	return may_be_stale(result, args) ? marshal_as(signature, __NR_fcntl, args) : result;
}

/* The domain can write the board, so only one of its clients is believed. */
static int client_of(struct remote_file file, int server)
{
	struct remote_call call;
	int client = 0;

	if (call_begin(&call, file.service, file.epoch, false))
		return UNKNOWN_HOLDER;
	for (int index = 1; index < DOMAIN_SLOTS; index++)
		if (read_once(call.session->board->pids[index].server) == server)
			client = read_once(call.session->board->pids[index].client);
	if (server <= 0 || !counters_know(call.session, client))
		client = UNKNOWN_HOLDER;
	call_end(&call);
	return client;
}

static long get_lock(struct remote_file file, const long args[6])
{
	struct flock *lock = (struct flock *)args[2];
	long result;

	session_settle(file.service);
	result = marshal_as(COMMAND(RESULT_ZERO, ARGUMENT_BOTH, TYPE_LOCK), __NR_fcntl, args);
	if (!result && !is_bad(lock) && lock->l_type != F_UNLCK &&
	    (lock->l_pid != -1 || (int)args[1] != F_OFD_GETLK))
		lock->l_pid = client_of(file, lock->l_pid);
	return result;
}

long command_fcntl(const long args[6])
{
	struct remote_file file = file_of(args[0]);
	int command = args[1];
	long result;

	if (file.kind != FILE_REMOTE)
		return file.kind == FILE_HIDDEN ? -EBADF : LOCAL;
	switch (command) {
	case F_GETFD:
	case F_SETFD:
		return LOCAL;
	case F_GETFL:
		result = call_on_file(file, __NR_fcntl, command, 0);
		return result > INT_MAX ? service_failure(file.service) : result;
	case F_SETFL:
		if (args[2] & O_ASYNC)
			return -EINVAL;
		result = call_on_file(file, __NR_fcntl, command, args[2] & ~O_DIRECT);
		return result > 0 ? service_failure(file.service) : result;
	case F_GETLK:
	case F_OFD_GETLK:
		return get_lock(file, args);
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
		return set_lock(args);
	default:
		return -EINVAL;
	}
}

long command_ioctl(const long args[6])
{
	struct remote_file file = file_of(args[0]);

	if (file.kind != FILE_REMOTE)
		return file.kind == FILE_HIDDEN ? -EBADF : LOCAL;
	switch ((unsigned int)args[1]) {
	case FIOCLEX:
	case FIONCLEX:
		return LOCAL;
	case FIONBIO:
		return marshal_as(COMMAND(RESULT_ZERO, ARGUMENT_IN, TYPE_INT), __NR_ioctl, args);
	case FIONREAD:
	case SIOCOUTQ:
	case SIOCOUTQNSD:
	case SIOCATMARK:
		return marshal_as(COMMAND(RESULT_ZERO, ARGUMENT_OUT, TYPE_INT), __NR_ioctl, args);
	default:
		return -ENOTTY;
	}
}

/* These options hold a pointer or a descriptor, which would mean nothing in the domain. */
long command_setsockopt(const long args[6])
{
	int option = args[2];

	if (file_is_socket(file_of(args[0])) && (int)args[1] == SOL_SOCKET &&
	    (option == SO_ATTACH_FILTER || option == SO_ATTACH_BPF ||
	     option == SO_ATTACH_REUSEPORT_CBPF || option == SO_ATTACH_REUSEPORT_EBPF))
		return -ENOPROTOOPT;
	return marshal(__NR_setsockopt, args);
}

/* With these options, the domain would name a local process or descriptor. */
long command_getsockopt(const long args[6])
{
	int option = args[2];

	if (file_of(args[0]).kind == FILE_REMOTE && (int)args[1] == SOL_SOCKET &&
	    (option == SO_PEERCRED || option == SO_PEERPIDFD))
		return -ENOPROTOOPT;
	return marshal(__NR_getsockopt, args);
}
