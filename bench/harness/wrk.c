// SPDX-License-Identifier: MIT
/* Times a web server under wrk. */
#include <signal.h>
#include <stdlib.h>

#include "service.h"

#define REPORT "wrk.out"

static char *client_counters;

/* wrk writes each request with one call, once the last has been answered. */
static long requests(void)
{
	const char *field = service_field(client_counters, "syscw:");

	if (!field)
		die("%s does not count writes", client_counters);
	return strtol(field, NULL, 10);
}

static void read_report(struct trial *trial)
{
	const char *field = service_field(REPORT, "Non-2xx or 3xx responses:");
	double latency;
	char *unit;

	if (field)
		die("the server has refused%s requests", field);
	field = service_field(REPORT, "Socket errors:");
	if (field)
		die("wrk has had errors:%s", field);
	field = service_field(REPORT, " 99%");
	if (!field)
		die("wrk has reported no latency");
	latency = strtod(field, &unit);
	trial_p99(trial, latency * (*unit == 'u' ? 1e3 : *unit == 'm' ? 1e6 : 1e9));
}

void service_time_wrk(struct service *service, const char *port, int connections)
{
	const char *wrk[] = {
		"wrk",		 "-t1",	      format("-c%d", connections),	     "-d1h",
		"--timeout=60s", "--latency", format("http://127.0.0.1:%s/0", port), NULL
	};

	close(service_connect(service));
	service->client = service_start_tool(service, wrk, REPORT);
	client_counters = format("/proc/%d/io", service->client);
	service->progress = requests;
	service_await(service, 3L * connections);
	service_time(service);
	kill(service->client, SIGINT);
	bench_reap(service->client, "wrk");
	service_kill(service->pid);
	read_report(service->trial);
}
