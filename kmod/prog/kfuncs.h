/* SPDX-License-Identifier: GPL-2.0 */
/* The functions of memsc_pass.h. Outside a pass they do nothing. */
#ifndef MEMSC_PROG_KFUNCS_H
#define MEMSC_PROG_KFUNCS_H

int memsc_kfuncs_register(void);

#endif
