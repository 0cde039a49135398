// SPDX-License-Identifier: MIT
/* The supervisor: starts rounds, stops and kills them, and checks what each has left behind. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz.h"

#define ROOT "/tmp"
#define MS 1000000ULL
#define READ_ALL_OF_LOG 3

struct tally *tally;

static uint64_t round_seed, kills;

static __attribute__((noreturn)) void fail(const char *problem)
{
	errx(1, "%s\nto repeat this %s round: --seed %lu --rounds 1", problem,
	     tally->wild ? "wild" : "tame", round_seed);
}

static void keep_at(int number, int fd, const char *what)
{
	if (fd < 0 || dup2(fd, number) < 0)
		err(1, "%s", what);
	close(fd);
}

static void map_tally(void)
{
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, TALLY_FD, 0);
	if (tally == MAP_FAILED)
		err(1, "cannot map the tally");
}

/* Whatever a round's calls turn into, they reach only what has been made for them. */
static void isolate(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (unshare(CLONE_NEWNS | CLONE_NEWNET) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		err(1, "cannot make namespaces");
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (ioctl(fd, SIOCSIFFLAGS, &loopback))
		err(1, "cannot bring the loopback up");
	close(fd);
}

static void prepare(void)
{
	sigset_t awaited;

	keep_at(SELF_FD, open("/proc/self/exe", O_PATH), "/proc/self/exe");
	keep_at(TALLY_FD, memfd_create("tally", 0), "memfd_create");
	if (ftruncate(TALLY_FD, sizeof(*tally)) || prctl(PR_SET_CHILD_SUBREAPER, 1))
		err(1, "cannot prepare");
	map_tally();
	tally->supervisor = getpid();
	isolate();
	program_load();
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	sigaddset(&awaited, SIGCONT);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
}

static bool takes_signal(int number, uint64_t ns)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	return sigtimedwait(&one, NULL, &(struct timespec){ ns / (1000 * MS), ns % (1000 * MS) }) >
	       0;
}

/* The kernel logs where a process has faulted. */
static void show_end_of_log(void)
{
	char text[1024];
	int length = klogctl(READ_ALL_OF_LOG, text, sizeof(text));

	fprintf(stderr, "%.*s", length < 0 ? 0 : length, text);
}

static void judge_status(int status)
{
	if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGQUIT))
		return;
	if (*tally->failure)
		fail(tally->failure);
	if (!status || tally->wild)
		return;
	show_end_of_log();
	fail(WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "a wrong exit status");
}

/* Whether all of the round's processes have ended within that time. */
static bool ends_within(uint64_t ns)
{
	uint64_t deadline = clock_ns() + ns;

	for (;;) {
		int status;
		pid_t pid = waitpid(-1, &status, WNOHANG);
		uint64_t now = clock_ns();

		if (pid < 0)
			return true;
		if (pid)
			judge_status(status);
		else if (now >= deadline)
			return false;
		else
			takes_signal(SIGCHLD, deadline - now);
	}
}

static void turn_knobs(void)
{
	/* The default is one core. With both, backlogs are spread over runners. */
	static const char *const cores[] = { "", "", "0", "0-1", "0-1" };

	set_module_parameter("cpus", "%s\n", ANY_OF(cores));
	set_module_parameter("poll_us", "%lu", ONE_OF(0, 20, 500, 500));
	set_module_parameter("gap_us", "%lu", ONE_OF(0, 50, 50, 100000));
	set_module_parameter("scan_us", "%lu", ONE_OF(0, 200, 4000));
	set_module_parameter("enabled", "%s", one_in(24) ? "N" : "Y");
	set_module_parameter("programs", "%s", one_in(24) ? "N" : "Y");
	set_module_parameter("sends", "%s", one_in(24) ? "N" : "Y");
	set_module_parameter("deny", "%s\n", one_in(8) ? "lseek, recvfrom" : "");
	set_module_parameter("max_workers", "%lu", ONE_OF(2, 4, 16, 64, 64));
}

static void supervise(pid_t group)
{
	bool to_the_end = !tally->wild && !one_in(4);

	for (int left = below(4); left-- && !ends_within(below(100 * MS) * slowdown());) {
		kill(-group, SIGSTOP);
		ends_within(below(2 * MS));
		turn_knobs();
		kill(-group, SIGCONT);
	}
	if (to_the_end && !ends_within(patience_ns())) {
		show_tasks();
		fail("the round hangs");
	}
	if (!ends_within(below(200 * MS) * slowdown()))
		kills += !kill(-group, SIGKILL);
	if (!ends_within(patience_ns())) {
		show_tasks();
		fail("a process cannot be killed");
	}
}

/* Files in flight on a socket are collected a little later. */
static bool root_is_unmounted(void)
{
	return !umount(ROOT);
}

static void open_stream(void)
{
	struct stream *stream = &tally->stream;

	if (!stream_connect(stream, one_in(2) ? "127.0.0.1" : "::1", ONE_OF(0, 0, 0, 16384)))
		err(1, "cannot connect");
	fcntl(stream->fd, F_SETFL, O_NONBLOCK);
	keep_at(STREAM_FD, stream->fd, "the stream");
	stream->fd = STREAM_FD;
}

/* However the round has ended, each byte that it was told is sent must arrive. */
static void check_stream(int peer)
{
	struct stream stream = { .fd = -1, .peer = peer, .sent = tally->stream.sent };

	if (!tally->wild && !stream_outlasts_sender(&stream, MEMSC_CHANNEL_BYTES))
		fail("the round's stream is wrong");
	stream_close(&stream);
}

static void run_round(void)
{
	uint64_t child_seed;
	pid_t child;
	int peer;

	seed_thread(round_seed);
	tally->wild = one_in(2);
	turn_knobs();
	if (mount("fuzz", ROOT, "tmpfs", 0, "size=16m,nr_inodes=256,mode=777"))
		err(1, "cannot mount %s", ROOT);
	program_offer(ROOT, true);
	open_stream();
	peer = tally->stream.peer;
	child_seed = random_bits();
	child = fork();
	if (child < 0)
		err(1, "fork");
	setpgid(child, child);
	if (!child) {
		seed_thread(child_seed);
		close(peer);
		keep_at(DEVICE_FD, open(MEMSC_DEVICE, O_RDWR), MEMSC_DEVICE);
		if (one_in(2))
			meter_start();
		round_start(ROOT);
	}
	close(STREAM_FD);
	supervise(child);

	if (*tally->failure)
		fail(tally->failure);
	if (takes_signal(SIGCONT, 0))
		fail("a forbidden call has run");
	check_stream(peer);
	program_offer(ROOT, false);
	if (!comes_true(program_alone_holds_module))
		fail("the module is still in use");
	if (!comes_true(root_is_unmounted))
		fail("a file is still open");
}

static void report(uint64_t seed, uint64_t rounds, uint64_t ns)
{
	const uint64_t *ended = tally->ended;
	uint64_t ran = ended[MEMSC_DONE] + ended[MEMSC_SIGNALLED];

	printf("seed %lu: %lu rounds in %llu s\n", seed, rounds, ns / (1000 * MS));
	printf("%lu entries: %lu ran, %lu bounced, %lu canceled\n",
	       ran + ended[MEMSC_BOUNCED] + ended[MEMSC_CANCELED], ran, ended[MEMSC_BOUNCED],
	       ended[MEMSC_CANCELED]);
	printf("%lu ioctls, %lu msyncs\n", tally->ioctls, tally->msyncs);
	printf("%lu rings, %lu scribbles, %lu forks, %lu execs, %lu kills\n", tally->rings,
	       tally->scribbles, tally->forks, tally->execs, kills);
	printf("%lu passes of programs, %lu of the entries in floods, %lu deferred sends\n",
	       tally->passes, tally->flooded, tally->deferred);
	printf("%lu rows of calls in meters\n", tally->metered);
}

static __attribute__((noreturn)) void usage(int status)
{
	fputs("usage: fuzz [--seed N] [--rounds N] [--seconds N]\n\n"
	      "Fuzzes the module, in a guest, until either limit is reached: by default, for 10 s\n"
	      "from a random seed. Round i has the seed N + i.\n",
	      status ? stderr : stdout);
	exit(status);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "seconds", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	uint64_t seed = arc4random(), most_rounds = 0, seconds = 0, rounds = 0, start;
	int option;

	if (argc == 3 && !strcmp(argv[1], RESUME_OPTION)) {
		map_tally();
		seed_thread(strtoull(argv[2], NULL, 10));
		round_resume();
	}
	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 's')
			seed = parse_number("--seed", optarg, 0, INT64_MAX);
		else if (option == 'r')
			most_rounds = parse_number("--rounds", optarg, 1, INT64_MAX);
		else if (option == 't')
			seconds = parse_number("--seconds", optarg, 1, INT32_MAX);
		else
			usage(option == 'h' ? 0 : 2);
	}
	if (optind < argc)
		usage(2);
	if (!most_rounds && !seconds)
		seconds = 10;

	require_guest();
	prepare();
	printf("fuzzing from seed %lu\n", seed);
	fflush(stdout);
	start = clock_ns();
	do {
		round_seed = seed + rounds;
		/* If the kernel stops, its log ends with the round that did it. */
		log_to_kernel("fuzz: seed %lu", round_seed);
		run_round();
	} while (++rounds != most_rounds && (!seconds || clock_ns() - start < seconds * 1000 * MS));
	report(seed, rounds, clock_ns() - start);
	return 0;
}
