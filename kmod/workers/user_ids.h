/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A worker's user ids between calls. Whoever has a thread's real or saved id may signal it, and so
 * kill the process. Nothing tells the module when a program changes its own ids.
 */
#ifndef MEMSC_USER_IDS_H
#define MEMSC_USER_IDS_H

#include "pool/worker.h"

void memsc_user_ids_hide(void);
void memsc_user_ids_show(void);
bool memsc_user_ids_are_stale(struct task_struct *worker);
void memsc_user_ids_refresh(struct memsc_worker *worker);

#endif
