// SPDX-License-Identifier: MIT
/* A trial of a server: finds it, gives out the cores, starts it and times it under load. */
#include "server.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "generator.h"
#include "load.h"
#include "namespaces.h"
#include "placement.h"
#include "program.h"

#define QUICK_CONNECTIONS 8
/* In the working directory, so that every trial of a benchmark gets the same rate. */
#define CAPACITY_FILE "capacity"
#define START_STEP_NS 10000000
#define START_STEPS 20
#define RIVAL_STEP 100
/* A step that takes longer than this was preempted, and does not count as running. */
#define RIVAL_LONGEST_STEP_NS 3000

struct server_session {
	struct trial *trial;
	const struct workload *workload;
	char *path;
	double rate; /* requests a second, or 0 for as many as the server takes */
	int windows;
	bool timed; /* the window counts as the trial's result */
	bool only_counted;
};

static char *find_server(struct trial *trial, const struct server *server)
{
	char *command[] = { (char *)server->program, NULL };
	struct program program;

	if (server->fetched)
		use_fetched_packages(server->fetched);
	if (server->file)
		return service_find(trial, server->file);
	/* Debian leaves this out of an ordinary user's PATH. */
	setenv("PATH", format("%s:/usr/sbin", getenv("PATH") ?: "/usr/bin"), 1);
	if (program_find(&program, command))
		trial_skip(trial, "%s is not in PATH; install it, on Debian with 'apt install %s'",
			   server->program, server->package);
	return program.path;
}

/* How long each of the other programs of CORES_BUSY has run. */
static _Atomic int64_t *rivals_ns[CPU_SETSIZE];
static int rival_count;

/*
 * Starts a process that computes on @cpu. It measures its own running time, since another process
 * would see that only as of the last tick.
 */
static void keep_busy(int cpu)
{
	_Atomic int64_t *ran = bench_shared(sizeof(*ran));

	rivals_ns[rival_count++] = ran;
	if (bench_fork())
		return;
	bench_pin(cpu);
	for (int64_t before = bench_now(), now;; before = now) {
		for (volatile int i = 0; i < RIVAL_STEP; i++)
			;
		now = bench_now();
		if (now - before < RIVAL_LONGEST_STEP_NS)
			*ran += now - before;
	}
}

static void arrange_cores(struct trial *trial, enum server_cores cores)
{
	if (cores == CORES_ONE) {
		placement.server = machine.worker_cpu;
		placement.clients[0] = machine.caller_cpu;
		placement.client_count = 1;
	} else if (placement.shortage && !machine.quick) {
		trial_skip(trial, "%s", placement.shortage);
	}
	if (cores == CORES_RPS && !use_loopback_with_rps(placement.clients, placement.client_count))
		trial_skip(trial, "only root can set RPS up");
	for (int i = 0; cores == CORES_BUSY && i < placement.dedicated_count; i++)
		keep_busy(placement.dedicated[i]);
	bench_pin(placement.clients[placement.client_count - 1]);
}

/* Pins an I/O thread to each dedicated core; the scheduler would not move them to isolated ones. */
static void pin_io_threads(const struct instance *instance)
{
	const char *name = instance->workload->server->io_thread_name;
	char *tasks = format("/proc/%d/task", instance->service.pid);
	DIR *threads = opendir(tasks);
	struct dirent *entry;
	int pinned = 0;

	if (!threads)
		die_errno("%s", tasks);
	while ((entry = readdir(threads)) && pinned < instance->io_threads) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
		cpu_set_t cpu = { 0 };

		if (!thread || !service_field(format("%s/%d/comm", tasks, thread), name))
			continue;
		CPU_SET(placement.dedicated[pinned], &cpu);
		if (sched_setaffinity(thread, sizeof(cpu), &cpu))
			die_errno("cannot move an I/O thread to a dedicated core");
		pinned++;
	}
	closedir(threads);
	if (pinned < instance->io_threads)
		die("the server has started %d I/O threads, not %d", pinned, instance->io_threads);
}

static void start(struct instance *instance, const struct server_session *session,
		  enum server_mode mode)
{
	const struct workload *workload = session->workload;
	struct service *service = &instance->service;
	int connection;

	instance->workload = workload;
	instance->port = service_port();
	instance->connections = workload->connections ?: SERVER_CONNECTIONS;
	if (machine.quick && instance->connections > QUICK_CONNECTIONS)
		instance->connections = QUICK_CONNECTIONS;
	if (mode == SERVER_IO_THREADS || mode == SERVER_IO_THREADS_READING)
		instance->io_threads = placement.dedicated_count;
	instance->io_threads_read = mode == SERVER_IO_THREADS_READING;
	service->place = SERVICE_ON_ONE_CPU;
	service->cpu = placement.server;
	service->descriptors = instance->connections;
	workload->server->configure(instance);
	service_launch(service, session->trial, session->path, mode == SERVER_MEMSC,
		       workload->option);

	connection = service_connect(service);
	workload->server->populate(instance, connection);
	close(connection);
	if (instance->io_threads)
		pin_io_threads(instance);
}

/* Each CPU's busy time, as of the load_read() that began at @time. */
struct reading {
	int64_t time;
	int64_t server_ns; /* with the dedicated cores */
	int64_t client_ns[SERVICE_MAX_CLIENTS];
	int64_t rivals_lost_ns; /* how long the programs of CORES_BUSY have not run */
};

static struct reading last_reading(int64_t time)
{
	struct reading reading = { time, load_cpu_busy_ns(placement.server) };

	for (int i = 0; i < placement.dedicated_count; i++)
		if (placement.dedicated[i] != placement.server)
			reading.server_ns += load_cpu_busy_ns(placement.dedicated[i]);
	for (int i = 0; i < placement.client_count; i++)
		reading.client_ns[i] = load_cpu_busy_ns(placement.clients[i]);
	for (int i = 0; i < rival_count; i++)
		reading.rivals_lost_ns += bench_now() - *rivals_ns[i];
	return reading;
}

static void report_load(struct trial *trial, struct reading first, struct reading last)
{
	double span = (double)(last.time - first.time);
	int64_t busiest = 0;

	for (int i = 0; i < placement.client_count; i++)
		if (last.client_ns[i] - first.client_ns[i] > busiest)
			busiest = last.client_ns[i] - first.client_ns[i];
	trial_server_load(trial, (double)(last.server_ns - first.server_ns) / span,
			  (double)busiest / span);
	if (rival_count)
		trial_value(trial,
			    100 * (double)(last.rivals_lost_ns - first.rivals_lost_ns) / span);
}

/* Returns the requests a second. */
static double time_window(const struct server_session *session, struct service *service,
			  struct generator *generator)
{
	int64_t now = bench_now();
	struct reading first;
	double rate, requests;

	service_begin_window(service);
	first = last_reading(now);
	bench_sleep(session->windows * SERVICE_WINDOW_NS);
	rate = generator_end_window(generator);
	now = bench_now();
	requests = rate * (double)(now - service->window_began) / 1e9;
	if (session->timed) {
		service_end_window(service, (long)(requests + 0.5) ?: 1);
		report_load(session->trial, first, last_reading(now));
	}
	return rate;
}

/*
 * Waits until a dedicated core is at work, or for 0.2 s. memsc samples a server's calls, so it can
 * take longer than a simulated warm-up to start deferring.
 */
static void await_dedicated_core(void)
{
	int64_t before = 0;

	for (int step = 0; step <= START_STEPS; step++) {
		int64_t busy = 0;

		load_read();
		for (int i = 0; i < placement.dedicated_count; i++)
			busy += load_cpu_busy_ns(placement.dedicated[i]);
		if (step && busy - before > START_STEP_NS / 4)
			return;
		before = busy;
		bench_sleep(START_STEP_NS);
	}
}

static double serve(const struct server_session *session, enum server_mode mode)
{
	const struct server *server = session->workload->server;
	struct instance instance = { 0 };
	struct service *service = &instance.service;
	struct generator *generator;
	double rate = 0;
	int rounds;

	start(&instance, session, mode);
	generator = generator_start(&instance, placement.clients, placement.client_count,
				    session->rate);
	if (mode == SERVER_MEMSC && machine.simulated && !machine.quick)
		await_dedicated_core();
	/* A connection's first requests cost more. With many, they outlast the usual warm-up. */
	rounds = instance.connections > SERVER_CONNECTIONS && !session->only_counted ? 3 : 1;
	service_warm_up(service,
			rounds * instance.connections + bench_size(server->warm_up_requests));
	if (session->only_counted) {
		bench_sleep(SERVICE_WINDOW_NS / 2);
		service_count_calls(service);
	} else {
		rate = time_window(session, service, generator);
	}
	generator_stop(generator);
	if (server->check)
		server->check(&instance);
	service_kill(service);
	return rate;
}

static double native_capacity(struct server_session session)
{
	session.timed = session.only_counted = false;
	session.windows = 1;
	if (access(CAPACITY_FILE, F_OK))
		make_text_file(CAPACITY_FILE, format("%f", serve(&session, SERVER_NATIVE)));
	return strtod(service_field(CAPACITY_FILE, ""), NULL);
}

void run_server(struct trial *trial, const struct variant *variant)
{
	const struct workload *workload = variant->data;
	struct server_session session = {
		.trial = trial,
		.workload = workload,
		.path = find_server(trial, workload->server),
		.windows = machine.simulated ? workload->windows ?: 1 : 1,
		.timed = true,
		/* The discarded round only counts calls, as each trial warms its own server up. */
		.only_counted = trial_round(trial) < 0,
	};

	if (session.only_counted && variant->parameter != SERVER_MEMSC)
		return;
	arrange_cores(trial, workload->cores);
	if (workload->load_percent)
		session.rate = native_capacity(session) * workload->load_percent / 100;
	serve(&session, variant->parameter);
}
