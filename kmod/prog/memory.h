/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The process's memory, as a pass reaches it. Most addresses lie in the area, for which the module
 * has a mapping of its own that never faults.
 */
#ifndef MEMSC_PROG_MEMORY_H
#define MEMSC_PROG_MEMORY_H

#include "compat/arch.h"
#include "pass.h"

/* NULL unless the bytes are in the area. A process that lies about where that is fools only itself. */
static inline void *memsc_in_area(struct memsc_kpass *pass, const void __user *address, size_t size)
{
	struct memsc_area_head *area = pass->instance->area;
	size_t whole = pass->instance->terms.size;
	size_t offset = (__force size_t)address - READ_ONCE(area->address);

	if (offset >= whole || size > whole - offset)
		return NULL;
	memsc_arch_stop_speculation();
	return (void *)area + offset;
}

/* Both return 0 or -EFAULT, and may sleep unless the address is in the area. */
static inline int memsc_copy_in(struct memsc_kpass *pass, void *to, const void __user *from,
				size_t size)
{
	const void *near = memsc_in_area(pass, from, size);

	if (!near)
		return copy_from_user(to, from, size) ? -EFAULT : 0;
	memcpy(to, near, size);
	return 0;
}

static inline int memsc_copy_out(struct memsc_kpass *pass, void __user *to, const void *from,
				 size_t size)
{
	void *near = memsc_in_area(pass, to, size);

	if (!near)
		return copy_to_user(to, from, size) ? -EFAULT : 0;
	memcpy(near, from, size);
	return 0;
}

#endif
