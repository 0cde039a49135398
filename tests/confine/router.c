// SPDX-License-Identifier: MIT
/* Unmodified programs under a seccomp filter that they have inherited, and under the switch. */
#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "filters.h"

#define BLOCKS 400
#define STRING(value) #value
#define COUNT(value) "count=" STRING(value)

FIXTURE(program)
{
	char report[4096];
};

FIXTURE_VARIANT(program)
{
	bool busybox;
};

FIXTURE_VARIANT_ADD(program, glibc){ false };
FIXTURE_VARIANT_ADD(program, musl){ true };

FIXTURE_SETUP(program)
{
	set_parameter(enabled, Y);
}

FIXTURE_TEARDOWN(program)
{
}

/* Copies BLOCKS bytes one at a time under `memsc run`, and returns how many calls were forwarded. */
static long copy(char report[4096], bool busybox, void (*confine)(void))
{
	char program[PATH_MAX] = "dd", *line;
	int output[2], errors = MUST(memfd_create("errors", 0));
	long copied = 0;
	pid_t child;

	if (busybox)
		snprintf(program, sizeof(program), "%s/busybox/busybox", getenv("MEMSC_BUILD"));
	MUST(pipe(output));
	child = fork();
	if (!child) {
		dup2(output[1], 1);
		dup2(errors, 2);
		confine();
		execlp("memsc", "memsc", "run", "--stats", "--policy", "always", "--", program,
		       busybox ? "dd" : "ibs=1", "if=/dev/zero", "bs=1", COUNT(BLOCKS), NULL);
		err(1, "cannot run memsc");
	}
	close(output[1]);
	for (long size; (size = read(output[0], report, 4096)) > 0;)
		copied += size;
	if (wait_status(child))
		copied = -1;
	report[MUST(pread(errors, report, 4095, 0))] = 0;
	line = strstr(report, "memsc: ");
	if (copied != BLOCKS || !line)
		errx(1, "the copy failed: %s", report);
	return atol(line + strlen("memsc: "));
}

TEST_F(program, is_served_under_a_services_filters)
{
	EXPECT_LE(2 * BLOCKS, copy(self->report, variant->busybox, confine_like_a_service));
}

static void log_writes(void)
{
	write_file("/proc/sys/kernel/seccomp/actions_logged", "kill_process");
	filter_one(SYS_write, SECCOMP_RET_LOG, 0);
}

TEST_F(program, traps_the_calls_that_a_filter_does_not_plainly_allow)
{
	long forwarded = copy(self->report, variant->busybox, log_writes);

	EXPECT_LE(BLOCKS, forwarded);
	EXPECT_GT(2 * BLOCKS, forwarded);
	EXPECT_NE(NULL, strstr(self->report, "seccomp"));
}

/* Nothing but the router's rare paths would ever make this call. */
static void kill_for_getsockopt(void)
{
	filter_one(SYS_getsockopt, SECCOMP_RET_KILL_PROCESS, 0);
}

TEST_F(program, only_traps_under_a_filter_that_could_kill_the_router)
{
	EXPECT_EQ(0, copy(self->report, variant->busybox, kill_for_getsockopt));
	EXPECT_NE(NULL, strstr(self->report, "seccomp"));
}

/* By default the router looks at a sample of the writes. */
TEST_F(program, by_default_survives_a_filter_that_kills_for_the_routers_calls)
{
	static const int calls[] = { SYS_rt_sigprocmask, SYS_getsockopt, SYS_clock_gettime };
	char program[PATH_MAX] = "dd";

	if (variant->busybox)
		snprintf(program, sizeof(program), "%s/busybox/busybox", getenv("MEMSC_BUILD"));
	/* musl makes the first itself, when dd installs its handler. */
	for (size_t i = variant->busybox; i < ARRAY_SIZE(calls); i++) {
		pid_t child = fork();

		if (!child) {
			filter_one(calls[i], SECCOMP_RET_KILL_PROCESS, 0);
			execlp("memsc", "memsc", "run", "--", program,
			       variant->busybox ? "dd" : "ibs=1", "if=/dev/zero", "of=/dev/null",
			       "bs=1", "count=5000", "status=none", NULL);
			err(1, "cannot run memsc");
		}
		EXPECT_EQ(0, wait_status(child)) TH_LOG("call %d", calls[i]);
	}
}

static void hide_the_filter(void)
{
	char command[PATH_MAX];

	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	/* Only the link that leads memsc to its files is left. */
	MUST(mount("none", "/proc", "tmpfs", 0, NULL));
	MUST(mkdir("/proc/self", 0755));
	snprintf(command, sizeof(command), "%s/bin/memsc", getenv("MEMSC_BUILD"));
	MUST(symlink(command, "/proc/self/exe"));
	kill_for_getsockopt();
	filter_one(SYS_prctl, SECCOMP_RET_ERRNO | EPERM, 0);
}

TEST_F(program, takes_a_failing_prctl_for_a_filter)
{
	EXPECT_EQ(0, copy(self->report, variant->busybox, hide_the_filter));
}

static void switch_off(void)
{
	set_parameter(enabled, N);
}

TEST_F(program, only_traps_while_the_module_is_switched_off)
{
	EXPECT_EQ(0, copy(self->report, variant->busybox, switch_off));
	EXPECT_NE(NULL, strstr(self->report, "switched off"));
}

TEST_HARNESS_MAIN
