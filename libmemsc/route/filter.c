// SPDX-License-Identifier: MIT
#include "filter.h"

#include <asm/ioctls.h>
#include <asm/resource.h>
#include <asm/socket.h>
#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/ipc.h>
#include <linux/mman.h>
#include <linux/prctl.h>

#include "config.h"
#include "memsc_filter.h"
#include "status.h"

#define ANY (-1)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define ROUTING MEMSC_FOR_ROUTING
#define BINARIES MEMSC_FOR_BINARIES
#define MAPPING (ROUTING | MEMSC_FOR_LOADER | MEMSC_FOR_REWRITING)

/* Filters look at flags and commands, which are among the first four arguments. */
struct own_call {
	unsigned short purposes, nr;
	long args[4];
};

/* Each msync() stands for an ioctl, which is listed too. docs/compatibility.md repeats the names. */
static const struct own_call own_calls[] = {
	{ ROUTING, __NR_msync, { ANY, ANY, MS_SYNC, ANY } },
	{ ROUTING, __NR_ioctl, { ANY, MEMSC_IOC_CREATE, ANY, 0 } },
	{ ROUTING, __NR_ioctl, { ANY, MEMSC_IOC_ENTER, ANY, 0 } },
	{ ROUTING, __NR_ioctl, { ANY, MEMSC_IOC_CANCEL, ANY, 0 } },
	{ ROUTING, __NR_ioctl, { ANY, MEMSC_IOC_RETIRE, 0, 0 } },
	{ ROUTING, __NR_ioctl, { ANY, MEMSC_IOC_MAKE_ROOM, 0, 0 } },
	{ ROUTING, __NR_ioctl, { ANY, FIONREAD, ANY, 0 } },
	{ ROUTING, __NR_openat, { ANY, ANY, O_RDONLY | O_CLOEXEC, 0 } },
	{ ROUTING, __NR_openat, { ANY, ANY, O_RDWR | O_CLOEXEC | O_NOCTTY, 0 } },
	{ ROUTING, __NR_read, { ANY, ANY, ANY, 0 } },
	{ ROUTING, __NR_close, { ANY, 0, 0, 0 } },
	{ ROUTING, __NR_fcntl, { ANY, F_GETFL, 0, 0 } },
	{ ROUTING, __NR_fcntl, { ANY, F_GETPIPE_SZ, 0, 0 } },
	{ ROUTING, __NR_mmap, { ANY, ANY, PROT_READ, MAP_SHARED } },
	{ MAPPING | MEMSC_FOR_OWN_COUNTS,
	  __NR_mmap,
	  { ANY, ANY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ MAPPING, __NR_munmap, { ANY, ANY, 0, 0 } },
	{ ROUTING | MEMSC_FOR_OWN_COUNTS, __NR_madvise, { ANY, ANY, MADV_WIPEONFORK, 0 } },
	{ ROUTING, __NR_rt_sigaction, { ANY, ANY, ANY, ANY } },
	{ ROUTING, __NR_rt_sigprocmask, { ANY, ANY, ANY, ANY } },
	{ ROUTING, __NR_getpid, { ANY, 0, 0, 0 } },
	{ ROUTING, __NR_futex, { ANY, FUTEX_WAIT_PRIVATE, ANY, ANY } },
	{ ROUTING, __NR_futex, { ANY, FUTEX_WAKE_OP_PRIVATE, ANY, ANY } },
	{ ROUTING, __NR_fstat, { ANY, ANY, 0, 0 } },
	{ ROUTING, __NR_getsockopt, { ANY, SOL_SOCKET, SO_MEMINFO, ANY } },
	{ ROUTING | MEMSC_FOR_LOADER, MEMSC_NR_ACCESS, { ANY, ANY, ANY, 0 } },
#ifdef __x86_64__
	{ ROUTING, __NR_poll, { ANY, ANY, ANY, ANY } },
	{ MEMSC_FOR_LOADER, __NR_readlink, { ANY, ANY, ANY, 0 } },
#else
	{ ROUTING, __NR_ppoll, { ANY, ANY, ANY, ANY } },
#endif
	{ MEMSC_FOR_LOADER, __NR_readlinkat, { ANY, ANY, ANY, ANY } },
	{ MEMSC_FOR_LOADER, __NR_prctl, { PR_SET_NAME, ANY, 0, 0 } },
	{ MEMSC_FOR_AFFINITY, __NR_sched_getaffinity, { 0, ANY, ANY, 0 } },
	{ MEMSC_FOR_MOVING, __NR_sched_setaffinity, { 0, ANY, ANY, 0 } },
	{ MEMSC_FOR_SENDS, __NR_getsockopt, { ANY, SOL_SOCKET, SO_PROTOCOL, ANY } },
	{ MEMSC_FOR_SENDS, __NR_ioctl, { ANY, MEMSC_IOC_INFO, ANY, 0 } },
	{ MEMSC_FOR_SENDS, __NR_prlimit64, { ANY, RLIMIT_AS, 0, ANY } },
	{ MEMSC_FOR_SENDS, __NR_clock_gettime, { ANY, ANY, 0, 0 } },
	{ MEMSC_FOR_SHARED_COUNTS, __NR_shmat, { ANY, 0, 0, 0 } },
	{ MEMSC_FOR_SHARED_COUNTS, __NR_shmctl, { ANY, IPC_STAT, ANY, 0 } },
	{ BINARIES, __NR_faccessat, { ANY, ANY, ANY, 0 } },
	{ BINARIES, __NR_openat, { ANY, ANY, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0 } },
	{ BINARIES, __NR_openat, { ANY, ANY, O_PATH | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0 } },
	{ BINARIES, __NR_fcntl, { ANY, F_DUPFD_CLOEXEC, 0, 0 } },
	{ BINARIES, __NR_pread64, { ANY, ANY, ANY, ANY } },
	{ BINARIES, __NR_fstatfs, { ANY, ANY, 0, 0 } },
	{ BINARIES, __NR_fgetxattr, { ANY, ANY, 0, 0 } },
	{ BINARIES, __NR_prctl, { PR_GET_NO_NEW_PRIVS, 0, 0, 0 } },
	{ BINARIES, __NR_getuid, { 0 } },
	{ BINARIES, __NR_geteuid, { 0 } },
	{ BINARIES, __NR_getgid, { 0 } },
	{ BINARIES, __NR_getegid, { 0 } },
	{ MEMSC_FOR_DETACHING, __NR_shmdt, { ANY, 0, 0, 0 } },
	{ MEMSC_FOR_REPORT, __NR_write, { 2, ANY, ANY, 0 } },
	{ MEMSC_FOR_STREAMS, __NR_mprotect, { ANY, ANY, PROT_READ | PROT_WRITE, 0 } },
	{ MEMSC_FOR_STREAMS, __NR_mprotect, { ANY, ANY, PROT_READ, 0 } },
	{ MEMSC_FOR_REWRITING, __NR_mprotect, { ANY, ANY, PROT_READ | PROT_WRITE | PROT_EXEC, 0 } },
	{ MEMSC_FOR_REWRITING, __NR_mprotect, { ANY, ANY, PROT_READ | PROT_EXEC, 0 } },
};

static bool present, known;
/* The purposes with a call that some filter does not plainly allow. */
static unsigned int undecided, refused;

/* Runs @filter on the call or, if that is null, asks the module through @fd. */
static enum memsc_verdict evaluate(const struct sock_fprog *filter, long fd,
				   const struct own_call *call)
{
	struct memsc_question question;

	question.nr = call->nr;
	question.known = 0;
	question.verdict = MEMSC_UNDECIDED;
	question.reserved = 0;
	for (size_t i = 0; i < COUNT(call->args); i++) {
		question.args[i] = call->args[i];
		if (call->args[i] != ANY)
			question.known |= 1 << i;
	}
	if (filter)
		return memsc_filter_judge(filter->filter, filter->len, &question);
	memsc_trap(__NR_read, fd, &question, sizeof(question));
	return question.verdict;
}

/* Records the verdict on every call. Returns whether routing is allowed. */
static bool evaluate_all(const struct sock_fprog *filter, long fd)
{
	unsigned int needed = ROUTING | (memsc_config.affinity_matters ? MEMSC_FOR_AFFINITY : 0);
	unsigned int barred = 0;

	for (const struct own_call *call = own_calls; call < own_calls + COUNT(own_calls); call++) {
		enum memsc_verdict verdict = evaluate(filter, fd, call);

		if (verdict == MEMSC_ALLOWED)
			continue;
		barred |= call->purposes;
		__atomic_fetch_or(verdict == MEMSC_REFUSED ? &refused : &undecided, call->purposes,
				  __ATOMIC_SEQ_CST);
	}
	__atomic_store_n(&present, true, __ATOMIC_SEQ_CST);
	return !(barred & needed);
}

bool memsc_filter_add(const struct sock_fprog *filter)
{
	return evaluate_all(filter, -1);
}

/* Filters that kill for prctl() are common, so the module is asked about that first. */
static bool is_filtered(long fd)
{
	static const struct own_call get_mode = { 0, __NR_prctl, { PR_GET_SECCOMP, 0, 0, 0 } };

	if (fd < 0)
		return memsc_status_read().filters;
	return evaluate(0, fd, &get_mode) != MEMSC_ALLOWED ||
	       memsc_trap(__NR_prctl, PR_GET_SECCOMP);
}

int memsc_filters_query(void)
{
	long fd = memsc_open_to_read(MEMSC_DEVICE);
	bool filtered = is_filtered(fd), allowed;

	if (filtered && fd < 0)
		return (int)fd;
	allowed = !filtered || evaluate_all(0, fd);
	if (fd >= 0)
		memsc_trap(__NR_close, fd);
	__atomic_store_n(&known, true, __ATOMIC_SEQ_CST);
	return allowed;
}

bool memsc_filters_known(void)
{
	return __atomic_load_n(&known, __ATOMIC_SEQ_CST);
}

enum memsc_verdict memsc_filters_verdict(unsigned int purpose)
{
	if (__atomic_load_n(&refused, __ATOMIC_SEQ_CST) & purpose)
		return MEMSC_REFUSED;
	if (!memsc_filters_known() || (__atomic_load_n(&undecided, __ATOMIC_SEQ_CST) & purpose))
		return MEMSC_UNDECIDED;
	return MEMSC_ALLOWED;
}

bool memsc_filter_present(void)
{
	return __atomic_load_n(&present, __ATOMIC_SEQ_CST);
}
