// SPDX-License-Identifier: GPL-2.0
#include "settings.h"

#include <linux/moduleparam.h>
#include <linux/printk.h>
#include <linux/time64.h>

#define MOST_WORKERS 1024

static int set_between(const char *text, const struct kernel_param *param, unsigned int least,
		       unsigned int most)
{
	int error = param_set_uint_minmax(text, param, least, most);

	if (error)
		pr_err("%s must be a number from %u to %u\n", param->name, least, most);
	return error;
}

static int set_microseconds(const char *text, const struct kernel_param *param)
{
	return set_between(text, param, 0, USEC_PER_SEC);
}

static int set_workers(const char *text, const struct kernel_param *param)
{
	return set_between(text, param, 2, MOST_WORKERS);
}

static const struct kernel_param_ops microseconds = {
	.set = set_microseconds,
	.get = param_get_uint,
};

static const struct kernel_param_ops workers = {
	.set = set_workers,
	.get = param_get_uint,
};

char *memsc_cpu_list;
module_param_named(cpus, memsc_cpu_list, charp, 0444);
MODULE_PARM_DESC(cpus,
		 "Dedicated cores, such as 2,4-5 (default: the isolated ones, else the last)");

unsigned int memsc_poll_us = 500;
module_param_cb(poll_us, &microseconds, &memsc_poll_us, 0644);
MODULE_PARM_DESC(poll_us, "Microseconds for which a worker polls a quiet ring (default: 500)");

unsigned int memsc_scan_us = 4000;
module_param_cb(scan_us, &microseconds, &memsc_scan_us, 0644);
MODULE_PARM_DESC(scan_us, "Microseconds for which the scanner then watches it (default: 4000)");

unsigned int memsc_spin_us = 200;
module_param_cb(spin_us, &microseconds, &memsc_spin_us, 0644);
MODULE_PARM_DESC(spin_us, "Microseconds for which a caller spins before it sleeps (default: 200)");

unsigned int memsc_max_workers = 64;
module_param_cb(max_workers, &workers, &memsc_max_workers, 0644);
MODULE_PARM_DESC(max_workers, "Most threads in one pool of workers (default: 64)");
