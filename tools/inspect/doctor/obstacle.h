/* SPDX-License-Identifier: MIT */
/* The remedies for the reasons, each an enum memsc_outcome, for which calls trap. */
#ifndef MEMSC_TOOLS_OBSTACLE_H
#define MEMSC_TOOLS_OBSTACLE_H

#include <stdbool.h>

#include "binary.h"
#include "finding.h"

#define HIDDEN_DEVICE_FIX                                                                                                  \
	"pass the device in, and restart: for a service with private-devices.conf; see \"Services\" in memsc-install(7). " \
	"For a container, with --device; see \"Containers\" in memsc-containers(7)"
#define LAUNCHER_FIX \
	"restart it with memsc run after any launcher, or with the drop-in service.conf; see \"Launchers\" in memsc(1)"

const char *obstacle_fix(unsigned int outcome);

/* For a kind that has a memsc_binary_obstacle(), and for stock musl where there is no patched one. */
const char *binary_fix(enum binary_kind kind);

/* Reports it as a problem, or as a note if sends can still be deferred. */
void report_obstacle(unsigned int outcome, bool spares_sends);

#endif
