// SPDX-License-Identifier: GPL-2.0
#include "file.h"

#include <linux/anon_inodes.h>
#include <linux/compat.h>
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "admit.h"
#include "call/call.h"
#include "compat/compat.h"
#include "run.h"

static void destroy(struct memsc_instance *instance)
{
	vfree(instance->area);
	kfree(instance->spare);
	memsc_quota_refund(&instance->memory);
	memsc_quota_refund(&instance->pass.packets.memory);
	bpf_prog_put(instance->prog);
	mmdrop(instance->mm);
	kfree(instance);
}

static int file_release(struct inode *inode, struct file *file)
{
	destroy(file->private_data);
	return 0;
}

static vm_fault_t fault(struct vm_fault *fault)
{
	struct memsc_instance *instance = fault->vma->vm_file->private_data;

	if (fault->pgoff >= PFN_UP(instance->terms.size))
		return VM_FAULT_SIGBUS;
	fault->page = vmalloc_to_page((void *)instance->area + PFN_PHYS(fault->pgoff));
	get_page(fault->page);
	return 0;
}

static const struct vm_operations_struct area_operations = {
	.fault = fault,
};

static int file_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct memsc_instance *instance = file->private_data;

	if (vma->vm_mm != instance->mm)
		return -EPERM;
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	compat_change_vm_flags(vma, VM_DONTCOPY | VM_DONTEXPAND, VM_MAYEXEC | VM_EXEC);
	vma->vm_ops = &area_operations;
	return 0;
}

/* Takes over a reference to the file, which a run needs: its program may close the descriptor. */
static struct memsc_instance *claim(struct file *file)
{
	struct memsc_instance *instance = file->private_data;
	int error = -EPERM;

	if (instance->mm == current->mm)
		error = test_and_set_bit_lock(0, &instance->busy) ? -EBUSY : 0;
	if (error) {
		fput(file);
		return ERR_PTR(error);
	}
	instance->started = false;
	return instance;
}

void memsc_instance_release(struct memsc_instance *instance)
{
	struct file *file = instance->file;

	clear_bit_unlock(0, &instance->busy);
	fput(file);
}

static long file_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct memsc_instance *instance;
	long result;

	if (command != MEMSC_IOC_RUN || in_compat_syscall())
		return -ENOTTY;
	instance = claim(get_file(file));
	if (IS_ERR(instance))
		return PTR_ERR(instance);
	result = memsc_run_here(instance);
	memsc_instance_release(instance);
	return result;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.release = file_release,
	.unlocked_ioctl = file_ioctl,
	.mmap = file_mmap,
	.fsync = noop_fsync,
};

/* Begins a run. Gives -EBADF, -EPERM for another process's instance, or -EBUSY. */
struct memsc_instance *memsc_instance_claim(int fd)
{
	struct file *file = fget(fd);

	if (file && file->f_op == &operations)
		return claim(file);
	if (file)
		fput(file);
	return ERR_PTR(-EBADF);
}

/* The pin's permissions decide. Looking it up needs no bpf(), which many filters kill for. */
static struct bpf_prog *find_pin(u64 address)
{
	const struct memsc_entry as_open = { .nr = __NR_openat, .args = { AT_FDCWD, address } };
	struct bpf_prog *prog;
	char *path;

	if (memsc_call_check_own(&as_open, MEMSC_T_ALLOWED))
		return ERR_PTR(-EPERM);
	path = strndup_user(u64_to_user_ptr(address), PATH_MAX);
	if (IS_ERR(path))
		return ERR_CAST(path);
	prog = bpf_prog_get_type_path(path, BPF_PROG_TYPE_SYSCALL);
	kfree(path);
	return prog == ERR_PTR(-EINVAL) ? ERR_PTR(-ENOEXEC) : prog;
}

static bool terms_are_valid(const struct memsc_open_program *terms)
{
	return terms->size >= sizeof(struct memsc_area_head) &&
	       terms->size <= sizeof(struct memsc_area_head) + MEMSC_PROG_MAX_AREA &&
	       terms->calls <= MEMSC_PROG_MAX_CALLS && terms->cpu_ms <= MEMSC_PROG_MAX_CPU_MS;
}

static int furnish(struct memsc_instance *instance)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO;
	size_t size;
	int error;

	if (!memsc_admit_open(instance->prog))
		return -ENOEXEC;
	/* An answer also shows that the program has passed memsc_admit_load(). */
	memsc_pass_ask_terms(instance);
	if (!terms_are_valid(&instance->terms))
		return -ENOEXEC;
	size = PAGE_ALIGN(instance->terms.size);
	error = memsc_quota_raise(&instance->memory, MEMSC_QUOTA_KILOBYTES,
				  (size + MEMSC_PROG_MAX_VIEW + sizeof(*instance)) / SZ_1K + 1);
	if (error)
		return error;
	instance->spare = kmalloc(MEMSC_PROG_MAX_VIEW, gfp);
	instance->area = __vmalloc(size, gfp | __GFP_NOWARN);
	return instance->spare && instance->area ? 0 : -ENOMEM;
}

static struct memsc_instance *create(u64 path)
{
	struct bpf_prog *prog = find_pin(path);
	struct memsc_instance *instance;
	int error;

	if (IS_ERR(prog))
		return ERR_CAST(prog);
	instance = kzalloc(sizeof(*instance), GFP_KERNEL_ACCOUNT);
	if (!instance) {
		bpf_prog_put(prog);
		return ERR_PTR(-ENOMEM);
	}
	instance->prog = prog;
	instance->terms.path = path;
	instance->mm = current->mm;
	mmgrab(instance->mm);
	error = furnish(instance);
	if (!error) {
		instance->file = anon_inode_getfile("[memsc-prog]", &operations, instance, O_RDWR);
		error = PTR_ERR_OR_ZERO(instance->file);
	}
	if (!error)
		return instance;
	destroy(instance);
	return ERR_PTR(error);
}

long memsc_instance_open(u64 path, struct memsc_open_program __user *argument)
{
	struct memsc_instance *instance = create(path);
	int fd = -EFAULT;

	if (IS_ERR(instance))
		return PTR_ERR(instance);
	if (!copy_to_user(argument, &instance->terms, sizeof(instance->terms)))
		fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(instance->file);
	else
		fd_install(fd, instance->file);
	return fd;
}
