// SPDX-License-Identifier: MIT
#include "carrier.h"

#include <sched.h>

#include "changes.h"

/* The carrier and, below it, its stack, on which every signal's frame may pile up. */
#define CARRIER_SIZE (512 * 1024UL)

#define THREAD_FLAGS                                                                        \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID)

static void *mapping_of(struct carrier *carrier)
{
	return (char *)(carrier + 1) - CARRIER_SIZE;
}

struct carrier *memsc_carrier_make(void)
{
	char *mapping = reserve_memory(CARRIER_SIZE);
	struct carrier *carrier;

	if (!mapping)
		return NULL;
	carrier = (struct carrier *)(mapping + CARRIER_SIZE) - 1;
	host_init_thread(&carrier->thread);
	host_of(&carrier->thread)->fiber = &carrier->scheduler;
	carrier->scheduler.thread = &carrier->thread;
	carrier->scheduler.carrier = carrier;
	carrier->scheduler.critical = true;
	carrier->scheduler.is_scheduler = true;
	carrier->mask = UNKNOWN_MASK;
	return carrier;
}

void memsc_carrier_free(struct carrier *carrier)
{
	memsc_trap(__NR_munmap, mapping_of(carrier), CARRIER_SIZE);
}

void memsc_carrier_add(struct carrier *carrier)
{
	memsc_list_append(&memsc_scheduler.carriers, &carrier->link);
	memsc_scheduler.nr_carriers++;
}

void memsc_carrier_add_spare(struct carrier *carrier)
{
	memsc_list_insert(&memsc_scheduler.spares, &carrier->spare_link, NULL);
	carrier->is_spare = true;
}

int memsc_carrier_start(struct carrier *carrier, struct carrier *parent, int (*main)(void *))
{
	/* A broadcast reaches the parent either before the clone or after the child is listed. */
	signals_t mask = change_mask(SIG_SETMASK, ~0UL);
	bool spare = !carrier->fiber && carrier != memsc_scheduler.monitor;
	int tid;

	mutex_lock(&memsc_scheduler.carriers_lock);
	carrier->broadcasts = parent->broadcasts;
	tid = __clone_unrouted(main, carrier, THREAD_FLAGS, carrier, &carrier->tid,
			       &carrier->thread, NULL);
	if (tid > 0)
		memsc_carrier_add(carrier);
	if (tid > 0 && spare)
		memsc_carrier_add_spare(carrier);
	mutex_unlock(&memsc_scheduler.carriers_lock);
	change_mask(SIG_SETMASK, mask);
	return tid;
}

void memsc_carrier_exit(struct carrier *carrier)
{
	mutex_lock(&memsc_scheduler.carriers_lock);
	memsc_list_remove(&memsc_scheduler.carriers, &carrier->link);
	memsc_scheduler.nr_carriers--;
	if (memsc_scheduler.monitor == carrier)
		memsc_scheduler.monitor = NULL;
	mutex_unlock(&memsc_scheduler.carriers_lock);
	announce_change();
	/* A broadcast that was sent just now arrives as the first of these returns. */
	change_mask(SIG_SETMASK, IDLE_MASK);
	change_mask(SIG_SETMASK, ~0UL);
	host_exit_unmapping(mapping_of(carrier), CARRIER_SIZE);
	__builtin_unreachable();
}
