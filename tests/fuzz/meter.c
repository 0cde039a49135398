// SPDX-License-Identifier: MIT
/* Meters that follow a round's threads, and the requests that those make of them. */
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz.h"
#include "memsc_meter_abi.h"

#define ROOM 256

static void keep(int number, int fd)
{
	if (fd < 0 || dup2(fd, number) < 0)
		round_fail("cannot set a meter up: %s", strerror(errno));
	close(fd);
}

static void add_event(int number, int config, unsigned int column)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .config = config,
					      .inherit = 1,
					      .inherit_stat = one_in(2) };

	keep(number, syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0));
	if (ioctl(METER_FD, MEMSC_IOC_METER_ADD, &(struct memsc_meter_event){ number, column }))
		round_fail("cannot add an event: %s", strerror(errno));
}

/* Before the round drops root, since perf may give other users nothing. */
void meter_start(void)
{
	keep(METER_FD, ioctl(DEVICE_FD, MEMSC_IOC_OPEN_METER));
	add_event(MARK_FD, PERF_COUNT_SW_DUMMY, MEMSC_METER_FOLLOW);
	add_event(COUNTER_FD, ONE_OF(PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS), 0);
}

static void read_rows(int meter)
{
	struct memsc_meter_row rows[ROOM];
	struct memsc_meter_rows request = { one_in(16) ? world_edge() : (uintptr_t)rows,
					    one_in(4) ? below(ROOM) : ROOM, one_in(16) };

	for (int row = ioctl(meter, MEMSC_IOC_METER_READ, &request); row-- > 0;)
		if (rows[row].work == MEMSC_WORK_CALL && rows[row].calls)
			COUNT(metered);
}

void meter_abuse(void)
{
	/* A further meter is closed with the surplus descriptors, perhaps in mid-request. */
	int meter = one_in(8) ? device_ioctl(MEMSC_IOC_OPEN_METER, NULL) : METER_FD;
	struct memsc_meter_event event = {
		ONE_OF(MARK_FD, MARK_FD, COUNTER_FD, METER_FD, below(128), -1),
		one_in(4) ? below(MEMSC_METER_COLUMNS + 2) : MEMSC_METER_FOLLOW,
	};

	if (meter != METER_FD || one_in(4))
		ioctl(meter, MEMSC_IOC_METER_ADD, one_in(16) ? (void *)world_edge() : &event);
	ioctl(meter, MEMSC_IOC_METER_ANNOUNCE, ONE_OF(getpid(), getpid(), getppid(), world_edge()));
	read_rows(meter);
	if (one_in(64))
		close(ONE_OF(METER_FD, MARK_FD, COUNTER_FD));
}
