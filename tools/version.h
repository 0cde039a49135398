/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_TOOLS_VERSION_H
#define MEMSC_TOOLS_VERSION_H

#define MEMSC_VERSION "0.1.0"

#endif
