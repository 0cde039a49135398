/* SPDX-License-Identifier: MIT */
/* Turns the test of fastpath.h off while the router must see every call, and on again. */
#ifndef MEMSC_FASTPATH_SWITCH_H
#define MEMSC_FASTPATH_SWITCH_H

#include "perthread.h"

/* True while the process defers sends. Hosts must then offer every send and close. */
extern memsc_hidden bool memsc_deferring;

/* For when the router has started, or M:N threads have opened the device. */
memsc_hidden void memsc_fastpath_update(void);

memsc_hidden void memsc_set_deferring(bool deferring);
memsc_hidden void memsc_set_forwarding(struct memsc_thread *thread, bool forwards);

#endif
