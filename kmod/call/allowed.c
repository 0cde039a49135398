// SPDX-License-Identifier: GPL-2.0
/*
 * Both parameters work by editing the table that every call consults anyway, so they cost a call
 * nothing. The kernel's lock for parameters guards the writers.
 */
#include "allowed.h"

#include <linux/bitmap.h>
#include <linux/cache.h>
#include <linux/moduleparam.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <asm/page.h>

#define SEPARATORS ", \t\r\n"

static const u16 table[MEMSC_NR_CALLS] = { MEMSC_CALL_TRAITS };
static const char *const names[MEMSC_NR_CALLS] = { MEMSC_CALL_NAMES };
static DECLARE_BITMAP(denied, MEMSC_NR_CALLS);

u32 memsc_call_traits[MEMSC_NR_CALLS] __read_mostly = { MEMSC_CALL_TRAITS };
bool memsc_enabled __read_mostly = true;

static void rewrite(bool enabled)
{
	for (unsigned int nr = 0; nr < MEMSC_NR_CALLS; nr++) {
		u32 traits = table[nr] | (enabled ? 0 : MEMSC_T_SWITCHED_OFF);

		if (!enabled || test_bit(nr, denied))
			traits &= ~(MEMSC_T_ALLOWED | MEMSC_T_TRANSPARENT);
		WRITE_ONCE(memsc_call_traits[nr], traits);
	}
}

static int set_enabled(const char *text, const struct kernel_param *param)
{
	bool enabled;

	if (kstrtobool(skip_spaces(text), &enabled)) {
		pr_err("enabled must be Y or N\n");
		return -EINVAL;
	}
	/* No pass of a program may begin while part of the table is still switched off. */
	WRITE_ONCE(memsc_enabled, memsc_enabled && enabled);
	rewrite(enabled);
	WRITE_ONCE(memsc_enabled, enabled);
	return 0;
}

static int find_call(const char *name, int length)
{
	for (int nr = 0; nr < MEMSC_NR_CALLS; nr++)
		if (names[nr] && !strncasecmp(names[nr], name, length) && !names[nr][length])
			return nr;
	pr_err("deny: %*pE is not among the calls that memsc forwards\n", length, name);
	return -EINVAL;
}

static int set_denied(const char *text, const struct kernel_param *param)
{
	DECLARE_BITMAP(listed, MEMSC_NR_CALLS) = {};

	for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
		int length = strcspn(text, SEPARATORS), nr = find_call(text, length);

		if (nr < 0)
			return nr;
		__set_bit(nr, listed);
		text += length;
	}
	bitmap_copy(denied, listed, MEMSC_NR_CALLS);
	rewrite(memsc_enabled);
	return 0;
}

static int get_denied(char *page, const struct kernel_param *param)
{
	unsigned int nr;
	int length = 0;

	for_each_set_bit(nr, denied, MEMSC_NR_CALLS)
		length += scnprintf(page + length, PAGE_SIZE - length, "%s%s", length ? "," : "",
				    names[nr]);
	return length + scnprintf(page + length, PAGE_SIZE - length, "\n");
}

static const struct kernel_param_ops enabled_operations = {
	.set = set_enabled,
	.get = param_get_bool,
};

static const struct kernel_param_ops deny_operations = {
	.set = set_denied,
	.get = get_denied,
};

module_param_cb(enabled, &enabled_operations, &memsc_enabled, 0644);
MODULE_PARM_DESC(enabled, "N hands every call back, and programs go on by trapping (default: Y)");

module_param_cb(deny, &deny_operations, NULL, 0644);
MODULE_PARM_DESC(deny, "Calls to hand back, such as splice,sendfile (default: none)");
