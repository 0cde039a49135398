// SPDX-License-Identifier: MIT
/* A run, in the kernel for as long as the module takes it, and in user space otherwise. */
#include <errno.h>

#include "epoch.h"
#include "memsc_abi.h"
#include "pass.h"

int memsc_prog_begin(struct memsc_prog *prog, const long *args, unsigned int count)
{
	if (!prog || count > MEMSC_PROG_ARGS || (count && !args))
		return -EINVAL;
	if (prog->epoch != memsc_epoch())
		return -EPERM;
	if (__atomic_exchange_n(&prog->busy, true, __ATOMIC_ACQUIRE))
		return -EBUSY;
	for (unsigned int i = 0; i < MEMSC_PROG_ARGS; i++)
		prog->head->args[i] = i < count ? args[i] : 0;
	prog->head->passes = 0;
	prog->head->address = (uintptr_t)prog->head;
	prog->user_passes_now = 0;
	return 0;
}

long memsc_prog_end(struct memsc_prog *prog, long result)
{
	uint64_t passes = prog->head->passes;

	/* The module may have made passes before it handed the run back. */
	if (passes && result != prog->head->result && (result == -ECANCELED || result == -ETIME))
		result = -EINTR;
	__atomic_fetch_add(&prog->kernel_passes, passes - prog->user_passes_now, __ATOMIC_RELAXED);
	__atomic_fetch_add(&prog->user_passes, prog->user_passes_now, __ATOMIC_RELAXED);
	__atomic_store_n(&prog->busy, false, __ATOMIC_RELEASE);
	return result;
}

static long go_on_in_user_space(struct memsc_prog *prog, const unsigned char *stop)
{
	if (!prog->fallback.pass)
		return -EOPNOTSUPP;
	for (;;) {
		struct memsc_pass pass;
		long error = 0;

		prog->user_passes_now++;
		memsc_pass_make(&pass, prog);
		if (pass.error || !pass.restarts)
			return pass.error ?: prog->head->result;
		if (pass.nr_waits)
			error = memsc_trap(__NR_ppoll, pass.waits, pass.nr_waits);
		if (error < 0)
			return error;
		if (__atomic_load_n(stop, __ATOMIC_RELAXED))
			return -EINTR;
	}
}

long memsc_prog_go_on(struct memsc_prog *prog, const unsigned char *stop)
{
	uint64_t passes = prog->head->passes;
	long outcome =
		prog->fd < 0 ? MEMSC_BOUNCE_CALL : memsc_trap(__NR_ioctl, prog->fd, MEMSC_IOC_RUN);

	if (!outcome)
		return prog->head->result;
	/* An error before any pass is a filter's, or says that the descriptor has been closed. */
	if (outcome < 0 && prog->head->passes != passes)
		return outcome;
	return go_on_in_user_space(prog, stop);
}

long memsc_prog_run(struct memsc_prog *prog, const long *args, unsigned int count)
{
	static const unsigned char never;

	return memsc_prog_begin(prog, args, count) ?:
		       memsc_prog_end(prog, memsc_prog_go_on(prog, &never));
}
