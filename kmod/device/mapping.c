// SPDX-License-Identifier: GPL-2.0
#include "mapping.h"

#include <linux/mman.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "core/backing.h"
#include "core/process.h"
#include "ring/registry.h"
#include "workers/teardown.h"

enum {
	CONTROL_PAGE,
	BOARDS_PAGE,
	DONE_PAGE,
	ENTRIES_PAGE = DONE_PAGE + DIV_ROUND_UP(MEMSC_DONE_SIZE, PAGE_SIZE),
};

/* The mapping has room for the most slots, so that growing moves nothing. */
static size_t mapping_size(const struct memsc_kring *ring)
{
	return ENTRIES_PAGE * PAGE_SIZE + ring->max_slots * sizeof(struct memsc_entry);
}

static void *page_at(struct memsc_kring *ring, pgoff_t page)
{
	if (page == CONTROL_PAGE)
		return ring->control;
	if (page == BOARDS_PAGE)
		return ring->process->boards;
	if (page < ENTRIES_PAGE)
		return ring->done ? (void *)ring->done + (page - DONE_PAGE) * PAGE_SIZE : NULL;
	return memsc_ring_entry(ring, (page - ENTRIES_PAGE) * MEMSC_PAGE_SLOTS);
}

static vm_fault_t fault(struct vm_fault *fault)
{
	void *page = page_at(fault->vma->vm_private_data, fault->pgoff - fault->vma->vm_pgoff);

	if (!page)
		return VM_FAULT_SIGBUS;
	fault->page = virt_to_page(page);
	get_page(fault->page);
	return 0;
}

/* mremap() opens a second area, and closes it again when it is refused. */
static void open_area(struct vm_area_struct *vma)
{
	struct memsc_kring *ring = vma->vm_private_data;

	memsc_ring_get(ring);
	atomic_inc(&ring->mappings);
}

static void close_area(struct vm_area_struct *vma)
{
	struct memsc_kring *ring = vma->vm_private_data;

	if (atomic_dec_and_test(&ring->mappings))
		memsc_ring_kill(ring);
	memsc_ring_put(ring);
}

static const struct vm_operations_struct area_operations = {
	.open = open_area,
	.close = close_area,
	.fault = fault,
	.may_split = memsc_refuse_split,
	.mremap = memsc_refuse_move,
};

static const struct file_operations backing_operations = {
	.owner = THIS_MODULE,
	.fsync = noop_fsync,
	.release = memsc_backing_release,
};

/* Succeeds only from within memsc_mapping_create(): at any other time a ring has been mapped. */
int memsc_mapping_mmap(struct file *device, struct vm_area_struct *vma)
{
	struct memsc_kring *ring = memsc_ring_find(vma->vm_pgoff, false);
	int error = -EINVAL;

	if (!ring)
		return error;
	if (memsc_ring_is_own(ring) && !ring->mapped) {
		ring->mapped = true;
		/* Unordered calls outlast their workers, so a checkpoint would lose them. */
		error = ring->done ? 0 :
				     memsc_backing_attach(vma, "dev/memsc:ring", mapping_size(ring),
							  &backing_operations);
	}
	if (!error) {
		/* VM_IO keeps out debuggers and /proc/PID/mem, and makes VM_DONTCOPY final. */
		compat_change_vm_flags(vma, VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP,
				       VM_MAYEXEC | VM_EXEC);
		vma->vm_ops = &area_operations;
		vma->vm_private_data = ring;
		open_area(vma);
	}
	memsc_ring_put(ring);
	return error;
}

int memsc_mapping_create(struct file *device, struct memsc_kring *ring, struct memsc_create *layout)
{
	unsigned long address = vm_mmap(device, 0, mapping_size(ring), PROT_READ | PROT_WRITE,
					MAP_SHARED, (unsigned long)ring->id << PAGE_SHIFT);

	if (IS_ERR_VALUE(address))
		return address;
	layout->id = ring->id;
	layout->slots = ring->slots;
	layout->address = address;
	layout->size = mapping_size(ring);
	layout->boards_offset = BOARDS_PAGE * PAGE_SIZE;
	layout->done_offset = ring->done ? DONE_PAGE * PAGE_SIZE : 0;
	layout->entries_offset = ENTRIES_PAGE * PAGE_SIZE;
	return 0;
}
