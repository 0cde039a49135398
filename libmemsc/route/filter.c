// SPDX-License-Identifier: MIT
#include "filter.h"

#include <asm/ioctls.h>
#include <asm/resource.h>
#include <asm/socket.h>
#include <linux/fcntl.h>
#include <linux/ipc.h>
#include <linux/mman.h>
#include <linux/prctl.h>

#include "config.h"
#include "gate.h"
#include "memsc_filter.h"
#include "status.h"

#define ANY (-1)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* Filters look at flags and commands, which are among the first four arguments. */
struct own_call {
	int nr;
	long args[4];
};

/*
 * Every call that is made inside the gate, and the ioctls that msync() stands
 * for. docs/compatibility.md repeats the names.
 */
static const struct own_call own_calls[] = {
	{ __NR_msync, { ANY, ANY, MS_SYNC, ANY } },
	{ __NR_ioctl, { ANY, MEMSC_IOC_CREATE, ANY, 0 } },
	{ __NR_ioctl, { ANY, MEMSC_IOC_ENTER, ANY, 0 } },
	{ __NR_ioctl, { ANY, MEMSC_IOC_CANCEL, ANY, 0 } },
	{ __NR_ioctl, { ANY, MEMSC_IOC_RETIRE, 0, 0 } },
	{ __NR_ioctl, { ANY, MEMSC_IOC_MAKE_ROOM, 0, 0 } },
	{ __NR_ioctl, { ANY, FIONREAD, ANY, 0 } },
	{ __NR_openat, { ANY, ANY, O_RDONLY | O_CLOEXEC, 0 } },
	{ __NR_openat, { ANY, ANY, O_RDWR | O_CLOEXEC | O_NOCTTY, 0 } },
	{ __NR_read, { ANY, ANY, ANY, 0 } },
	{ __NR_close, { ANY, 0, 0, 0 } },
	{ __NR_fcntl, { ANY, F_GETFL, 0, 0 } },
	{ __NR_fcntl, { ANY, F_GETPIPE_SZ, 0, 0 } },
	{ __NR_mmap, { ANY, ANY, PROT_READ, MAP_SHARED } },
	{ __NR_mmap, { ANY, ANY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ __NR_madvise, { ANY, ANY, MADV_WIPEONFORK, 0 } },
	{ __NR_munmap, { ANY, ANY, 0, 0 } },
	{ __NR_rt_sigaction, { ANY, ANY, ANY, ANY } },
	{ __NR_rt_sigprocmask, { ANY, ANY, ANY, ANY } },
	{ __NR_getpid, { ANY, 0, 0, 0 } },
	{ __NR_sched_yield, { ANY, 0, 0, 0 } },
	{ __NR_nanosleep, { ANY, 0, 0, 0 } },
	{ __NR_fstat, { ANY, ANY, 0, 0 } },
	{ __NR_getsockopt, { ANY, SOL_SOCKET, SO_MEMINFO, ANY } },
#ifdef __x86_64__
	{ __NR_poll, { ANY, ANY, ANY, ANY } },
	{ __NR_access, { ANY, 0, 0, 0 } },
#else
	{ __NR_ppoll, { ANY, ANY, ANY, ANY } },
	{ __NR_faccessat, { ANY, ANY, 0, 0 } },
#endif
	/* This is last, since only some settings need it. */
	{ __NR_sched_getaffinity, { ANY, ANY, ANY, 0 } },
};

#define OWN_CALLS (COUNT(own_calls) - !memsc_config.affinity_matters)

/* Under a filter that stands in the way of these, the router only defers no sends. */
static const struct own_call sends_calls[] = {
	{ __NR_getsockopt, { ANY, SOL_SOCKET, SO_PROTOCOL, ANY } },
	{ __NR_ioctl, { ANY, MEMSC_IOC_INFO, ANY, 0 } },
	{ __NR_prlimit64, { ANY, RLIMIT_AS, 0, ANY } },
	{ __NR_clock_gettime, { ANY, ANY, 0, 0 } },
};

/* Those of memsc_filters_judge(): for statistics, MEMSC_CPUS and the patched musl's loader. */
static const struct own_call optional_calls[] = {
	{ __NR_write, { 2, ANY, ANY, 0 } },
	{ __NR_shmat, { ANY, 0, 0, 0 } },
	{ __NR_shmctl, { ANY, IPC_STAT, ANY, 0 } },
	{ __NR_shmdt, { ANY, 0, 0, 0 } },
	{ __NR_mmap, { ANY, ANY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ __NR_munmap, { ANY, ANY, 0, 0 } },
	{ __NR_madvise, { ANY, ANY, MADV_WIPEONFORK, 0 } },
	{ __NR_sched_getaffinity, { 0, ANY, ANY, 0 } },
	{ __NR_sched_setaffinity, { 0, ANY, ANY, 0 } },
	{ __NR_prctl, { PR_SET_NAME, ANY, 0, 0 } },
	{ __NR_readlinkat, { ANY, ANY, ANY, ANY } },
#ifdef __x86_64__
	{ __NR_readlink, { ANY, ANY, ANY, 0 } },
#endif
	{ MEMSC_NR_ACCESS, { ANY, ANY, ANY, 0 } },
};

static bool present, bars_sends;
/* A bit for each of the optional calls. They are all in doubt until @asked. */
static unsigned int doubted, refused;
static bool asked;

/* The judge is @filter, or if that is null, the module behind @fd. */
static enum memsc_verdict judge(const struct sock_fprog *filter, long fd,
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

static bool allows(const struct sock_fprog *filter, long fd, const struct own_call *calls,
		   size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (judge(filter, fd, &calls[i]) != MEMSC_ALLOWED)
			return false;
	return true;
}

static bool tolerates(const struct sock_fprog *filter, long fd)
{
	for (size_t i = 0; i < COUNT(optional_calls); i++) {
		enum memsc_verdict verdict = judge(filter, fd, &optional_calls[i]);

		if (verdict != MEMSC_ALLOWED)
			__atomic_fetch_or(verdict == MEMSC_REFUSED ? &refused : &doubted, 1U << i,
					  __ATOMIC_SEQ_CST);
	}
	if (!allows(filter, fd, sends_calls, COUNT(sends_calls)))
		__atomic_store_n(&bars_sends, true, __ATOMIC_SEQ_CST);
	__atomic_store_n(&present, true, __ATOMIC_SEQ_CST);
	return allows(filter, fd, own_calls, OWN_CALLS);
}

bool memsc_filter_allows_router(const struct sock_fprog *filter)
{
	return tolerates(filter, -1);
}

/* Filters that kill for prctl() are common, so the module is asked about that first. */
static bool is_filtered(long fd)
{
	static const struct own_call get_mode = { __NR_prctl, { PR_GET_SECCOMP, 0, 0, 0 } };
	struct memsc_status status;

	if (fd >= 0)
		return !allows(0, fd, &get_mode, 1) || memsc_trap(__NR_prctl, PR_GET_SECCOMP);
	memsc_status_read(&status);
	return status.filtered;
}

int memsc_filters_allow_router(void)
{
	long fd = memsc_open_to_read(MEMSC_DEVICE);
	bool filtered = is_filtered(fd), tolerated;

	if (filtered && fd < 0)
		return (int)fd;
	tolerated = !filtered || tolerates(0, fd);
	if (fd >= 0)
		memsc_trap(__NR_close, fd);
	__atomic_store_n(&asked, true, __ATOMIC_SEQ_CST);
	return tolerated;
}

enum memsc_verdict memsc_filters_judge(long nr)
{
	unsigned int bit = 0;

	if (memsc_gate_enter())
		memsc_gate_leave();
	for (size_t i = 0; i < COUNT(optional_calls); i++)
		bit |= (optional_calls[i].nr == nr) << i;
	if (__atomic_load_n(&refused, __ATOMIC_SEQ_CST) & bit)
		return MEMSC_REFUSED;
	if (!__atomic_load_n(&asked, __ATOMIC_SEQ_CST) ||
	    (__atomic_load_n(&doubted, __ATOMIC_SEQ_CST) & bit))
		return MEMSC_UNDECIDED;
	return MEMSC_ALLOWED;
}

bool memsc_filters_allow_sends(void)
{
	return !__atomic_load_n(&bars_sends, __ATOMIC_SEQ_CST);
}

bool memsc_filter_present(void)
{
	return __atomic_load_n(&present, __ATOMIC_SEQ_CST);
}
