// SPDX-License-Identifier: GPL-2.0
/*
 * The trigger pages: a mapping through which a process makes the device's requests with no
 * descriptor. It outlives close_range(), chroot() and a change of user, and takes no descriptor
 * number from the program.
 *
 * msync() carries any request. It reaches the mapping's file with no lock held, so it can sleep,
 * and a signal ends or restarts it as it does the ioctl.
 *
 * A page fault carries only a grant, which a program must survive behind a seccomp filter that its
 * library has not seen. A fault maps its page, so that the load can end, and the first page of each
 * half unmaps the other half for later requests.
 */
#include "trigger.h"

#include <linux/file.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "call/seccomp.h"
#include "compat/arch.h"
#include "compat/compat.h"
#include "core/backing.h"
#include "ioctl.h"
#include "memsc_sends_abi.h"

#define HALF (MEMSC_TRIGGER_PAGES / 2)

static_assert(PAGE_SIZE == MEMSC_TRIGGER_PAGE_SIZE);

static bool ever_mapped;

struct request {
	struct callback_head work;
	struct file *device; /* with a reference, which holds the module */
	struct memsc_trigger __user *trigger;
};

static bool read_request(struct memsc_trigger *trigger, struct memsc_trigger __user *address)
{
	return !copy_from_user(trigger, address, sizeof(*trigger)) &&
	       u64_to_user_ptr(trigger->self) == address &&
	       trigger->result == MEMSC_TRIGGER_PENDING;
}

/* What the thread's filters would say to the ioctl, on a descriptor that they cannot know. */
static enum memsc_verdict judge(const struct memsc_trigger *trigger)
{
	struct memsc_question call = {
		.nr = __NR_ioctl,
		.known = GENMASK(5, 0),
		.args = { -1, trigger->command, trigger->argument },
	};

	return memsc_seccomp_verdict(&call);
}

static long make_request(struct file *device, const struct memsc_trigger *trigger)
{
	return security_file_ioctl(device, trigger->command, trigger->argument) ?:
		       memsc_device_ioctl(device, trigger->command, trigger->argument);
}

/* The filters have let msync() through, but may also be meant to keep the thread from memsc. */
static int answer_msync(struct file *backing, loff_t start, loff_t end, int only_data)
{
	struct memsc_trigger __user *address;
	struct memsc_trigger trigger;
	unsigned long arguments[6];
	long result = -EPERM;

	/* The registers are not those of the call if a worker or an eBPF program has made it. */
	if ((current->flags & PF_IO_WORKER) ||
	    syscall_get_nr(current, current_pt_regs()) != __NR_msync)
		return 0;
	syscall_get_arguments(current, current_pt_regs(), arguments);
	address = (void __user *)arguments[3];
	if (!read_request(&trigger, address))
		return 0;
	if (!READ_ONCE(current->seccomp.mode) || judge(&trigger) != MEMSC_REFUSED)
		result = make_request(memsc_backing_device(backing), &trigger);
	if (result <= -ERESTARTSYS)
		return result;
	return put_user(result, &address->result);
}

/* No filter has seen the fault, so they must plainly allow the ioctl. */
static long grant(struct file *device, const struct memsc_trigger *trigger)
{
	long result, nr;

	if (trigger->command != MEMSC_IOC_GRANT)
		return -ENOTTY;
	if (judge(trigger) != MEMSC_ALLOWED)
		return MEMSC_BOUNCE_SECCOMP;
	nr = memsc_arch_swap_call(current_pt_regs(), __NR_ioctl);
	result = make_request(device, trigger);
	memsc_arch_swap_call(current_pt_regs(), nr);
	return result;
}

/* Runs on the way back to user mode, with no lock held. Any other load finds no request. */
static void answer(struct callback_head *work)
{
	struct request *request = container_of(work, struct request, work);
	struct memsc_trigger __user *address = request->trigger;
	struct file *device = request->device;
	struct memsc_trigger trigger;

	kfree(request);
	if (current->mm && read_request(&trigger, address))
		put_user(grant(device, &trigger), &address->result);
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
		queue_request(memsc_backing_device(vma->vm_file));
	return result;
}

static const struct vm_operations_struct area_operations = {
	.fault = fault,
	.may_split = memsc_refuse_split,
	.mremap = memsc_refuse_move,
};

static const struct file_operations backing_operations = {
	.owner = THIS_MODULE,
	.fsync = answer_msync,
	.release = memsc_backing_release,
};

int memsc_trigger_mmap(struct vm_area_struct *vma)
{
	int error;

	if (vma_pages(vma) != MEMSC_TRIGGER_PAGES ||
	    (vma->vm_flags & (VM_MAYSHARE | VM_WRITE)) != VM_MAYSHARE)
		return -EINVAL;
	error = memsc_backing_attach(vma, "dev/memsc:trigger", MEMSC_TRIGGER_PAGES * PAGE_SIZE,
				     &backing_operations);
	if (error)
		return error;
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
