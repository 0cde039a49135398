/* SPDX-License-Identifier: MIT */
/* The checks of `memsc doctor`. Each prints its findings. */
#ifndef MEMSC_TOOLS_CHECKS_H
#define MEMSC_TOOLS_CHECKS_H

#include "interval.h"
#include "memsc_abi.h"
#include "program.h"
#include "subject.h"

/* Whether this process can use the module. If so, it fills @info. */
bool check_module(struct memsc_info *info);

void check_cores(const struct subject *subject, const struct memsc_info *info);
void check_policy(void);

/* Whether the subject's cpuset has a dedicated core. */
bool has_dedicated_core(const struct subject *subject, const struct memsc_info *info);

/* Whether the module's settings and the subject's limits let its sends be deferred. Returns that. */
bool check_sends(const struct subject *subject, const struct memsc_info *info);

/* Forwards a call from a child, which has this process's filters and tracers. */
void check_forwarding(void);

/* Whether the preload library can rewrite the system's glibc. */
void check_glibc(void);

void check_program(char *name);

/* If the subject has MEMSC_THREADS, whether that works for @program, or with null for any. */
void check_threads(const struct subject *subject, const struct program *program);

/* Whether @root and its descendants are on memsc. @busiest is the one that matters most. */
void check_processes(pid_t root, const struct subject *busiest);

/* A short look at the calls of a tree of processes. */
struct survey {
	struct interval interval;
	const char *uncounted; /* why trapped calls were not counted, or null */
	pid_t busiest; /* the root, unless another has made more calls */
	double busiest_load; /* its share of a core */
	double cpu; /* the seconds of all that were there from the start to the end */
};

struct survey survey_take(pid_t root);

/* What share of the calls memsc has served, and why no more. @can_defer is from check_sends(). */
void check_calls(const struct survey *survey, bool can_defer);

#endif
