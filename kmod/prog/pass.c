// SPDX-License-Identifier: GPL-2.0
#include "pass.h"

#include <linux/filter.h>
#include <linux/rcupdate_trace.h>

static const char mark;

/* What the kernel expects around the instructions of a sleepable program. */
static void enter_section(void)
{
	rcu_read_lock_trace();
	migrate_disable();
}

static void leave_section(void)
{
	migrate_enable();
	rcu_read_unlock_trace();
}

/*
 * NULL if the program is being run from outside, as by BPF_PROG_TEST_RUN. The other kinds of run
 * context have at least a word, and none starts with the address of @mark. Every kfunc is sleepable,
 * so none is called from an interrupt.
 */
struct memsc_kpass *memsc_pass_current(void)
{
	struct memsc_kpass *pass = (struct memsc_kpass *)current->bpf_ctx;

	return pass && pass->mark == &mark ? pass : NULL;
}

/* Between two calls of this, the verifier's limit on instructions bounds a program's work. */
bool memsc_pass_goes_on(struct memsc_kpass *pass)
{
	if (fatal_signal_pending(current) || (pass->ring && READ_ONCE(pass->ring->dead)))
		memsc_pass_stop(pass, -EINTR);
	if (READ_ONCE(current->se.sum_exec_runtime) > pass->runtime_limit)
		memsc_pass_stop(pass, -ETIMEDOUT);
	if (need_resched()) {
		leave_section();
		/* Unlike cond_resched(), this is a quiescent state for every kind of RCU. */
		schedule();
		enter_section();
	}
	return !pass->error;
}

/*
 * For a kfunc that may sleep. A user can make a page fault or a disk wait last for ever, which must
 * not hold up grace periods or CPU hotplug. An admitted program has no pointer that relies on the
 * section: it holds its constants, and the run holds the program and the area.
 *
 * Returns the pass, and then memsc_pass_step_in() must follow, or an error for the program.
 */
struct memsc_kpass *memsc_pass_step_out(void)
{
	struct memsc_kpass *pass = memsc_pass_current();

	if (!pass)
		return ERR_PTR(-EPERM);
	if (!memsc_pass_goes_on(pass))
		return ERR_PTR(pass->error);
	leave_section();
	return pass;
}

long memsc_pass_step_in(long result)
{
	enter_section();
	return result;
}

void memsc_pass_call_program(struct memsc_instance *instance)
{
	struct memsc_kpass *pass = &instance->pass;
	struct bpf_run_ctx *outer;
	u64 unused = 0;

	pass->mark = &mark;
	pass->instance = instance;
	outer = bpf_set_run_ctx((struct bpf_run_ctx *)pass);
	enter_section();
	bpf_prog_run(instance->prog, &unused);
	leave_section();
	bpf_reset_run_ctx(outer);
}
