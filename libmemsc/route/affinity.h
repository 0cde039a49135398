/* SPDX-License-Identifier: MIT */
/* Whether a thread is confined to the isolated CPUs, or to those of MEMSC_SPIN_CPUS. */
#ifndef MEMSC_AFFINITY_H
#define MEMSC_AFFINITY_H

#include "perthread.h"

/* The mode that the calling thread's affinity asks for, or @unknown if it may not be read now. */
memsc_hidden enum memsc_mode memsc_affinity_mode(enum memsc_mode unknown);

/* True if the thread has visibly left the CPUs that gave it @mode. Makes no system call. */
memsc_hidden bool memsc_affinity_left(enum memsc_mode mode);

#endif
