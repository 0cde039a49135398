// SPDX-License-Identifier: MIT
#include "dispatch.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "batches.h"
#include "commands.h"
#include "copies.h"
#include "descriptors.h"
#include "directory.h"
#include "epolls.h"
#include "exec.h"
#include "files.h"
#include "forks.h"
#include "holds.h"
#include "identity.h"
#include "locals.h"
#include "marshal.h"
#include "polls.h"
#include "postpone.h"
#include "session.h"
#include "signals.h"
#include "transfers.h"

/* That of mseal(). Later calls, such as setxattrat(), may take a path that would go unseen. */
#define LAST_KNOWN_CALL 462

int dispatch_cancel_bits = ~0;

static long make_socket(const long args[6])
{
	int family = args[0];

	if (network_service == NO_SERVICE || (family != AF_INET && family != AF_INET6))
		return LOCAL;
	return marshal(__NR_socket, args);
}

/* Afterwards the process may be unable to reach the supervisors. */
static long change_identity(long nr, const long args[6])
{
	long result;

	for (int service = 0; service < service_count; service++)
		if (this_process()->sessions[service].supervisor < 0)
			session_attach(service);
	result = memsc_trap_array(nr, args);
	identity_changed();
	return result;
}

static long change_umask(unsigned int mask)
{
	long before = memsc_trap(__NR_umask, mask);

	this_process()->state.umask = mask;
	identity_changed();
	return before;
}

static long sync_mounts(void)
{
	struct remote_call call;

	for (int service = 0; service < service_count; service++) {
		if (service == network_service || call_begin(&call, service, ANY_EPOCH, false))
			continue;
		call_run(&call, __NR_sync, 0);
		call_end(&call);
	}
	return LOCAL;
}

static long serve(long nr, const long args[6])
{
	switch (nr) {
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_sendto:
	case __NR_sendmsg:
		return transfer(nr, args);
	case __NR_recvmmsg:
	case __NR_sendmmsg:
		return transfer_messages(nr, args);
	case __NR_sendfile:
		return copy_sendfile(args);
	case __NR_copy_file_range:
		return copy_range(args);
	case __NR_mmap:
		return copy_mapping(args);
	case __NR_fcntl:
		return command_fcntl(args);
	case __NR_ioctl:
		return command_ioctl(args);
	case __NR_setsockopt:
		return command_setsockopt(args);
	case __NR_getsockopt:
		return command_getsockopt(args);
	case __NR_flock:
	case __NR_bind:
		return command_claim(nr, args);
	case __NR_socket:
		return make_socket(args);
	case __NR_chdir:
	case __NR_fchdir:
		return directory_change(nr, args);
	case __NR_getcwd:
		return directory_get((char *)args[0], args[1]);
	case __NR_sync:
		return sync_mounts();
	case __NR_poll:
	case __NR_ppoll:
		return polls_poll(nr, args);
	case __NR_select:
	case __NR_pselect6:
		return polls_select(nr, args);
	case __NR_epoll_create:
	case __NR_epoll_create1:
		return epolls_create(nr, args);
	case __NR_epoll_ctl:
		return epolls_control(args);
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
		return epolls_wait(nr, args);
	case __NR_fork:
	case __NR_vfork:
	case __NR_clone:
	case __NR_clone3:
		return forks_call(nr, args);
	case __NR_umask:
		return change_umask(args[0]);
	case __NR_io_uring_setup:
		return -ENOSYS;
	default:
		if (memsc_sets_ids(nr))
			return change_identity(nr, args);
		return nr > LAST_KNOWN_CALL ? -ENOSYS : marshal(nr, args);
	}
}

static long dispatch(long nr, const long args[6])
{
	struct file_hold holds[HOLDS_PER_CALL];
	long result;

	if (nr == __NR_close)
		return descriptor_close(args[0]);
	if (nr == __NR_close_range)
		return descriptor_close_range(args[0], args[1], args[2]);
	if (nr == __NR_dup2 || nr == __NR_dup3)
		return descriptor_replace(nr, args);
	if (nr == __NR_dup ||
	    (nr == __NR_fcntl && ((int)args[1] == F_DUPFD || (int)args[1] == F_DUPFD_CLOEXEC)))
		return descriptor_duplicate(nr, args);
	holds_begin(holds, nr, args);
	result = serve(nr, args);
	holds_end();
	return result;
}

/* The domain is asked, since a duplicate, a listener or another process may have set it. */
static bool has_timeout(int fd, int option)
{
	struct timeval timeout = { 0 };
	socklen_t length = sizeof(timeout);
	const long args[6] = { fd, SOL_SOCKET, option, (long)&timeout, (long)&length };

	return file_is_socket(file_of(fd)) && !marshal(__NR_getsockopt, args) &&
	       (timeout.tv_sec || timeout.tv_usec);
}

/* SA_RESTART applies neither to polls nor to a socket that has a timeout. */
static bool may_restart(long nr, int fd)
{
	switch (nr) {
	case __NR_poll:
	case __NR_ppoll:
	case __NR_select:
	case __NR_pselect6:
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
		return false;
	case __NR_read:
	case __NR_readv:
	case __NR_preadv2:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_accept:
	case __NR_accept4:
		return !has_timeout(fd, SO_RCVTIMEO);
	case __NR_write:
	case __NR_writev:
	case __NR_pwritev2:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_sendfile:
	case __NR_connect:
		return !has_timeout(fd, SO_SNDTIMEO);
	default:
		return true;
	}
}

static bool divert(long nr, const long args[6], const volatile int *stop,
		   memsc_stoppable_trap *trap, long *result)
{
	if (nr == __NR_rt_sigaction || nr == __NR_execve || nr == __NR_execveat) {
		*result = nr == __NR_rt_sigaction ? memsc_signals_action(args) :
						    exec_program(nr, args);
		return true;
	}
	for (;;) {
		unsigned int seen = locals_replacements();
		bool restarts, is_local;

		postpone_begin();
		/* The host's trap then cancels the thread, and makes no call. */
		if (stop && (*stop & dispatch_cancel_bits)) {
			postpone_end();
			return false;
		}
		*result = dispatch(nr, args);
		is_local = *result == LOCAL;
		if (is_local)
			*result = locals_trap_pinned(nr, args, seen);
		restarts = *result == -EINTR && nr != __NR_close && may_restart(nr, args[0]);
		if ((postpone_end() && restarts) || *result == REPEAT)
			continue;
		if (*result == LOCAL && locals_may_be_replaced(nr))
			*result = stop ? trap(stop, nr, args[0], args[1], args[2], args[3], args[4],
					      args[5]) :
					 memsc_trap_array(nr, args);
		/* Whatever the domain says, a remote close has freed the number. */
		if (nr == __NR_close && !is_local)
			return true;
		if (!locals_must_repeat(nr, args, *result, seen))
			return *result != LOCAL;
	}
}

const struct memsc_diverter dispatch_diverter = { divert, forks_before, forks_after, batches_run };
const struct memsc_diverter *memsc_domain_client = &dispatch_diverter;
