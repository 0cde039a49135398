// SPDX-License-Identifier: MIT
/* A program's system calls and copies, in user space. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ipc.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "calls.h"
#include "memsc_nowait.h"
#include "pass.h"
#include "fallback/attempt.h"

static bool is_blocking(long fd)
{
	enum memsc_file file = memsc_file_of(fd);

	return (file == MEMSC_FILE_PIPE || file == MEMSC_FILE_SOCKET) &&
	       !(memsc_trap(__NR_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

static long call_without_waiting(long nr, const long args[6])
{
	if (memsc_traits(nr) & MEMSC_T_OPENS)
		return memsc_has_peer(memsc_file_to_open(nr, args)) ? -EAGAIN :
								      memsc_make_call(nr, args);
	switch (nr) {
	case __NR_connect:
		return memsc_connect_at_once(args);
	case __NR_splice:
	case __NR_sendfile:
		if (is_blocking(args[0]) || is_blocking(args[nr == __NR_splice ? 2 : 1]))
			return -EOPNOTSUPP;
		return memsc_make_call(nr, args);
	default:
		return memsc_transfer_once(nr, args);
	}
}

long memsc_pass_call(long nr, struct memsc_pass_args *given)
{
	unsigned int traits = memsc_traits(nr);
	struct memsc_pass *pass;
	enum memsc_nowait outlook;
	long args[6], result = memsc_pass_enter(&pass);
	__u64 changed[6];

	if (result)
		return result;
	memcpy(changed, given->args, sizeof(changed));
	outlook = memsc_forbid_wait(nr, traits, changed);
	memcpy(args, changed, sizeof(args));
	if (!(traits & MEMSC_T_ALLOWED) || outlook == MEMSC_NOWAIT_NEVER ||
	    ((traits & MEMSC_T_COMMAND) && !memsc_command_allowed(nr, args)))
		return -EOPNOTSUPP;
	if (memsc_pass_spend(pass))
		return pass->error;
	result = outlook == MEMSC_NOWAIT_SAFE ? memsc_make_call(nr, args) :
						call_without_waiting(nr, args);
	return result == -EINTR && nr != __NR_close ? -EAGAIN : result;
}

static bool in_area(const struct memsc_pass *pass, long address, long size)
{
	size_t offset = (size_t)address - (size_t)pass->prog->head;

	return offset <= pass->prog->size && (size_t)size <= pass->prog->size - offset;
}

/* The kernel checks both addresses, for the price of two traps. */
static long copy(long to, long from, long size, bool trusted)
{
	struct iovec target = { (void *)to, size }, source = { (void *)from, size };
	long result;

	if (trusted) {
		memmove(target.iov_base, source.iov_base, size);
		return 0;
	}
	result = memsc_trap(__NR_process_vm_readv, memsc_trap(__NR_gettid), &target, 1, &source, 1);
	return result == size ? 0 : result < 0 ? result : -EFAULT;
}

long memsc_copy_in(struct memsc_pass *pass, void *to, long from, long size)
{
	return copy((long)to, from, size, in_area(pass, from, size));
}

long memsc_copy_out(struct memsc_pass *pass, long to, const void *from, long size)
{
	return copy(to, (long)from, size, in_area(pass, to, size));
}

long memsc_pass_copy(long to, long from, long size)
{
	struct memsc_pass *pass;
	int error = memsc_pass_enter(&pass);

	if (error)
		return error;
	if (size < 0 || size > MEMSC_PROG_MAX_AREA)
		return -EINVAL;
	return copy(to, from, size, in_area(pass, to, size) && in_area(pass, from, size));
}
