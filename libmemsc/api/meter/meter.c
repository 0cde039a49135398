// SPDX-License-Identifier: MIT
/* The functions of memsc.h for meters. */
#include <errno.h>
#include <stdlib.h>

#include "counters.h"
#include "device.h"
#include "usage.h"

struct memsc_meter {
	struct counter_set counters;
	int *pids;
	size_t nr_pids;
	/* A reading touches only as much of these as it needs. */
	struct memsc_meter_row rows[MEMSC_METER_ENTRIES];
	struct memsc_usage usage[MEMSC_METER_ENTRIES];
};

static void restore_errno(const int *saved)
{
	errno = *saved;
}

#define KEEP_ERRNO const int saved_errno __attribute__((cleanup(restore_errno))) = errno

/* Returns the number of rows, or -errno. */
static long take_rows(struct memsc_meter *meter)
{
	struct memsc_meter_rows request = { (uintptr_t)meter->rows, MEMSC_METER_ENTRIES, 0 };

	return memsc_trap(__NR_ioctl, meter->counters.meter, MEMSC_IOC_METER_READ, &request);
}

/* Drops what has been counted so far, which covers only some of the threads or events. */
static void restart(struct memsc_meter *meter)
{
	take_rows(meter);
	memsc_counters_missed(&meter->counters);
}

int memsc_meter_add_process(struct memsc_meter *meter, int pid)
{
	KEEP_ERRNO;
	int *pids, error;

	if (!meter || pid < 0)
		return -EINVAL;
	pid = pid ?: (int)memsc_trap(__NR_getpid);
	pids = reallocarray(meter->pids, meter->nr_pids + 1, sizeof(*pids));
	if (!pids)
		return -ENOMEM;
	meter->pids = pids;
	error = memsc_counters_open(&meter->counters, pid);
	if (error)
		return error;
	pids[meter->nr_pids++] = pid;
	/* This fails for a process without rings, which has no scheduler to tell. */
	memsc_trap(__NR_ioctl, meter->counters.meter, MEMSC_IOC_METER_ANNOUNCE, pid);
	restart(meter);
	return 0;
}

int memsc_meter_open(struct memsc_meter **meter, int pid)
{
	KEEP_ERRNO;
	struct memsc_meter *fresh;
	int fd, error;

	if (!meter)
		return -EINVAL;
	error = memsc_device_open();
	fd = error ?: (int)memsc_device_ioctl(MEMSC_IOC_OPEN_METER, NULL);
	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTTY ? -ENODEV : fd;
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh) {
		memsc_trap(__NR_close, fd);
		return -ENOMEM;
	}
	memsc_counters_init(&fresh->counters, fd);
	error = memsc_meter_add_process(fresh, pid);
	if (error)
		memsc_meter_close(fresh);
	else
		*meter = fresh;
	return error;
}

int memsc_meter_add_event(struct memsc_meter *meter, const struct perf_event_attr *event)
{
	KEEP_ERRNO;
	int index = meter && event ? memsc_counters_add(&meter->counters, event) : -EINVAL;

	if (index < 0)
		return index;
	for (size_t i = 0; i < meter->nr_pids; i++) {
		int error = memsc_counters_open(&meter->counters, meter->pids[i]);

		if (error && error != -ESRCH) {
			memsc_counters_drop_last(&meter->counters);
			return error;
		}
	}
	restart(meter);
	return index;
}

int memsc_meter_read(struct memsc_meter *meter, struct memsc_reading *reading)
{
	KEEP_ERRNO;
	long count = meter && reading ? take_rows(meter) : -EINVAL;

	if (count < 0)
		return (int)count;
	*reading = (struct memsc_reading){
		.rows = meter->usage,
		.count = memsc_usage_from_rows(meter->usage, meter->rows, count),
		.partial_events = memsc_counters_missed(&meter->counters),
		.sender_events = meter->counters.senders_counted,
	};
	return 0;
}

void memsc_meter_close(struct memsc_meter *meter)
{
	KEEP_ERRNO;

	if (!meter)
		return;
	memsc_counters_free(&meter->counters);
	memsc_trap(__NR_close, meter->counters.meter);
	free(meter->pids);
	free(meter);
}
