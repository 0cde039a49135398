// SPDX-License-Identifier: GPL-2.0
#include "symbols.h"

#include <linux/kallsyms.h>
#include <linux/kprobes.h>

#define FUNCTION(name, type, ...) DEFINE_STATIC_CALL_NULL(memsc_##name, type)
#include "symbol_list.h"
DEFINE_STATIC_CALL_NULL(memsc_kallsyms_lookup_name, kallsyms_lookup_name);

static const int no_audit_rules;
const int *memsc_audit_rules __ro_after_init = &no_audit_rules;
rwlock_t *memsc_tasklist_lock __ro_after_init;
const struct lsm_blob_sizes *memsc_blob_sizes __ro_after_init;
long (*const *memsc_call_table)(const struct pt_regs *regs) __ro_after_init;

static int __init find_kallsyms(void)
{
	struct kprobe probe = { .symbol_name = "kallsyms_lookup_name",
				.flags = KPROBE_FLAG_DISABLED };
	int error = register_kprobe(&probe);
	void *address = probe.addr;

	if (error) {
		pr_err("cannot find kallsyms_lookup_name with a kprobe: error %d\n", error);
		return error;
	}
	unregister_kprobe(&probe);
	/* This may be just past the landing pad, which a direct call does not need. */
	static_call_update(memsc_kallsyms_lookup_name, address);
	return 0;
}

static void *__init find(const char *name, int *error)
{
	void *address = (void *)kernel_function(kallsyms_lookup_name)(name);

	if (!address) {
		pr_err("this kernel has no symbol %s\n", name);
		*error = -ENOENT;
	}
	return address;
}

static void *__init find_either(const char *name, const char *later_name, int *error)
{
	bool renamed = *later_name && kernel_function(kallsyms_lookup_name)(later_name);

	return find(renamed ? later_name : name, error);
}

int __init memsc_symbols_init(void)
{
	int error = find_kallsyms();

	if (error)
		return error;
#define FUNCTION(name, type, needed, ...) \
	static_call_update(               \
		memsc_##name,             \
		(typeof(type) *)((needed) ? find_either(#name, #__VA_ARGS__, &error) : NULL))
#include "symbol_list.h"
	memsc_tasklist_lock = find("tasklist_lock", &error);
	if (IS_ENABLED(CONFIG_ARM64))
		memsc_call_table = find("sys_call_table", &error);
	if (IS_ENABLED(CONFIG_SECURITY))
		memsc_blob_sizes = find("blob_sizes", &error);
	if (IS_ENABLED(CONFIG_AUDITSYSCALL))
		memsc_audit_rules = find("audit_n_rules", &error);
	return error;
}

struct tracepoint_search {
	const char *name;
	struct tracepoint *found;
};

static void __init match_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct tracepoint_search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

/* Logs an error and returns NULL if the kernel has none of that name. */
struct tracepoint *__init memsc_find_tracepoint(const char *name)
{
	struct tracepoint_search search = { name };

	for_each_kernel_tracepoint(match_tracepoint, &search);
	if (!search.found)
		pr_err("this kernel has no tracepoint %s\n", name);
	return search.found;
}
