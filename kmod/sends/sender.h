/* SPDX-License-Identifier: GPL-2.0 */
/* A sender: the part of a dedicated core's scanner that transmits for the outboxes assigned to it. */
#ifndef MEMSC_SENDS_SENDER_H
#define MEMSC_SENDS_SENDER_H

#include "outbox.h"

void memsc_senders_init(void);

/* For the scanner. */
void memsc_sender_set_task(int cpu, struct task_struct *task);
bool memsc_sender_has_outboxes(int cpu);
bool memsc_sender_pass(int cpu);

/* For an outbox. */
bool memsc_sender_exists(int cpu, bool patient);
bool memsc_sender_is_serving(int cpu);
bool memsc_sender_assign(struct memsc_assignment *assignment, int cpu);
void memsc_sender_dismiss(struct memsc_assignment *assignment);
bool memsc_sender_is_in_pass(const struct memsc_assignment *assignment);
u64 memsc_sender_lost_ns(int cpu);
void memsc_sender_rescue(int cpu);

#endif
