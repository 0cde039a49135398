/* SPDX-License-Identifier: MIT */
/* The file in which the routers of a tree of processes count their calls. */
#ifndef MEMSC_TOOLS_STATSFILE_H
#define MEMSC_TOOLS_STATSFILE_H

#include "stats.h"

#define STATS_FILE_VARIABLE "MEMSC_STATS_FILE"

struct stats_file {
	char *path;
	int fd;
};

/* Makes it below @parent, if that is not null. Dies on failure. */
void stats_file_create(struct stats_file *file, const char *parent);

/* Reads the counts and removes the file. False if something has damaged it. */
bool stats_file_collect(struct stats_file *file, struct memsc_stats *stats);

#endif
