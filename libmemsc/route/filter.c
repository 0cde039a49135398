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

static bool present;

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

static bool conclude(size_t allowed)
{
	if (allowed < OWN_CALLS)
		return false;
	__atomic_store_n(&present, true, __ATOMIC_SEQ_CST);
	return true;
}

bool memsc_filter_tolerates_router(const struct sock_fprog *filter)
{
	struct memsc_question question;
	size_t allowed;

	for (allowed = 0; allowed < OWN_CALLS; allowed++) {
		pose(&question, &own_calls[allowed]);
		if (memsc_filter_judge(filter->filter, filter->len, &question) != MEMSC_ALLOWED)
			break;
	}
	return conclude(allowed);
}

int memsc_filters_tolerate_router(void)
{
	long fd = memsc_trap(__NR_openat, AT_FDCWD, MEMSC_DEVICE, O_RDONLY | O_CLOEXEC);
	struct memsc_question question;
	size_t allowed;

	if (fd < 0)
		return (int)fd;
	for (allowed = 0; allowed < OWN_CALLS; allowed++) {
		pose(&question, &own_calls[allowed]);
		memsc_trap(__NR_read, fd, &question, sizeof(question));
		if (question.verdict != MEMSC_ALLOWED)
			break;
	}
	memsc_trap(__NR_close, fd);
	return conclude(allowed);
}

bool memsc_filter_present(void)
{
	return __atomic_load_n(&present, __ATOMIC_SEQ_CST);
}
