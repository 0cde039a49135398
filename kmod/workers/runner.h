/* SPDX-License-Identifier: GPL-2.0 */
/* A runner: a worker on a further dedicated core, which runs only unordered calls. */
#ifndef MEMSC_RUNNER_H
#define MEMSC_RUNNER_H

#include "pool/pool.h"

void memsc_runner_step(struct memsc_worker *worker);

#endif
