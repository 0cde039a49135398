// SPDX-License-Identifier: MIT
#include "service.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "layout.h"
#include "program.h"

#define WARM_UP_NS 400000000
#define TIMED_NS 1000000000
#define POLL_NS 10000000
#define SPARE_DESCRIPTORS 100
#define QUICK_OPERATIONS 200

static void allow_descriptors(struct trial *trial, rlim_t count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= count)
		return;
	limit.rlim_cur = count;
	if (limit.rlim_max < count)
		limit.rlim_max = count;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		trial_skip(trial, "it needs %lu open files; see ulimit -Hn", count);
}

static struct scoreboard *make_scoreboard(void)
{
	int fd = open(SCOREBOARD_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, sizeof(struct scoreboard)))
		die_errno("cannot create %s", SCOREBOARD_FILE);
	close(fd);
	return scoreboard_open();
}

static __attribute__((noreturn)) void execute(struct service *service, char **arguments, int input)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (null < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		die_errno("cannot redirect %s", service->argv[0]);
	if (service->place == SERVICE_ON_WORKER_CPU)
		bench_pin(machine.worker_cpu);
	else if (service->place == SERVICE_ON_BOTH_CPUS)
		bench_use_both_cpus();
	else
		bench_use_all_cpus();
	if (strstr(service->file, SERVICE_TOOL("")))
		service_prepare_tool();
	if (service->counted)
		setenv(STATS_FILE_VARIABLE, service->stats.path, 1);
	execv(arguments[0], arguments);
	die_errno("cannot run %s", arguments[0]);
}

void service_start(struct service *service, struct trial *trial, const struct variant *variant)
{
	char *path = layout_path(service->file), *option = (char *)variant->data;
	char *words[] = { layout_path(LAYOUT_COMMAND), "run", option, "--", path };
	size_t count = option ? ARRAY_SIZE(words) : 1;
	int input[2];

	if (access(path, X_OK))
		trial_skip(trial, "%s is missing; make bench builds it", service->file);
	allow_descriptors(trial, service->descriptors + SPARE_DESCRIPTORS);
	service->trial = trial;
	service->board = make_scoreboard();
	service->counted = option && trial_counts(trial);
	if (service->counted) {
		char *directory = allocated(getcwd(NULL, 0));

		stats_file_create(&service->stats, directory);
		free(directory);
	}
	if (pipe2(input, O_CLOEXEC))
		die_errno("pipe");
	service->pid = bench_fork();
	if (!service->pid)
		execute(service,
			replace_first_word((char *const *)service->argv,
					   words + ARRAY_SIZE(words) - count, count),
			input[0]);
	close(input[0]);
	service->input = input[1];
}

static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

static void expect_running(pid_t child, const char *name)
{
	if (!child || !has_ended(child))
		return;
	bench_reap(child, name);
	die("%s ended too early", name);
}

static void expect_both_running(const struct service *service)
{
	expect_running(service->pid, service->argv[0]);
	expect_running(service->client, "the client");
}

static void pause_for(const struct service *service, int64_t since, const char *what)
{
	if (bench_now() - since > SERVICE_PATIENCE_S * 1000000000L)
		die("%s did not %s within %d s", service->argv[0], what, SERVICE_PATIENCE_S);
	bench_sleep(POLL_NS);
}

void service_pause(const struct service *service, int64_t since, const char *what)
{
	expect_both_running(service);
	pause_for(service, since, what);
}

static long progress(const struct service *service)
{
	long sum = 0;

	if (service->progress)
		return service->progress();
	for (int lane = 0; lane < SCOREBOARD_LANES; lane++)
		sum += scoreboard_lane(service->board, lane);
	return sum;
}

void service_await(struct service *service, long operations)
{
	for (int64_t since = bench_now(); progress(service) < operations;)
		service_pause(service, since, "get its work done");
}

int64_t service_cpu_ns(const struct service *service)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(service->pid, &clock) || clock_gettime(clock, &used))
		die("cannot read the CPU time of %s", service->argv[0]);
	return used.tv_sec * 1000000000L + used.tv_nsec;
}

static void read_calls(struct service *service)
{
	struct memsc_stats stats;

	if (!service->counted)
		return;
	if (pread(service->stats.fd, &stats, sizeof(stats), 0) != sizeof(stats))
		die_errno("cannot read %s", service->stats.path);
	bench_sum_calls(&stats, &service->forwarded, &service->calls);
}

void service_count_calls(struct service *service)
{
	uint64_t forwarded = service->forwarded, calls = service->calls;

	read_calls(service);
	trial_forwarded(service->trial, service->forwarded - forwarded, service->calls - calls);
}

static void report_latency(const struct service *service)
{
	long sampled = service->board->sampled, count = 0;
	double *latencies = allocated(calloc(SCOREBOARD_LATENCIES, sizeof(*latencies)));

	/* A slot may have been taken but not filled yet. */
	for (long i = 0; i < sampled && i < SCOREBOARD_LATENCIES; i++)
		if (service->board->latencies[i])
			latencies[count++] = (double)service->board->latencies[i];
	if (count) {
		bench_sort(latencies, count);
		trial_p99(service->trial, latencies[(count * 99 + 99) / 100 - 1]);
	}
	free(latencies);
}

void service_time(struct service *service)
{
	long first, last;
	int64_t cpu;

	service_await(service, 1);
	bench_sleep(bench_span(WARM_UP_NS));

	first = progress(service);
	read_calls(service);
	cpu = service_cpu_ns(service);
	service->board->timing = true;
	trial_start(service->trial);
	bench_sleep(bench_span(TIMED_NS));
	/* On a crowded machine, a quick run can pass with next to nothing done. */
	if (machine.quick)
		service_await(service, progress(service) + QUICK_OPERATIONS);
	last = progress(service);
	expect_both_running(service);
	if (last == first)
		die("%s has stalled", service->argv[0]);
	trial_stop(service->trial, last - first);
	service->board->timing = false;
	trial_program_cpu(service->trial, service_cpu_ns(service) - cpu);
	service_count_calls(service);
	report_latency(service);
}

void service_stop(struct service *service)
{
	service->board->over = true;
	close(service->input);
}

void service_reap(struct service *service)
{
	for (int64_t since = bench_now(); !has_ended(service->pid);)
		pause_for(service, since, "finish");
	bench_reap(service->pid, service->argv[0]);
}
