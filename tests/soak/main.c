// SPDX-License-Identifier: MIT
/*
 * The soak test: mixed load while processes are killed and the module is reloaded, then a crowd
 * and a flood. Nothing may be lost, leaked or left hanging.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "soak.h"

/* A run of another length keeps these rates. */
#define FULL_SECONDS 1800
#define FULL_RELOADS 200
#define KILLS_PER_RELOAD 50

#define STEADY_PROCESSES 2
#define FLOODERS 2
#define CROWD 500

/* Every process but this one is in there, so all that the module allocates is charged to it. */
#define GROUP "/sys/fs/cgroup/soak"
/* Each CPU may keep a few charged pages in stock. */
#define LEAK_LIMIT (1 << 20)

struct totals *totals;

/* Returns 0 in the child. */
static pid_t start(void)
{
	uint64_t seed = random_bits();
	pid_t child;

	fflush(stdout);
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		seed_thread(seed);
		write_text(GROUP "/cgroup.procs", "0");
	}
	return child;
}

#define RUN(call)                      \
	({                             \
		pid_t child = start(); \
		if (!child) {          \
			call;          \
			exit(0);       \
		}                      \
		child;                 \
	})

static void give_up(int signal)
{
	(void)signal;
	show_tasks();
	errx(1, "a process hangs");
}

static void wind_watchdog(void)
{
	alarm(patience_ns() / 1000000000);
}

/* @child may be -1, for any. */
static void reap(pid_t child, int wanted)
{
	int status = -1;

	wind_watchdog();
	waitpid(child, &status, 0);
	alarm(0);
	CHECK(status == wanted, "a process has ended with status %#x", status);
}

static void await_ready(int fd, int count)
{
	char byte;

	while (count--) {
		wind_watchdog();
		CHECK(read(fd, &byte, 1) == 1, "a process has failed to start");
	}
	alarm(0);
}

static void stop_all(int count)
{
	totals->stop = true;
	while (count--)
		reap(-1, 0);
	totals->stop = false;
	CHECK(comes_true(module_is_unused), "the module is still in use");
}

static bool victim_is_busy(void)
{
	return totals->confirmed;
}

/* Returns whether it had calls in flight. */
static bool kill_one(void)
{
	int journal = open(".", O_TMPFILE | O_RDWR | O_APPEND, 0600);
	int signal = ONE_OF(SIGKILL, SIGKILL, SIGTERM);
	pid_t victim;

	totals->posted = totals->confirmed = 0;
	sends_connect(&totals->stream);
	victim = RUN(load_victim(journal));
	/* The others are hit while they register, or start their workers. */
	if (!one_in(4))
		CHECK(comes_true(victim_is_busy), "a new process gets no call through");
	usleep(below(5000));
	if (signal == SIGKILL && one_in(4)) {
		kill(victim, SIGSTOP);
		usleep(below(1000));
	}
	kill(victim, signal);
	reap(victim, signal);
	journal_check(journal);
	close(journal);
	wind_watchdog();
	sends_check(&totals->stream);
	alarm(0);
	return totals->posted > totals->confirmed;
}

static void reload(void)
{
	CHECK(!system("memsc-load"), "cannot reload the module");
}

static void churn(unsigned int seconds)
{
	unsigned int reloads = ((uint64_t)seconds * FULL_RELOADS + FULL_SECONDS - 1) / FULL_SECONDS;
	uint64_t began = clock_ns(), kills = reloads * KILLS_PER_RELOAD, in_flight = 0, done = 0;

	for (unsigned int cycle = 0; cycle < reloads; cycle++) {
		for (int i = 0; i < STEADY_PROCESSES; i++)
			RUN(load_steady());
		RUN(load_sends());
		for (int i = 0; i < KILLS_PER_RELOAD; i++) {
			uint64_t due = began + seconds * 1000000000ULL / kills * ++done;
			uint64_t now = clock_ns();

			if (now < due)
				usleep((due - now) / 1000);
			in_flight += kill_one();
		}
		stop_all(STEADY_PROCESSES + 1);
		reload();
	}
	printf("%lu s: %u reloads, %lu kills (%lu with calls in flight), %lu MiB checked\n",
	       (clock_ns() - began) / 1000000000, reloads, kills, in_flight, totals->bytes >> 20);
	printf("the steady load made %lu calls through the module, and trapped %lu\n",
	       +totals->served, +totals->trapped);
	printf("%lu sends were deferred\n", +totals->deferred);
	CHECK(totals->deferred > kills, "too few sends have been deferred");
	CHECK(totals->served > 9 * totals->trapped, "too few calls have reached the module");
}

static void crowd(void)
{
	int ready[2], go[2];

	CHECK(!pipe(ready) && !pipe(go), "no pipe");
	for (int i = 0; i < CROWD; i++) {
		RUN((close(go[1]), load_member(ready[1], go[0])));
		await_ready(ready[0], 1);
	}
	close(go[1]);
	stop_all(CROWD);
	printf("%d processes were registered at once\n", CROWD);
	close(go[0]);
	close(ready[0]);
	close(ready[1]);
}

static void flood(void)
{
	int ready[2];

	CHECK(!pipe(ready), "no pipe");
	for (int i = 0; i < FLOODERS; i++)
		RUN(load_flood(ready[1]));
	await_ready(ready[0], FLOODERS);
	reap(RUN(load_modest()), 0);
	stop_all(FLOODERS);
	close(ready[0]);
	close(ready[1]);
}

static long charged(void)
{
	return read_number(GROUP "/memory.current", "");
}

static bool memory_is_back(void)
{
	write_text("/proc/sys/vm/drop_caches", "3");
	return charged() < LEAK_LIMIT;
}

static void prepare(void)
{
	char directory[] = "/tmp/soak-XXXXXX";

	require_guest();
	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (totals == MAP_FAILED || !mkdtemp(directory) || chdir(directory) ||
	    (mkdir(GROUP, 0755) && errno != EEXIST) || setenv("MEMSC_BACKEND", "kmod", 1))
		err(1, "cannot prepare");
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	signal(SIGALRM, give_up);
}

static __attribute__((noreturn)) void usage(int status)
{
	fputs("usage: soak [--seconds N] [--seed N]\n\n"
	      "Soaks the module, in a guest: by default, for 1800 s from a random seed.\n",
	      status ? stderr : stdout);
	exit(status);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "seconds", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	uint64_t seed = arc4random(), seconds = FULL_SECONDS;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 's')
			seed = parse_number("--seed", optarg, 0, INT64_MAX);
		else if (option == 't')
			seconds = parse_number("--seconds", optarg, 1, INT32_MAX);
		else
			usage(option == 'h' ? 0 : 2);
	}
	if (optind < argc)
		usage(2);

	prepare();
	printf("soaking for %lu s from seed %lu\n", seconds, seed);
	seed_thread(seed);
	churn(seconds);
	crowd();
	flood();
	CHECK(comes_true(memory_is_back), "%ld KiB are still charged", charged() >> 10);
	printf("%ld KiB are still charged to the processes' cgroup\n", charged() >> 10);
	return 0;
}
