/* SPDX-License-Identifier: MIT */
/*
 * A scheduled thread waits in no kernel thread, so /proc does not show it. But it must be waiting if
 * nothing at all runs. This traps for its own calls, which would otherwise keep a worker awake.
 */
#ifndef DIFF_PARKED_H
#define DIFF_PARKED_H

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../../libmemsc/ring/arch.h"

static inline const char *task_file(long tasks, const char *tid, const char *name, char text[2048])
{
	char path[300];
	long fd, length;

	snprintf(path, sizeof(path), "%s/%s", tid, name);
	fd = memsc_trap(__NR_openat, tasks, path, O_RDONLY | O_CLOEXEC);
	length = memsc_trap(__NR_read, fd, text, 2047);
	memsc_trap(__NR_close, fd);
	text[length > 0 ? length : 0] = '\0';
	return text;
}

/*
 * The context switches so far of all threads but the caller's, or -1 unless they are all asleep and
 * one of them waits for a shared ring.
 */
static inline long switches_if_asleep(pid_t pid)
{
	char text[2048], list[4096] __attribute__((aligned(8)));
	long tasks, size, switches = 0;
	bool asleep = true, on_ring = false;

	snprintf(text, sizeof(text), "/proc/%d/task", pid);
	tasks = memsc_trap(__NR_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
	size = memsc_trap(__NR_getdents64, tasks, list, sizeof(list));
	for (long at = 0; asleep && at < size; at += ((struct dirent *)&list[at])->d_reclen) {
		const char *tid = ((struct dirent *)&list[at])->d_name, *field;

		if (*tid == '.' || atol(tid) == memsc_trap(__NR_gettid))
			continue;
		field = strstr(task_file(tasks, tid, "status", text), "\nvoluntary_ctxt_switches:");
		asleep = field && strstr(text, "State:\tS");
		switches += field ? atol(strchr(field, ':') + 1) : 0;
		task_file(tasks, tid, "stack", text);
		on_ring |= strstr(text, "memsc_enter") && !strstr(text, "memsc_transparent_sleep");
	}
	memsc_trap(__NR_close, tasks);
	return asleep && on_ring ? switches : -1;
}

static inline bool is_parked(pid_t pid)
{
	/* Long enough for a worker to stop polling. */
	struct timespec pause = { 0, 5000000 };
	long switches;

	memsc_trap(__NR_nanosleep, &pause, 0);
	switches = switches_if_asleep(pid);
	return switches >= 0 && switches == switches_if_asleep(pid);
}

#endif
