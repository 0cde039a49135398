// SPDX-License-Identifier: MIT
/* Starts the scheduler when the program creates its first thread. */
#include <string.h>

#include "binding.h"
#include "broadcast.h"
#include "create.h"
#include "critical.h"
#include "device.h"
#include "exit.h"
#include "futexes.h"
#include "hints.h"
#include "intercept.h"
#include "monitor.h"
#include "spinlocks.h"
#include "switch.h"
#include "thread_table.h"

struct scheduler memsc_scheduler;

static void exit_detached(void *stack, size_t size)
{
	memsc_fiber_exit(0, stack, size);
}

static int bind_caller(void)
{
	struct memsc_fiber *self = current_fiber();
	int tid;

	if (self && self->fully_bound)
		return self->kernel_tid;
	self = memsc_enter_scheduler();
	if (!self)
		return *host_tid(host_self());
	tid = memsc_bind_self(self);
	memsc_leave_scheduler(self);
	return tid;
}

static bool name_thread(struct pthread *thread, char name[16], bool set)
{
	struct memsc_fiber *self = memsc_enter_scheduler(), *fiber = host_of(thread)->fiber;
	bool done;

	if (!self)
		return false;
	done = fiber && *host_tid(thread) && memsc_fiber_name(fiber, name, set);
	memsc_leave_scheduler(self);
	return done;
}

static const struct memsc_threads operations = {
	.call = memsc_intercept,
	.exit = exit_detached,
	.bind = bind_caller,
	.broadcast = memsc_broadcast,
	.name = name_thread,
};

/* Decides on the number of run queues, and on their kind of ring. */
static bool plan(struct scheduler *scheduler)
{
	unsigned int cpus = 0, ordinary = 0, runqueues = scheduler->settings.threads;
	struct memsc_info info;
	__u64 allowed[sizeof(info.cpus) / sizeof(*info.cpus)] = { 0 };

	if (memsc_device_ioctl(MEMSC_IOC_INFO, &info) || !(info.features & MEMSC_FEATURE_SHARED))
		return false;
	memsc_trap(__NR_sched_getaffinity, 0, sizeof(allowed), allowed);
	for (unsigned int cpu = 0; cpu < 8 * sizeof(allowed); cpu++) {
		cpus += allowed[cpu / 64] >> cpu % 64 & 1;
		ordinary += (allowed[cpu / 64] & ~info.cpus[cpu / 64]) >> cpu % 64 & 1;
	}
	if (scheduler->settings.one_per_cpu && cpus && cpus < runqueues)
		runqueues = cpus;
	scheduler->has_labels = info.features & MEMSC_FEATURE_METERS;
	scheduler->nr_runqueues = runqueues;
	scheduler->idle_runqueues = runqueues;
	scheduler->may_spin = runqueues <= cpus;
	/* A worker helps only from a core that no carrier needs. */
	scheduler->batches = ordinary < (scheduler->settings.always ? 1 : runqueues);
	return true;
}

/* The calling thread goes on as it is, with a fiber that is bound from the start. */
static struct memsc_fiber *adopt_main_thread(struct scheduler *scheduler)
{
	struct carrier *carrier = memsc_carrier_make();
	struct memsc_fiber *self = memsc_thread_table_add();

	scheduler->runqueues = reserve_memory(scheduler->nr_runqueues * sizeof(struct runqueue));
	if (!carrier || !self || !scheduler->runqueues || !memsc_futexes_init() ||
	    !memsc_hints_init())
		return NULL;
	memsc_carrier_add(carrier);
	self->thread = host_self();
	self->tid = self->kernel_tid = carrier->tid = *host_tid(self->thread);
	self->state = FIBER_BOUND;
	self->fully_bound = true;
	self->mask_stale = true;
	self->carrier = carrier;
	self->home = scheduler->runqueues;
	self->clear_tid = HOST_LIST_LOCK;
	scheduler->main_thread = self;
	return self;
}

/* There is one try for each process, since ordinary threads cannot join in later. */
static void start(const struct memsc_scheduling *settings)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned long epoch = memsc_epoch_begin();
	struct memsc_fiber *self;

	if (!epoch || epoch == scheduler->epoch)
		return;
	memset(scheduler, 0, sizeof(*scheduler));
	scheduler->epoch = epoch;
	scheduler->settings = *settings;
	scheduler->pid = (int)memsc_trap(__NR_getpid);
	scheduler->plain_switches = scheduler->has_fsgsbase = memsc_switch_has_fsgsbase();
	if (!plan(scheduler))
		return;
	self = adopt_main_thread(scheduler);
	if (!self)
		return;
	memsc_threads = &operations;
	memsc_spin_lock_watcher = memsc_spin_lock_event;
	memsc_critical_init();
	if (memsc_monitor_start(self->carrier))
		host_of(self->thread)->fiber = self;
}

int memsc_threads_create(const struct memsc_new_thread *new)
{
	struct memsc_fiber *self;
	int tid;

	if (!current_fiber() && host_thread_count() == 2)
		memsc_scheduling_start(this_thread(), start);
	self = memsc_enter_scheduler();
	if (!self)
		return 0;
	tid = memsc_fiber_create(self, new);
	memsc_leave_scheduler(self);
	return tid;
}
