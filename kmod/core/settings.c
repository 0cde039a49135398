// SPDX-License-Identifier: GPL-2.0
#include "settings.h"

#include <linux/moduleparam.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <linux/time64.h>

struct number {
	unsigned int *value;
	unsigned int least, most;
};

static int set_number(const char *text, const struct kernel_param *param)
{
	const struct number *number = param->arg;
	unsigned int value;
	char digits[16];

	if (strscpy(digits, skip_spaces(text), sizeof(digits)) <= 0 ||
	    kstrtouint(strim(digits), 0, &value) || value < number->least || value > number->most) {
		pr_err("%s must be a number from %u to %u\n", param->name, number->least,
		       number->most);
		return -EINVAL;
	}
	WRITE_ONCE(*number->value, value);
	return 0;
}

static int get_number(char *page, const struct kernel_param *param)
{
	return sprintf(page, "%u\n", *((const struct number *)param->arg)->value);
}

static const struct kernel_param_ops number_ops = { .set = set_number, .get = get_number };

#define NUMBER(name, initial, least, most, description)             \
	unsigned int memsc_##name = initial;                        \
	static struct number name = { &memsc_##name, least, most }; \
	module_param_cb(name, &number_ops, &name, 0644);            \
	MODULE_PARM_DESC(name, description " (default: " #initial ")")

NUMBER(poll_us, 500, 0, USEC_PER_SEC, "Microseconds for which a worker polls a quiet ring");
NUMBER(scan_us, 4000, 0, USEC_PER_SEC, "Microseconds for which the scanner then watches it");
NUMBER(gap_us, 50, 0, USEC_PER_SEC, "Most microseconds between calls that count as dense");
NUMBER(spin_us, 200, 0, USEC_PER_SEC, "Microseconds for which a caller spins before it sleeps");
NUMBER(max_workers, 64, 2, 1024, "Most threads in one pool of workers");
NUMBER(user_rings, 16384, 0, UINT_MAX, "Most rings of one user");
NUMBER(user_workers, 2048, 0, UINT_MAX, "Most workers of one user");
NUMBER(user_memory_kb, 1048576, 0, UINT_MAX, "Most KiB that one user may pin");

bool memsc_watch = true;
module_param_named(watch, memsc_watch, bool, 0644);
MODULE_PARM_DESC(watch, "N keeps users from having the scanner spin for good (default: Y)");

/* On PREEMPT_RT a sender that is preempted with a socket locked cannot be moved to another CPU. */
bool memsc_defer_sends = !IS_ENABLED(CONFIG_PREEMPT_RT);
module_param_named(sends, memsc_defer_sends, bool, 0644);
MODULE_PARM_DESC(sends, "N defers no more sends, and transmits those that are queued (default: Y)");
