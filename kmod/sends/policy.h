/* SPDX-License-Identifier: GPL-2.0 */
/* When an outbox runs, and on which cores. A review decides that every few milliseconds. */
#ifndef MEMSC_SENDS_POLICY_H
#define MEMSC_SENDS_POLICY_H

#include "outbox.h"

enum memsc_bounce memsc_policy_start(struct memsc_sends *outbox, bool always);
void memsc_policy_review(struct work_struct *work);

#endif
