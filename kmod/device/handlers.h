/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MEMSC_HANDLERS_H
#define MEMSC_HANDLERS_H

int memsc_handlers_hook(void);
void memsc_handlers_unhook(void);

#endif
