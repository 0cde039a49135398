/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_PRELOAD_ASAN_H
#define MEMSC_PRELOAD_ASAN_H

#include "arch.h"

/* Initialises AddressSanitizer, if the program has it. For the first constructor. */
memsc_hidden void asan_start(void);

#endif
