/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MEMSC_EXIT_H
#define MEMSC_EXIT_H

int memsc_exit_hook(void);
void memsc_exit_unhook(void);

#endif
