/* SPDX-License-Identifier: GPL-2.0 */
/* A worker's life: it polls, runs jobs or sleeps, until its pool no longer needs it. */
#ifndef MEMSC_MAIN_LOOP_H
#define MEMSC_MAIN_LOOP_H

int memsc_worker_main(void *argument);

#endif
