// SPDX-License-Identifier: GPL-2.0
/* memsc_prog: the module that runs eBPF programs for memsc. `memsc prog load` loads it. */
#include <linux/module.h>

#include "file.h"
#include "kfuncs.h"
#include "memsc_version.h"
#include "step.h"

static const struct memsc_program_operations operations = {
	.owner = THIS_MODULE,
	.open = memsc_instance_open,
	.step = memsc_instance_step,
};

static int __init memsc_prog_init(void)
{
	int error = IS_ENABLED(CONFIG_MEMSC_PROGRAMS) ? memsc_kfuncs_register() : -EOPNOTSUPP;

	if (!error)
		memsc_programs_provide(&operations);
	return error;
}

/* Each loaded program holds the module, so none is left. */
static void __exit memsc_prog_exit(void)
{
	if (IS_ENABLED(CONFIG_MEMSC_PROGRAMS))
		memsc_programs_provide(NULL);
}

module_init(memsc_prog_init);
module_exit(memsc_prog_exit);

MODULE_DESCRIPTION("eBPF programs for memsc");
MODULE_INFO(import_ns, "MEMSC"); /* MODULE_IMPORT_NS() wants quotes only on some kernels */
MODULE_LICENSE("GPL");
MODULE_VERSION(MEMSC_VERSION);
