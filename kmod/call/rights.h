/* SPDX-License-Identifier: GPL-2.0 */
/* Whether one thread may make a call in place of another. Unlike a worker, it adopts nothing. */
#ifndef MEMSC_RIGHTS_H
#define MEMSC_RIGHTS_H

#include <linux/types.h>

struct task_struct;

bool memsc_rights_match(struct task_struct *other);

#endif
