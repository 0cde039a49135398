/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef MEMSC_VERSION_H
#define MEMSC_VERSION_H

#define MEMSC_VERSION "0.1.0"

#endif
