// SPDX-License-Identifier: MIT
#include "filter.h"

#include <asm/ioctls.h>
#include <asm/resource.h>
#include <asm/socket.h>
#include <linux/fcntl.h>
#include <linux/mman.h>

#include "affinity.h"
#include "memsc_filter.h"

#define ANY (-1)

/* Filters look at flags and commands, which are the second to fourth argument. */
struct own_call {
	int nr;
	long args[3];
};

/* Every call that is made inside the gate. docs/compatibility.md repeats the names. */
static const struct own_call own_calls[] = {
	{ __NR_ioctl, { MEMSC_IOC_CREATE, ANY, 0 } },
	{ __NR_ioctl, { MEMSC_IOC_ENTER, ANY, 0 } },
	{ __NR_ioctl, { MEMSC_IOC_CANCEL, ANY, 0 } },
	{ __NR_ioctl, { MEMSC_IOC_RETIRE, 0, 0 } },
	{ __NR_ioctl, { FIONREAD, ANY, 0 } },
	{ __NR_openat, { ANY, O_RDONLY | O_CLOEXEC, 0 } },
	{ __NR_openat, { ANY, O_RDWR | O_CLOEXEC | O_NOCTTY, 0 } },
	{ __NR_read, { ANY, ANY, 0 } },
	{ __NR_close, { 0, 0, 0 } },
	{ __NR_fcntl, { F_DUPFD_CLOEXEC, ANY, 0 } },
	{ __NR_fcntl, { F_GETFL, 0, 0 } },
	{ __NR_fcntl, { F_GETPIPE_SZ, 0, 0 } },
	{ __NR_prlimit64, { RLIMIT_NOFILE, 0, ANY } },
	{ __NR_mmap, { ANY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS } },
	{ __NR_madvise, { ANY, MADV_WIPEONFORK, 0 } },
	{ __NR_munmap, { ANY, 0, 0 } },
	{ __NR_rt_sigaction, { ANY, ANY, ANY } },
	{ __NR_rt_sigprocmask, { ANY, ANY, ANY } },
	{ __NR_getpid, { 0, 0, 0 } },
	{ __NR_sched_yield, { 0, 0, 0 } },
	{ __NR_nanosleep, { 0, 0, 0 } },
	{ __NR_fstat, { ANY, 0, 0 } },
	{ __NR_getsockopt, { SOL_SOCKET, SO_MEMINFO, ANY } },
#ifdef __x86_64__
	{ __NR_poll, { ANY, ANY, ANY } },
	{ __NR_access, { 0, 0, 0 } },
#else
	{ __NR_ppoll, { ANY, ANY, ANY } },
	{ __NR_faccessat, { ANY, 0, 0 } },
#endif
	/* This is last, since only some settings need it. */
	{ __NR_sched_getaffinity, { ANY, ANY, 0 } },
};

#define OWN_CALLS (sizeof(own_calls) / sizeof(*own_calls) - !memsc_affinity_matters)

/* Under a filter that stands in the way of these, the router only defers no sends. */
static const struct own_call sends_calls[] = {
	{ __NR_getsockopt, { SOL_SOCKET, SO_PROTOCOL, ANY } },
	{ __NR_ioctl, { MEMSC_IOC_INFO, ANY, 0 } },
	{ __NR_prlimit64, { RLIMIT_AS, 0, ANY } },
	{ __NR_clock_gettime, { ANY, 0, 0 } },
	{ __NR_mmap, { ANY, PROT_READ, MAP_SHARED } },
};

#define SENDS_CALLS (sizeof(sends_calls) / sizeof(*sends_calls))

static bool present, bars_sends;

static void pose(struct memsc_question *question, const struct own_call *call)
{
	question->nr = call->nr;
	question->known = 0;
	question->verdict = MEMSC_UNDECIDED;
	question->reserved = 0;
	for (int i = 1; i <= 3; i++) {
		question->args[i] = call->args[i - 1];
		if (call->args[i - 1] != ANY)
			question->known |= 1 << i;
	}
}

/* The judge is @filter, or if that is null, the module behind @fd. */
static bool allows(const struct sock_fprog *filter, long fd, const struct own_call *calls,
		   size_t count)
{
	struct memsc_question question;

	for (size_t i = 0; i < count; i++) {
		pose(&question, &calls[i]);
		if (filter)
			question.verdict =
				memsc_filter_judge(filter->filter, filter->len, &question);
		else
			memsc_trap(__NR_read, fd, &question, sizeof(question));
		if (question.verdict != MEMSC_ALLOWED)
			return false;
	}
	return true;
}

static bool tolerates(const struct sock_fprog *filter, long fd)
{
	if (!allows(filter, fd, own_calls, OWN_CALLS))
		return false;
	if (!allows(filter, fd, sends_calls, SENDS_CALLS))
		__atomic_store_n(&bars_sends, true, __ATOMIC_SEQ_CST);
	__atomic_store_n(&present, true, __ATOMIC_SEQ_CST);
	return true;
}

bool memsc_filter_tolerates_router(const struct sock_fprog *filter)
{
	return tolerates(filter, -1);
}

int memsc_filters_tolerate_router(void)
{
	long fd = memsc_trap(__NR_openat, AT_FDCWD, MEMSC_DEVICE, O_RDONLY | O_CLOEXEC);
	bool tolerated;

	if (fd < 0)
		return (int)fd;
	tolerated = tolerates(0, fd);
	memsc_trap(__NR_close, fd);
	return tolerated;
}

bool memsc_filters_allow_sends(void)
{
	return !__atomic_load_n(&bars_sends, __ATOMIC_SEQ_CST);
}

bool memsc_filter_present(void)
{
	return __atomic_load_n(&present, __ATOMIC_SEQ_CST);
}
