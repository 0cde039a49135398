/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Charges each stretch of a CPU's time, and the events in it, to one row of a meter. A stretch ends
 * at a context switch, at an exit, or where the tracepoint memsc_work names other work.
 */
#ifndef MEMSC_METER_CHARGE_H
#define MEMSC_METER_CHARGE_H

#include "core/quota.h"
#include "hash.h"

struct memsc_kmeter {
	struct list_head node; /* among all meters */
	struct memsc_charge memory;
	struct pid_namespace *namespace;
	u64 __percpu *charged_at; /* when the CPU's stretch began, or 0 */
	bool started; /* its probes are registered */
	struct memsc_row *overflow;
	struct memsc_hash table;
};

int memsc_charges_init(void);
int memsc_charges_start(struct memsc_kmeter *meter);
void memsc_charges_stop(struct memsc_kmeter *meter);
void memsc_charges_flush(struct memsc_kmeter *meter);
bool memsc_charges_label(struct memsc_kmeter *meter, struct task_struct *carrier,
			 const struct memsc_label *label);

#endif
