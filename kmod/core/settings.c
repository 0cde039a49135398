// SPDX-License-Identifier: GPL-2.0
#include "settings.h"

#include <linux/moduleparam.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <linux/time64.h>

#define MOST_WORKERS 1024

static int set_between(const char *text, const struct kernel_param *param, unsigned int least,
		       unsigned int most)
{
	char number[16];
	int error = -EINVAL;

	if (strscpy(number, skip_spaces(text), sizeof(number)) > 0)
		error = param_set_uint_minmax(strim(number), param, least, most);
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

static int set_quota(const char *text, const struct kernel_param *param)
{
	return set_between(text, param, 0, UINT_MAX);
}

static const struct kernel_param_ops microseconds = {
	.set = set_microseconds,
	.get = param_get_uint,
};

static const struct kernel_param_ops workers = {
	.set = set_workers,
	.get = param_get_uint,
};

static const struct kernel_param_ops quota = {
	.set = set_quota,
	.get = param_get_uint,
};

unsigned int memsc_poll_us = 500;
module_param_cb(poll_us, &microseconds, &memsc_poll_us, 0644);
MODULE_PARM_DESC(poll_us, "Microseconds for which a worker polls a quiet ring (default: 500)");

unsigned int memsc_scan_us = 4000;
module_param_cb(scan_us, &microseconds, &memsc_scan_us, 0644);
MODULE_PARM_DESC(scan_us, "Microseconds for which the scanner then watches it (default: 4000)");

unsigned int memsc_gap_us = 50;
module_param_cb(gap_us, &microseconds, &memsc_gap_us, 0644);
MODULE_PARM_DESC(gap_us, "Most microseconds between calls that count as dense (default: 50)");

bool memsc_watch = true;
module_param_named(watch, memsc_watch, bool, 0644);
MODULE_PARM_DESC(watch, "N keeps users from having the scanner spin for good (default: Y)");

/* On PREEMPT_RT a sender that is preempted with a socket locked cannot be moved to another CPU. */
bool memsc_defer_sends = !IS_ENABLED(CONFIG_PREEMPT_RT);
module_param_named(sends, memsc_defer_sends, bool, 0644);
MODULE_PARM_DESC(sends, "N defers no more sends, and transmits those that are queued (default: Y)");

unsigned int memsc_spin_us = 200;
module_param_cb(spin_us, &microseconds, &memsc_spin_us, 0644);
MODULE_PARM_DESC(spin_us, "Microseconds for which a caller spins before it sleeps (default: 200)");

unsigned int memsc_max_workers = 64;
module_param_cb(max_workers, &workers, &memsc_max_workers, 0644);
MODULE_PARM_DESC(max_workers, "Most threads in one pool of workers (default: 64)");

unsigned int memsc_user_rings = 16384;
module_param_cb(user_rings, &quota, &memsc_user_rings, 0644);
MODULE_PARM_DESC(user_rings, "Most rings of one user (default: 16384)");

unsigned int memsc_user_workers = 2048;
module_param_cb(user_workers, &quota, &memsc_user_workers, 0644);
MODULE_PARM_DESC(user_workers, "Most workers of one user (default: 2048)");

unsigned int memsc_user_memory_kb = 1024 * 1024;
module_param_cb(user_memory_kb, &quota, &memsc_user_memory_kb, 0644);
MODULE_PARM_DESC(user_memory_kb, "Most KiB that one user may pin (default: 1048576)");
