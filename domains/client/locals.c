// SPDX-License-Identifier: MIT
#include "locals.h"

#include <sys/ioctl.h>

#include "marshal.h"

#define DESCRIPTORS (MEMSC_T_FD0 | MEMSC_T_FD1 | MEMSC_T_FD2)

/* A pin is taken before the count is compared, so one side sees the other. */
void locals_note_replacement(int fd)
{
	struct process *process = this_process();

	__atomic_add_fetch(&process->replacements, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&process->pins[fd], __ATOMIC_SEQ_CST))
		pause_briefly();
}

static bool succeeds_on_stand_in(long nr, const long args[6])
{
	switch (nr) {
	case __NR_close:
	case __NR_lseek:
	case __NR_fstat:
	case __NR_newfstatat:
	case __NR_statx:
	case __NR_fstatfs:
	case __NR_fchmod:
	case __NR_fchown:
	case __NR_fchownat:
	case __NR_utimensat:
	case __NR_syncfs:
		return true;
	case __NR_fcntl:
	case __NR_flock:
		return !marshal_may_block(nr, args);
	case __NR_ioctl:
		return (unsigned int)args[1] == FIONBIO;
	default:
		return false;
	}
}

long locals_trap_pinned(long nr, const long args[6], unsigned int seen)
{
	struct process *process = this_process();
	unsigned int fd = args[0];
	long result;

	if (!process->has_threads || fd >= MAX_FILES || !succeeds_on_stand_in(nr, args))
		return LOCAL;
	__atomic_add_fetch(&process->pins[fd], 1, __ATOMIC_SEQ_CST);
	result = locals_replacements() == seen ? memsc_trap_array(nr, args) : -EBADF;
	__atomic_sub_fetch(&process->pins[fd], 1, __ATOMIC_RELEASE);
	return result;
}

bool locals_may_be_replaced(long nr)
{
	return this_process()->has_threads && ((memsc_traits(nr) & DESCRIPTORS) || nr == __NR_mmap);
}

/* None of these errors has had an effect, nor does it harm to take a lock twice. */
bool locals_must_repeat(long nr, const long args[6], long result, unsigned int seen)
{
	if (locals_replacements() == seen || !locals_may_be_replaced(nr) || nr == __NR_dup2 ||
	    nr == __NR_dup3)
		return false;
	switch (result) {
	case -EBADF:
	case -EINVAL:
	case -ENODEV:
	case -ENOTDIR:
	case -ENOTSOCK:
	case -ENOTTY:
	case -EOPNOTSUPP:
	case -ESPIPE:
		return true;
	default:
		return !result && (nr == __NR_fcntl || nr == __NR_flock) &&
		       marshal_may_block(nr, args);
	}
}
