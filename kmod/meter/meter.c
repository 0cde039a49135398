// SPDX-License-Identifier: GPL-2.0
#include "meter.h"

#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "charge.h"
#include "compat/symbols.h"
#include "core/process.h"
#include "core/trace.h"
#include "events.h"
#include "ring/ring.h"

static LIST_HEAD(meters); /* readers use RCU */
static DEFINE_MUTEX(meters_lock);

/* Each meter adds work to every context switch on the machine, so a user may have only a few. */
static int enlist(struct memsc_kmeter *meter)
{
	struct memsc_kmeter *other;
	unsigned int count = 0;

	mutex_lock(&meters_lock);
	list_for_each_entry(other, &meters, node)
		count += other->memory.account == meter->memory.account;
	if (count < MEMSC_METERS_PER_USER)
		list_add_rcu(&meter->node, &meters);
	mutex_unlock(&meters_lock);
	return count < MEMSC_METERS_PER_USER ? 0 : -EMFILE;
}

static void delist(struct memsc_kmeter *meter)
{
	mutex_lock(&meters_lock);
	list_del_rcu(&meter->node);
	mutex_unlock(&meters_lock);
	synchronize_rcu();
}

static void free_meter(struct memsc_kmeter *meter)
{
	free_percpu(meter->charged_at);
	put_pid_ns(meter->namespace);
	memsc_quota_refund(&meter->memory);
	vfree(meter);
}

/*
 * The first event starts the meter. So a user to whom perf gives none can neither slow the machine's
 * context switches nor interrupt its CPUs.
 */
static long add_event(struct memsc_kmeter *meter, const void __user *argument)
{
	struct memsc_meter_event event;
	int error;

	if (copy_from_user(&event, argument, sizeof(event)))
		return -EFAULT;
	error = memsc_events_add(&meter->table, event.fd, event.column);
	if (error)
		return error;
	mutex_lock(&meters_lock);
	error = memsc_charges_start(meter);
	mutex_unlock(&meters_lock);
	return error;
}

/* Has the process's scheduler, if it has one, ask whether it should label its carriers. */
static long announce(struct memsc_kmeter *meter, pid_t pid)
{
	struct memsc_process *process = pid > 0 ? memsc_process_find_visible(pid, pid, &pid) : NULL;
	struct memsc_kring *ring;

	if (!process)
		return -ESRCH;
	spin_lock(&process->lock);
	list_for_each_entry(ring, &process->rings, process_node) {
		/* The wake-up ends some waits with EINTR, so the right to inspect is not enough. */
		if (!(ring->flags & MEMSC_RING_LABELS) ||
		    !memsc_events_follow(&meter->table, memsc_ring_owner(ring)))
			continue;
		WRITE_ONCE(ring->control->metered, 1);
		/* An owner that waits on that word as a futex reads it again. */
		kernel_function(wake_up_state)(memsc_ring_owner(ring), TASK_INTERRUPTIBLE);
	}
	spin_unlock(&process->lock);
	memsc_process_put(process);
	return 0;
}

static bool take_row(struct memsc_hash_entry *entry, struct memsc_meter_row __user *to)
{
	struct memsc_meter_row row = {
		.pid = upper_32_bits(entry->key.id),
		.tid = lower_32_bits(entry->key.id),
		.work = entry->key.kind,
		.nr = entry->key.nr,
		.calls = atomic64_xchg(&entry->row.calls, 0),
		.ns = atomic64_xchg(&entry->row.ns, 0),
	};

	strscpy(row.name, entry->row.name, sizeof(row.name));
	for (int column = 0; column < MEMSC_METER_COLUMNS; column++)
		row.events[column] = atomic64_xchg(&entry->row.events[column], 0);
	return !copy_to_user(to, &row, sizeof(row));
}

static long read_rows(struct memsc_kmeter *meter, const void __user *argument)
{
	struct memsc_meter_row __user *rows;
	struct memsc_meter_rows request;
	unsigned int entries, count = 0;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.reserved)
		return -EINVAL;
	rows = u64_to_user_ptr(request.address);
	memsc_charges_flush(meter);
	/* Pairs with memsc_hash_get(). */
	entries = smp_load_acquire(&meter->table.count);
	for (unsigned int i = 0; i < entries && count < request.room; i++) {
		struct memsc_hash_entry *entry = &meter->table.entries[i];

		if (entry->key.kind <= MEMSC_WORK_OVERFLOW && !take_row(entry, &rows[count++]))
			return -EFAULT;
		cond_resched();
	}
	return count;
}

static long meter_ioctl(struct file *file, unsigned int command, unsigned long value)
{
	switch (command) {
	case MEMSC_IOC_METER_ADD:
		return add_event(file->private_data, (void __user *)value);
	case MEMSC_IOC_METER_ANNOUNCE:
		return announce(file->private_data, value);
	case MEMSC_IOC_METER_READ:
		return read_rows(file->private_data, (void __user *)value);
	default:
		return -ENOTTY;
	}
}

static int meter_release(struct inode *inode, struct file *file)
{
	memsc_charges_stop(file->private_data);
	delist(file->private_data);
	free_meter(file->private_data);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = meter_ioctl,
	.release = meter_release,
};

static int install(struct memsc_kmeter *meter)
{
	struct memsc_hash_key overflow = { .kind = MEMSC_WORK_OVERFLOW };
	int result;

	memsc_hash_init(&meter->table);
	meter->overflow = &memsc_hash_get(&meter->table, overflow)->row;
	meter->charged_at = alloc_percpu_gfp(u64, GFP_KERNEL_ACCOUNT);
	result = meter->charged_at ? enlist(meter) : -ENOMEM;
	if (result)
		return result;
	result = anon_inode_getfd("[memsc-meter]", &operations, meter, O_RDWR | O_CLOEXEC);
	if (result < 0)
		delist(meter);
	return result;
}

long memsc_meter_create(void)
{
	struct memsc_charge memory = {};
	struct memsc_kmeter *meter = NULL;
	int result = memsc_quota_raise(&memory, MEMSC_QUOTA_KILOBYTES,
				       DIV_ROUND_UP(sizeof(*meter), SZ_1K));

	if (!result)
		meter = __vmalloc(sizeof(*meter), GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!meter) {
		memsc_quota_refund(&memory);
		return result ?: -ENOMEM;
	}
	meter->memory = memory;
	meter->namespace = get_pid_ns(task_active_pid_ns(current));
	result = install(meter);
	if (result < 0)
		free_meter(meter);
	return result;
}

long memsc_meters_label(const struct memsc_label __user *argument)
{
	struct task_struct *carrier;
	struct memsc_kmeter *meter;
	struct memsc_label label;
	long count = 0;

	if (copy_from_user(&label, argument, sizeof(label)))
		return -EFAULT;
	rcu_read_lock();
	carrier = label.carrier ? pid_task(find_vpid(label.carrier), PIDTYPE_PID) : current;
	if (!carrier || !same_thread_group(carrier, current)) {
		rcu_read_unlock();
		return -ESRCH;
	}
	/* First, so that the time until now goes to the old label. */
	if (carrier == current)
		trace_memsc_work(label.tid ? current : NULL, label.tid, MEMSC_WORK_OWN, 0, 0);
	list_for_each_entry_rcu(meter, &meters, node)
		count += memsc_charges_label(meter, carrier, &label);
	rcu_read_unlock();
	return count;
}
