// SPDX-License-Identifier: MIT
/*
 * The kernel times each CPU's idle periods exactly. /proc/stat shows them to anyone, in steps of
 * 10 ms; /proc/timer_list shows the nanoseconds, to root.
 */
#include "load.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"

static bool exact;
static int64_t busy_by_cpu[CPU_SETSIZE];

static int64_t tick_ns(void)
{
	return 1000000000 / sysconf(_SC_CLK_TCK);
}

static int64_t busy_in_ticks(void)
{
	enum {
		IDLE = 3,
		IOWAIT = 4,
		STEAL = 7
	};
	int64_t now = bench_now(), total = 0;
	FILE *file = fopen("/proc/stat", "re");
	char line[256], *at;

	/* The first line has the sums. */
	if (!file || !fgets(line, sizeof(line), file))
		die_errno("cannot read /proc/stat");
	while (fgets(line, sizeof(line), file) && !strncmp(line, "cpu", strlen("cpu"))) {
		int64_t *busy = &busy_by_cpu[strtol(line + strlen("cpu"), &at, 10) % CPU_SETSIZE];

		*busy = now;
		for (int field = 0; field <= STEAL; field++) {
			int64_t ticks = strtoll(at, &at, 10);

			if (field == IDLE || field == IOWAIT || field == STEAL)
				*busy -= ticks * tick_ns();
		}
		total += *busy;
	}
	fclose(file);
	return total;
}

/*
 * Interrupts every CPU, because /proc/timer_list leaves out an idle period that has not ended.
 * Opening a perf event on a CPU makes the kernel send it an interrupt.
 */
static bool interrupt_all_cpus(void)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(clock),
		.config = PERF_COUNT_SW_CPU_CLOCK,
	};
	long left = sysconf(_SC_NPROCESSORS_ONLN), configured = sysconf(_SC_NPROCESSORS_CONF);

	for (int cpu = 0; cpu < configured; cpu++)
		left -= !close((int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, 0));
	return !left;
}

static bool read_field(const char *line, const char *name, int64_t *value)
{
	if (strncmp(line, name, strlen(name)) != 0)
		return false;
	*value = strtoll(strchr(line, ':') + 1, NULL, 10);
	return true;
}

/*
 * Reads /proc/timer_list; false if that is not available. A CPU's idle time there is as of its
 * idle_entrytime, when it last entered or left idle. If that was before the interrupt, the CPU has
 * been busy since.
 */
static bool read_exactly(struct load *load)
{
	int64_t now = bench_now(), total = 0, idle = 0, busy_cpus = 0, cpu = 0, value;
	FILE *file = interrupt_all_cpus() ? fopen("/proc/timer_list", "re") : NULL;
	char line[256];

	if (!file)
		return false;
	while (fgets(line, sizeof(line), file)) {
		if (read_field(line, "cpu:", &value)) {
			cpu = value % CPU_SETSIZE;
		} else if (read_field(line, "  .idle_entrytime", &value)) {
			busy_by_cpu[cpu] = value > now ? value : now;
			total += busy_by_cpu[cpu];
			busy_cpus += value <= now;
		} else if (read_field(line, "  .idle_sleeptime", &value) ||
			   read_field(line, "  .iowait_sleeptime", &value)) {
			busy_by_cpu[cpu] -= value;
			idle += value;
		} else if (!strncmp(line, "Tick Device", strlen("Tick Device"))) {
			break;
		}
	}
	fclose(file);
	load->at_call = total - idle;
	load->at_return = load->at_call + busy_cpus * (bench_now() - now);
	return idle;
}

int64_t load_init(void)
{
	exact = read_exactly(&(struct load){ 0 });
	return exact ? 1 : tick_ns();
}

struct load load_read(void)
{
	struct load load;

	if (!exact)
		load.at_call = load.at_return = busy_in_ticks();
	else if (!read_exactly(&load))
		die_errno("cannot read the CPUs' idle times");
	return load;
}

int64_t load_cpu_busy_ns(int cpu)
{
	return busy_by_cpu[cpu];
}
