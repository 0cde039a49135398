// SPDX-License-Identifier: GPL-2.0
/*
 * A forked child inherits the area but not the outbox, and gets an empty one when it first touches
 * the area. A signal handler may fork in the middle of a send, so the addresses have to stay valid.
 */
#include "area.h"

#include <linux/mman.h>

#include "compat.h"
#include "fixed_area.h"
#include "policy.h"

/* Each area has offsets of its own, so that unmapping its pages leaves other programs' alone. */
#define AREA_PAGES BIT_ULL(18)
#define AREAS BIT_ULL(30)

static_assert(sizeof(struct memsc_outbox) <= AREA_PAGES * PAGE_SIZE);

static struct memsc_sends *outbox_of(struct vm_area_struct *vma)
{
	/* Pairs with the swap below. */
	struct memsc_sends *old, *outbox = smp_load_acquire(&vma->vm_private_data);

	if (outbox)
		return outbox;
	outbox = memsc_outbox_create(vma->vm_file->f_mapping, vma->vm_pgoff, memsc_policy_review);
	if (!outbox)
		return NULL;
	old = cmpxchg(&vma->vm_private_data, NULL, outbox);
	if (old)
		memsc_outbox_unmapped(outbox);
	return old ?: outbox;
}

static vm_fault_t fault(struct vm_fault *fault)
{
	struct memsc_sends *outbox = outbox_of(fault->vma);

	fault->page = outbox ? memsc_outbox_get_page(outbox, fault->pgoff - outbox->offset) : NULL;
	return fault->page ? 0 : VM_FAULT_OOM;
}

static void open_area(struct vm_area_struct *vma)
{
	vma->vm_private_data = NULL;
}

static void close_area(struct vm_area_struct *vma)
{
	if (vma->vm_private_data)
		memsc_outbox_unmapped(vma->vm_private_data);
}

static const struct vm_operations_struct area_operations = {
	.open = open_area,
	.close = close_area,
	.fault = fault,
	.may_split = memsc_refuse_split,
	.mremap = memsc_refuse_move,
};

int memsc_area_mmap(struct vm_area_struct *vma)
{
	static atomic64_t areas;

	if (vma->vm_end - vma->vm_start != sizeof(struct memsc_outbox) ||
	    !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	compat_change_vm_flags(vma, VM_IO | VM_DONTEXPAND | VM_DONTDUMP, VM_MAYEXEC | VM_EXEC);
	vma->vm_pgoff = MEMSC_OUTBOX_PAGE_OFFSET + atomic64_inc_return(&areas) % AREAS * AREA_PAGES;
	vma->vm_ops = &area_operations;
	vma->vm_private_data = NULL;
	return 0;
}

/* Returns the address, or -errno. The program may need all of a limited address space. */
unsigned long memsc_area_create(struct file *device)
{
	if (rlimit(RLIMIT_AS) != RLIM_INFINITY)
		return -ENOMEM;
	return vm_mmap(device, 0, sizeof(struct memsc_outbox), PROT_READ | PROT_WRITE, MAP_SHARED,
		       MEMSC_OUTBOX_PAGE_OFFSET << PAGE_SHIFT);
}

/* The calling process's outbox at @address, with a reference, or an error pointer. */
struct memsc_sends *memsc_area_find(unsigned long address)
{
	struct memsc_sends *outbox = ERR_PTR(-EINVAL);
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(current->mm))
		return ERR_PTR(-EINTR);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &area_operations && vma->vm_start == address)
		outbox = outbox_of(vma) ?: ERR_PTR(-ENOMEM);
	if (!IS_ERR(outbox))
		memsc_outbox_get(outbox);
	mmap_read_unlock(current->mm);
	return outbox;
}
