/* SPDX-License-Identifier: GPL-2.0 */
/* The layouts of structures that are private to the kernel, from its BTF. */
#ifndef MEMSC_LAYOUT_H
#define MEMSC_LAYOUT_H

long memsc_layout_offset(const char *structure, const char *name);

#endif
