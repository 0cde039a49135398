// SPDX-License-Identifier: GPL-2.0
#include "layout.h"

#include <linux/bpf.h>
#include <linux/btf.h>

#include "symbols.h"

/* A member's offset, from BTF. If unknown, it is so negative that a sum of offsets is negative too. */
long __init memsc_layout_offset(const char *structure, const char *name)
{
	const struct btf_member *member;
	const struct btf_type *type;
	const struct btf *btf = NULL;
	unsigned int i;
	s32 id;

	if (IS_ENABLED(CONFIG_DEBUG_INFO_BTF))
		btf = kernel_function(bpf_get_btf_vmlinux)();
	if (IS_ERR_OR_NULL(btf))
		return INT_MIN;
	id = kernel_function(btf_find_by_name_kind)(btf, structure, BTF_KIND_STRUCT);
	if (id < 0)
		return INT_MIN;
	type = kernel_function(btf_type_by_id)(btf, id);
	for_each_member(i, type, member)
		if (!strcmp(kernel_function(btf_name_by_offset)(btf, member->name_off), name))
			return __btf_member_bit_offset(type, member) / BITS_PER_BYTE;
	return INT_MIN;
}
