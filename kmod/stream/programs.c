// SPDX-License-Identifier: GPL-2.0
/* Whether programs can run, and if not, why. */
#include "programs.h"

#include <linux/moduleparam.h>

#include "compat/compat.h"

static enum memsc_programs_off unsupported __ro_after_init;

static bool programs = true;
module_param(programs, bool, 0644);
MODULE_PARM_DESC(programs, "N loads and runs no programs in the kernel (default: Y)");

int __init memsc_programs_init(void)
{
	int error = memsc_kfuncs_register();

	if (error != -ENOENT)
		return error;
	if (COMPAT_KERNEL_RUNS_PROGRAMS) {
		unsupported = MEMSC_PROGRAMS_NO_BTF;
		pr_notice("programs are off: they need BTF for this module, and CONFIG_BPF_JIT\n");
	} else {
		unsupported = MEMSC_PROGRAMS_OLD_KERNEL;
		pr_notice("programs are off: they need Linux 6.12 or later\n");
	}
	return 0;
}

enum memsc_programs_off memsc_programs_off(void)
{
	return unsupported ?: READ_ONCE(programs) ? 0 : MEMSC_PROGRAMS_SWITCHED_OFF;
}
