// SPDX-License-Identifier: GPL-2.0
/*
 * The mapping outlives close_range(), chroot() and a change of user, and the program cannot run
 * into it as it could into a descriptor. A fault maps its page, so that the load can end, and the
 * first page of each half unmaps the other half for later requests.
 */
#include "trigger.h"

#include <linux/file.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch.h"
#include "compat.h"
#include "fixed_area.h"
#include "seccomp.h"
#include "sends/grant.h"

#define HALF (MEMSC_TRIGGER_PAGES / 2)

static_assert(PAGE_SIZE == MEMSC_TRIGGER_PAGE_SIZE);

static bool ever_mapped;

struct request {
	struct callback_head work;
	struct file *device; /* with a reference, which holds the module */
	struct memsc_trigger __user *trigger;
};

/* A filter that keeps a thread from the module's ioctls keeps it from these too. */
static long make_request(struct file *device, const struct memsc_trigger *trigger)
{
	struct memsc_question call = {
		.nr = __NR_ioctl,
		.known = BIT(1),
		.args = { 0, trigger->command },
	};

	if (trigger->command != MEMSC_IOC_GRANT)
		return -ENOTTY;
	if (memsc_seccomp_verdict(&call) != MEMSC_ALLOWED)
		return MEMSC_BOUNCE_SECCOMP;
	return memsc_grant(device, u64_to_user_ptr(trigger->argument));
}

/* Runs on the way back to user mode, with no lock held. Any other load finds no request. */
static void answer(struct callback_head *work)
{
	struct request *request = container_of(work, struct request, work);
	struct memsc_trigger __user *address = request->trigger;
	struct file *device = request->device;
	struct memsc_trigger trigger;

	kfree(request);
	if (current->mm && !copy_from_user(&trigger, address, sizeof(trigger)) &&
	    u64_to_user_ptr(trigger.self) == address && trigger.result == MEMSC_TRIGGER_PENDING)
		put_user(make_request(device, &trigger), &address->result);
	fput(device);
}

static void queue_request(struct file *device)
{
	struct request *request = kmalloc(sizeof(*request), GFP_KERNEL);

	if (!request)
		return;
	init_task_work(&request->work, answer);
	request->device = get_file(device);
	request->trigger = (void __user *)memsc_arch_first_argument(current_pt_regs());
	if (kernel_function(task_work_add)(current, &request->work, TWA_RESUME)) {
		fput(device);
		kfree(request);
	}
}

static vm_fault_t fault(struct vm_fault *fault)
{
	struct vm_area_struct *vma = fault->vma;
	vm_fault_t result = vmf_insert_pfn(vma, fault->address, page_to_pfn(ZERO_PAGE(0)));

	/* After the insertion, so that the first pages of both halves never stay mapped together. */
	if (fault->pgoff % HALF == 0)
		compat_unmap_frames(vma, vma->vm_start + (HALF - fault->pgoff) * PAGE_SIZE,
				    HALF * PAGE_SIZE);
	if (result == VM_FAULT_NOPAGE && (fault->flags & FAULT_FLAG_USER))
		queue_request(vma->vm_file);
	return result;
}

static const struct vm_operations_struct area_operations = {
	.fault = fault,
	.may_split = memsc_refuse_split,
	.mremap = memsc_refuse_move,
};

int memsc_trigger_mmap(struct vm_area_struct *vma)
{
	if (vma_pages(vma) != MEMSC_TRIGGER_PAGES ||
	    (vma->vm_flags & (VM_MAYSHARE | VM_WRITE)) != VM_MAYSHARE)
		return -EINVAL;
	compat_change_vm_flags(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP,
			       VM_MAYWRITE | VM_MAYEXEC | VM_EXEC);
	vma->vm_ops = &area_operations;
	WRITE_ONCE(ever_mapped, true);
	return 0;
}

/* A thread may have been preempted in answer(), after it has let go of the module. */
void memsc_trigger_exit(void)
{
	if (ever_mapped)
		synchronize_rcu_tasks();
}
