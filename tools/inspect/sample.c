// SPDX-License-Identifier: MIT
#include "sample.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"

/* The device is open only meanwhile, so that a watcher does not keep the module loaded. */
struct snapshot sample_take(pid_t pid)
{
	int device = open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);
	struct memsc_stat next = { .pid = pid };
	struct snapshot sample = { .time = (double)memsc_now() / MEMSC_SECOND };
	size_t room = 0;

	if (device < 0)
		die_errno("cannot open " MEMSC_DEVICE);
	do {
		next = (struct memsc_stat){ .pid = next.pid, .flags = pid ? 0 : MEMSC_STAT_NEXT };
		if (ioctl(device, MEMSC_IOC_STAT, &next)) {
			if (errno != ESRCH)
				die_errno("cannot read the module's counters");
			break;
		}
		if (sample.count == room) {
			room = 2 * room + 1;
			sample.processes =
				allocated(reallocarray(sample.processes, room, sizeof(next)));
		}
		sample.processes[sample.count++] = next;
	} while (!pid);
	close(device);
	return sample;
}

static int by_pid(const void *left, const void *right)
{
	return ((const struct memsc_stat *)left)->pid - ((const struct memsc_stat *)right)->pid;
}

const struct memsc_stat *sample_find(const struct snapshot *sample, pid_t pid)
{
	const struct memsc_stat wanted = { .pid = pid };

	if (!sample->count)
		return NULL;
	return bsearch(&wanted, sample->processes, sample->count, sizeof(wanted), by_pid);
}

/* The workers' time can step back as one of them exits. */
static void subtract(__u64 *counter, __u64 earlier)
{
	*counter = *counter > earlier ? *counter - earlier : 0;
}

struct memsc_stat sample_change(const struct snapshot *earlier, const struct memsc_stat *process)
{
	const struct memsc_stat *before = sample_find(earlier, process->pid);
	struct memsc_stat change = *process;

	if (!before || before->since != process->since)
		return change;
	subtract(&change.calls, before->calls);
	subtract(&change.batched, before->batched);
	subtract(&change.batches, before->batches);
	subtract(&change.enters, before->enters);
	subtract(&change.worker_ns, before->worker_ns);
	subtract(&change.deferred, before->deferred);
	subtract(&change.sender_ns, before->sender_ns);
	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++)
		subtract(&change.bounces[reason], before->bounces[reason]);
	return change;
}

void sample_add(struct memsc_stat *sum, const struct memsc_stat *part)
{
	sum->rings += part->rings;
	sum->workers += part->workers;
	sum->calls += part->calls;
	sum->batched += part->batched;
	sum->batches += part->batches;
	sum->enters += part->enters;
	sum->worker_ns += part->worker_ns;
	sum->deferred += part->deferred;
	sum->sender_ns += part->sender_ns;
	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++)
		sum->bounces[reason] += part->bounces[reason];
}
