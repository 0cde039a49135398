/* SPDX-License-Identifier: MIT */
/* What the processor says about itself. */
#ifndef MEMSC_BENCH_PLATFORM_H
#define MEMSC_BENCH_PLATFORM_H

#include <jansson.h>

/* "simulated", "emulated", "KVM", "virtual" or "bare metal"; on arm64, "emulated" or "hardware". */
const char *platform_kind(void);

json_t *platform_processor(void);

#endif
