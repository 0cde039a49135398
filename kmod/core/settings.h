/* SPDX-License-Identifier: GPL-2.0 */
/* The module's parameters, but for the dedicated cores and those of the allow-list. */
#ifndef MEMSC_SETTINGS_H
#define MEMSC_SETTINGS_H

#include <linux/types.h>

extern unsigned int memsc_poll_us;
extern unsigned int memsc_scan_us;
extern unsigned int memsc_gap_us;
extern bool memsc_watch;
extern bool memsc_defer_sends;
extern unsigned int memsc_spin_us;
extern unsigned int memsc_max_workers;
extern unsigned int memsc_user_rings;
extern unsigned int memsc_user_workers;
extern unsigned int memsc_user_memory_kb;

#endif
