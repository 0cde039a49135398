/* SPDX-License-Identifier: MIT */
/* Changes to the machine that only a trial and its children see. They need root. */
#ifndef MEMSC_BENCH_NAMESPACES_H
#define MEMSC_BENCH_NAMESPACES_H

#include <stdbool.h>

/*
 * Lays the packages that the build has unpacked for @entry over /usr, as if they were installed.
 * Does nothing where there are none, as in an installed copy, or for a user who may not mount.
 */
void use_fetched_packages(const char *entry);

/* Enters a new network namespace, whose loopback packets @cpus receive. False if not permitted. */
bool use_loopback_with_rps(const int *cpus, int count);

#endif
