// SPDX-License-Identifier: GPL-2.0
/*
 * A forked child inherits the mappings but not the outbox, and gets an empty one when it first
 * touches them. A signal handler may fork in the middle of a send, so the addresses have to stay
 * valid. Segments are mapped only as needed, since they count against the process's later limits.
 */
#include "area.h"

#include <linux/file.h>
#include <linux/mman.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "core/backing.h"
#include "policy.h"

/* An area and its segments map one file. Only their copies in a forked child share it. */
#define FILE_PAGES (MEMSC_BUFFERS_PAGE + MEMSC_CHANNELS * MEMSC_CHANNEL_PAGES)
#define SEGMENT_PAGES (MEMSC_SEGMENT_BYTES / PAGE_SIZE)

static const struct vm_operations_struct area_operations, segment_operations;

static struct vm_area_struct *find(struct mm_struct *mm, unsigned long address,
				   const struct vm_operations_struct *operations)
{
	struct vm_area_struct *vma = vma_lookup(mm, address);

	return vma && vma->vm_ops == operations && vma->vm_start == address ? vma : NULL;
}

/* A segment's private data is the address of its area, which stays right through a fork. */
static bool belongs_to(const struct vm_area_struct *segment, const struct vm_area_struct *area)
{
	return (unsigned long)segment->vm_private_data == area->vm_start &&
	       segment->vm_file == area->vm_file;
}

/*
 * Records the segments that a forked child has inherited, so that it reuses them. Otherwise each
 * generation of a forking server would map more segments than the last.
 */
static void inherit_segments(struct memsc_sends *outbox, struct vm_area_struct *area)
{
	VMA_ITERATOR(iterator, area->vm_mm, 0);
	struct vm_area_struct *vma;

	while ((vma = vma_next(&iterator)))
		if (vma->vm_ops == &segment_operations && belongs_to(vma, area))
			xa_store(&outbox->segments, vma->vm_pgoff, xa_mk_value(vma->vm_start),
				 GFP_KERNEL_ACCOUNT);
}

static struct memsc_sends *outbox_of(struct vm_area_struct *area)
{
	/* Pairs with the cmpxchg() below. */
	struct memsc_sends *old, *outbox = smp_load_acquire(&area->vm_private_data);

	if (outbox)
		return outbox;
	outbox = memsc_outbox_create(area->vm_file->f_mapping, memsc_policy_review);
	if (!outbox)
		return NULL;
	inherit_segments(outbox, area);
	old = cmpxchg(&area->vm_private_data, NULL, outbox);
	if (old)
		memsc_outbox_unmapped(outbox);
	return old ?: outbox;
}

/* Without a map_pages operation, a fault has the whole address space locked for reading. */
static vm_fault_t fault(struct vm_fault *fault)
{
	struct vm_area_struct *area = fault->vma;
	struct memsc_sends *outbox;

	lockdep_assert_held(&area->vm_mm->mmap_lock);
	if (area->vm_ops == &segment_operations) {
		area = find(area->vm_mm, (unsigned long)area->vm_private_data, &area_operations);
		if (!area || !belongs_to(fault->vma, area))
			return VM_FAULT_SIGBUS;
	}
	outbox = outbox_of(area);
	fault->page = outbox ? memsc_outbox_get_page(outbox, fault->pgoff) : NULL;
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

static const struct vm_operations_struct segment_operations = {
	.fault = fault,
	.may_split = memsc_refuse_split,
	.mremap = memsc_refuse_move,
};

static int set_up(struct vm_area_struct *vma, unsigned long pages,
		  const struct vm_operations_struct *operations)
{
	if (vma_pages(vma) != pages || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	compat_change_vm_flags(vma, VM_IO | VM_DONTEXPAND | VM_DONTDUMP, VM_MAYEXEC | VM_EXEC);
	vma->vm_ops = operations;
	vma->vm_private_data = NULL;
	return 0;
}

/* Until it is attached, a segment belongs to no area and has no pages. */
static int segment_mmap(struct file *backing, struct vm_area_struct *vma)
{
	return set_up(vma, SEGMENT_PAGES, &segment_operations);
}

static const struct file_operations backing_operations = {
	.owner = THIS_MODULE,
	.mmap = segment_mmap,
	.fsync = noop_fsync,
	.release = memsc_backing_release,
};

int memsc_area_mmap(struct vm_area_struct *vma)
{
	return set_up(vma, MEMSC_BUFFERS_PAGE, &area_operations) ?:
		       memsc_backing_attach(vma, "dev/memsc:outbox", FILE_PAGES * PAGE_SIZE,
					    &backing_operations);
}

/* Returns the address, or -errno. Refuses under RLIMIT_AS, as the program may need all of that. */
static unsigned long map(struct file *file, pgoff_t offset, size_t size)
{
	if (rlimit(RLIMIT_AS) != RLIM_INFINITY)
		return -ENOMEM;
	return vm_mmap(file, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, offset << PAGE_SHIFT);
}

unsigned long memsc_area_create(struct file *device)
{
	return map(device, MEMSC_OUTBOX_PAGE_OFFSET, sizeof(struct memsc_outbox));
}

/* The calling process's outbox at @address, with a reference, or an error pointer. */
struct memsc_sends *memsc_area_find(unsigned long address)
{
	struct memsc_sends *outbox = ERR_PTR(-EINVAL);
	struct vm_area_struct *area;

	if (mmap_read_lock_killable(current->mm))
		return ERR_PTR(-EINTR);
	area = find(current->mm, address, &area_operations);
	if (area)
		outbox = outbox_of(area) ?: ERR_PTR(-ENOMEM);
	if (!IS_ERR(outbox))
		memsc_outbox_get(outbox);
	mmap_read_unlock(current->mm);
	return outbox;
}

/* Points a new segment at its area, unless another thread has unmapped or replaced it by now. */
static int attach_segment(unsigned long segment, pgoff_t offset, unsigned long area)
{
	struct vm_area_struct *vma;

	if (mmap_write_lock_killable(current->mm))
		return -EINTR;
	vma = find(current->mm, segment, &segment_operations);
	if (vma && vma->vm_pgoff == offset)
		vma->vm_private_data = (void *)area;
	mmap_write_unlock(current->mm);
	return 0;
}

/* Returns the address, or -errno. */
static unsigned long map_segment(unsigned long area, pgoff_t first)
{
	struct vm_area_struct *vma;
	struct file *backing;
	unsigned long segment;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	vma = find(current->mm, area, &area_operations);
	backing = vma ? get_file(vma->vm_file) : NULL;
	mmap_read_unlock(current->mm);
	if (!backing)
		return -EINVAL;
	segment = map(backing, first, MEMSC_SEGMENT_BYTES);
	fput(backing);
	return segment;
}

/* Maps the segment that starts at page @first of the outbox. Returns its address, or -errno. */
static unsigned long add_segment(struct memsc_sends *outbox, unsigned long area, pgoff_t first)
{
	unsigned long segment = map_segment(area, first);
	void *old;

	if (IS_ERR_VALUE(segment))
		return segment;
	if (attach_segment(segment, first, area))
		return -EINTR;
	old = xa_cmpxchg(&outbox->segments, first, NULL, xa_mk_value(segment), GFP_KERNEL_ACCOUNT);
	if (!old)
		return segment;
	vm_munmap(segment, MEMSC_SEGMENT_BYTES);
	return xa_err(old) ?: xa_to_value(old);
}

/* Maps a channel's buffer and tells the channel where. @address is the outbox's. 0 or -errno. */
int memsc_area_map_buffer(struct memsc_sends *outbox, unsigned long address, unsigned int index)
{
	struct memsc_channel *channel = memsc_outbox_channel(outbox, index);
	unsigned int place = index % MEMSC_SEGMENT_CHANNELS;
	pgoff_t first = MEMSC_BUFFERS_PAGE + (index - place) * MEMSC_CHANNEL_PAGES;
	void *known = xa_load(&outbox->segments, first);
	unsigned long segment;

	if (!channel)
		return -ENOMEM;
	segment = known ? xa_to_value(known) : add_segment(outbox, address, first);
	if (IS_ERR_VALUE(segment))
		return segment;
	WRITE_ONCE(channel->buffer, segment + place * MEMSC_CHANNEL_BYTES);
	return 0;
}
