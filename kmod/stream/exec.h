/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An exec kills the workers, and waits for them while the old memory and descriptors are still
 * there. They use that time to finish the ordered calls of the thread that execs, up to the first
 * that bounces or would wait for another party.
 */
#ifndef MEMSC_EXEC_H
#define MEMSC_EXEC_H

struct memsc_worker;

void memsc_exec_finish_rings(struct memsc_worker *worker);

#endif
