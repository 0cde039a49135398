// SPDX-License-Identifier: MIT
#include "service.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "layout.h"
#include "program.h"

/* In simulated time that is 30 ms, which memsc needs to see that a server is the bottleneck. */
#define WARM_UP_NS bench_span(600000000)
#define QUICK_OPERATIONS 200

bool service_allow_descriptors(rlim_t count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= count)
		return true;
	limit.rlim_cur = count;
	if (limit.rlim_max < count)
		limit.rlim_max = count;
	return !setrlimit(RLIMIT_NOFILE, &limit);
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
	else if (service->place == SERVICE_ON_ONE_CPU)
		bench_pin(service->cpu);
	else
		bench_use_all_cpus();
	if (service->counted)
		setenv(MEMSC_STATS_VARIABLE, service->counts.id, 1);
	execv(arguments[0], arguments);
	die_errno("cannot run %s", arguments[0]);
}

/*
 * Starts a process that kills @server when the trial ends. The parent-death signal from
 * bench_fork() is not enough, because a server that changes its user loses it.
 */
static void kill_after_trial(pid_t server)
{
	struct pollfd ended[] = { { pidfd_open(server, 0), POLLIN },
				  { pidfd_open(getpid(), 0), POLLIN } };
	pid_t watcher;

	if (ended[0].fd < 0 || ended[1].fd < 0)
		die_errno("pidfd_open");
	watcher = fork();
	if (watcher < 0)
		die_errno("cannot fork");
	if (!watcher) {
		poll(ended, ARRAY_SIZE(ended), -1);
		pidfd_send_signal(ended[0].fd, SIGKILL, NULL, 0);
		_exit(0);
	}
	close(ended[0].fd);
	close(ended[1].fd);
}

void service_set_arguments(struct service *service, const char *const *arguments)
{
	for (size_t i = 0; arguments[i]; i++) {
		if (i == ARRAY_SIZE(service->argv) - 1)
			die("%s has too many arguments", arguments[0]);
		service->argv[i] = arguments[i];
	}
}

char *service_find(struct trial *trial, const char *file)
{
	char *path = layout_path(file);

	if (access(path, X_OK))
		trial_skip(trial, "%s is missing; make bench builds it", file);
	return path;
}

void service_launch(struct service *service, struct trial *trial, char *path, bool under_memsc,
		    const char *option)
{
	char *words[5];
	unsigned int count = 0;
	int input[2];

	if (under_memsc) {
		words[count++] = layout_path(LAYOUT_COMMAND);
		words[count++] = "run";
		if (option)
			words[count++] = (char *)option;
		words[count++] = "--";
	}
	words[count++] = path;
	if (!service_allow_descriptors(service->descriptors + SERVICE_SPARE_DESCRIPTORS))
		trial_skip(trial, "it needs %ld open files; see ulimit -Hn",
			   service->descriptors + SERVICE_SPARE_DESCRIPTORS);
	service->trial = trial;
	service->board = make_scoreboard();
	service->counted = under_memsc && trial_counts(trial);
	if (service->counted)
		service->counts = counts_share();
	if (pipe2(input, O_CLOEXEC))
		die_errno("pipe");
	service->pid = bench_fork();
	if (!service->pid)
		execute(service, replace_first_word((char *const *)service->argv, words, count),
			input[0]);
	close(input[0]);
	service->input = input[1];
	if (service->place == SERVICE_ON_ONE_CPU)
		kill_after_trial(service->pid);
}

void service_start(struct service *service, struct trial *trial, const struct variant *variant)
{
	service_launch(service, trial, service_find(trial, service->file), variant->data,
		       variant->data);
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

static void expect_all_running(const struct service *service)
{
	expect_running(service->pid, service->argv[0]);
	for (int i = 0; i < SERVICE_MAX_CLIENTS; i++)
		expect_running(service->clients[i], "a client");
}

static void pause_for(const struct service *service, int64_t since, const char *what)
{
	if (bench_now() - since > SERVICE_PATIENCE_S * 1000000000L)
		die("%s did not %s within %d s", service->argv[0], what, SERVICE_PATIENCE_S);
	bench_sleep(SERVICE_POLL_NS);
}

void service_pause(const struct service *service, int64_t since, const char *what)
{
	expect_all_running(service);
	pause_for(service, since, what);
}

static long progress(const struct service *service)
{
	long sum = 0;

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
	if (service->counted)
		bench_sum_calls(service->counts.stats, &service->forwarded, &service->calls);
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

void service_warm_up(struct service *service, long operations)
{
	service_await(service, operations);
	bench_sleep(WARM_UP_NS);
	read_calls(service);
}

void service_begin_window(struct service *service)
{
	trial_start(service->trial);
	service->window_began = bench_now();
	service->window_cpu_ns = service_cpu_ns(service);
	service->board->timing = true;
}

void service_end_window(struct service *service, long operations)
{
	int64_t cpu = service_cpu_ns(service) - service->window_cpu_ns;

	service->board->timing = false;
	if (!operations)
		die("%s has stalled", service->argv[0]);
	if (!trial_stop(service->trial, operations))
		return;
	trial_program_cpu(service->trial, cpu);
	service_count_calls(service);
	report_latency(service);
}

void service_time(struct service *service)
{
	long first;

	service_warm_up(service, 1);
	service_begin_window(service);
	first = progress(service);
	bench_sleep(SERVICE_WINDOW_NS);
	/* On a crowded machine, a quick run can pass with next to nothing done. */
	if (machine.quick)
		service_await(service, progress(service) + QUICK_OPERATIONS);
	expect_all_running(service);
	service_end_window(service, progress(service) - first);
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

void service_reap_clients(struct service *service)
{
	for (int i = 0; i < SERVICE_MAX_CLIENTS && service->clients[i]; i++) {
		for (int64_t since = bench_now(); !has_ended(service->clients[i]);)
			pause_for(service, since, "answer the last requests");
		bench_reap(service->clients[i], "a client");
		service->clients[i] = 0;
	}
}

void service_kill(struct service *service)
{
	expect_running(service->pid, service->argv[0]);
	if (kill(service->pid, SIGKILL) || waitpid(service->pid, NULL, 0) < 0)
		die_errno("cannot end %s", service->argv[0]);
}
