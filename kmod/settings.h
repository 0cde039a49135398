/* SPDX-License-Identifier: GPL-2.0 */
/* The module's parameters. */
#ifndef MEMSC_SETTINGS_H
#define MEMSC_SETTINGS_H

extern char *memsc_cpu_list;
extern unsigned int memsc_poll_us;
extern unsigned int memsc_scan_us;
extern unsigned int memsc_spin_us;
extern unsigned int memsc_max_workers;

#endif
