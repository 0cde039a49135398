// SPDX-License-Identifier: GPL-2.0
#include "programs.h"

#include <linux/module.h>
#include <linux/uaccess.h>

#include "compat/compat.h"

static const struct memsc_program_operations __rcu *provider;
static enum memsc_programs_off unsupported __ro_after_init;

static bool programs = true;
module_param(programs, bool, 0644);
MODULE_PARM_DESC(programs, "N loads and runs no programs in the kernel (default: Y)");

/* The two modules are built and stripped alike, so this one's BTF stands for the other's. */
void __init memsc_programs_init(void)
{
#ifdef CONFIG_MEMSC_PROGRAMS
	if (THIS_MODULE->btf_data_size)
		return;
#endif
	if (COMPAT_KERNEL_RUNS_PROGRAMS) {
		unsupported = MEMSC_PROGRAMS_NO_BTF;
		pr_notice("programs are off: they need BTF for this module, and CONFIG_BPF_JIT\n");
	} else {
		unsupported = MEMSC_PROGRAMS_OLD_KERNEL;
		pr_notice("programs are off: they need Linux 6.12 or later\n");
	}
}

enum memsc_programs_off memsc_programs_off(void)
{
	return unsupported ?: READ_ONCE(programs) ? 0 : MEMSC_PROGRAMS_SWITCHED_OFF;
}

/* NULL withdraws the operations. */
void memsc_programs_provide(const struct memsc_program_operations *operations)
{
	rcu_assign_pointer(provider, operations);
	if (!operations)
		synchronize_rcu();
}

/* With a reference to their module, or NULL. */
static const struct memsc_program_operations *get_operations(void)
{
	const struct memsc_program_operations *operations;

	rcu_read_lock();
	operations = rcu_dereference(provider);
	if (operations && !try_module_get(operations->owner))
		operations = NULL;
	rcu_read_unlock();
	return operations;
}

long memsc_program_open(struct memsc_open_program __user *argument)
{
	const struct memsc_program_operations *operations;
	struct memsc_open_program request;
	long result;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (memchr_inv(request.reserved, 0, sizeof(request.reserved)))
		return -EINVAL;
	if (memsc_programs_off())
		return -EOPNOTSUPP;
	/* A pinned program would hold the module. */
	operations = get_operations();
	if (!operations)
		return -ENOENT;
	result = operations->open(request.path, argument);
	module_put(operations->owner);
	return result;
}

/* Returns the state in which the step ends, or MEMSC_POSTED if the job is no longer the caller's. */
enum memsc_state memsc_program_step(struct memsc_worker *worker, struct memsc_job *job,
				    const struct memsc_entry *call, long *result)
{
	const struct memsc_program_operations *operations = get_operations();
	enum memsc_state state;

	if (!operations) {
		*result = MEMSC_BOUNCE_CALL;
		return MEMSC_BOUNCED;
	}
	state = operations->step(worker, job, call, result);
	module_put(operations->owner);
	return state;
}
