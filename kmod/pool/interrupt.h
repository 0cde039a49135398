/* SPDX-License-Identifier: GPL-2.0 */
/* Breaks a worker's interruptible wait, as a signal would, but with nothing to deliver. */
#ifndef MEMSC_INTERRUPT_H
#define MEMSC_INTERRUPT_H

#include "worker.h"

void memsc_interrupt_init(struct memsc_interrupt *interrupt);
void memsc_interrupt_destroy(struct memsc_interrupt *interrupt);
void memsc_interrupt_send(struct task_struct *task);

#endif
