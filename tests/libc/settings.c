// SPDX-License-Identifier: MIT
/* The MEMSC_* variables, as a program linked with the patched musl reads them. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define NOBODY 65534
#define TROUBLE 125

/* What this program does when a test runs it. */
static __attribute__((constructor)) void act_as_subject(void)
{
	const char *act = getenv("ACT");
	cpu_set_t cpus;

	if (!act)
		return;
	for (int i = 0; i < 10; i++)
		getppid();
	if (!strcmp(act, "close"))
		close(STDERR_FILENO);
	if (!strcmp(act, "fork") && fork())
		wait(NULL);
	if (!strcmp(act, "cpus") && !sched_getaffinity(0, sizeof(cpus), &cpus))
		_exit(!!CPU_ISSET(0, &cpus) + 2 * !!CPU_ISSET(1, &cpus));
	_exit(0);
}

static const char *subject = "/proc/self/exe";
static char output[4096];

/* Returns the exit status, and leaves stderr in @output. */
static int run_with(char *const *envp)
{
	int errors = open("/tmp", O_TMPFILE | O_RDWR, 0600), status;
	char *argv[] = { "subject", NULL };
	pid_t child = fork();

	if (!child) {
		dup2(errors, STDERR_FILENO);
		execve(subject, argv, envp);
		_exit(99);
	}
	waitpid(child, &status, 0);
	memset(output, 0, sizeof(output));
	if (pread(errors, output, sizeof(output) - 1, 0) < 0)
		abort();
	close(errors);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* The first of two settings of ACT wins. */
#define run(...) run_with((char *[]){ __VA_ARGS__, "ACT=calls", NULL })

#define EXPECT_OUTPUT(text)                   \
	EXPECT_NE(NULL, strstr(output, text)) \
	TH_LOG("the output was: %s", output)

TEST(the_defaults_print_nothing)
{
	EXPECT_EQ(0, run("MEMSC_UNKNOWN=1", "MEMSC_POLICYX=1"));
	EXPECT_STREQ("", output);
}

TEST(statistics_give_counts_and_reasons)
{
	EXPECT_EQ(0, run("MEMSC_STATS=1"));
	EXPECT_STREQ("memsc:          0 forwarded (0.0%)\n"
		     "memsc:          0 deferred (0.0%)\n"
		     "memsc:         11 trapped\n"
		     "memsc:          1   the call is never forwarded\n"
		     "memsc:         10   the thread is not confined to isolated CPUs\n"
		     "memsc: by default memsc defers the TCP sends of a busy program, "
		     "and leaves the rest\n"
		     "memsc: to forward calls, try --policy always, "
		     "or --cpus with CPUs that isolcpus= names\n",
		     output);
	EXPECT_EQ(0, run("MEMSC_STATS=1", "MEMSC_POLICY=always"));
	EXPECT_OUTPUT(" 10 forwarded (90.9%)\n");
}

TEST(statistics_come_before_stderr_is_closed)
{
	EXPECT_EQ(0, run("ACT=close", "MEMSC_STATS=1", "MEMSC_POLICY=always"));
	EXPECT_OUTPUT(" 10 forwarded");
}

TEST(a_forked_child_reports_only_its_own_calls)
{
	EXPECT_EQ(0, run("ACT=fork", "MEMSC_STATS=1", "MEMSC_POLICY=always"));
	EXPECT_OUTPUT(" 0 forwarded");
	EXPECT_OUTPUT(" 10 forwarded");
}

TEST(a_segment_that_is_not_for_counts_is_left_alone)
{
	static const char zeros[4096];
	int id = shmget(IPC_PRIVATE, sizeof(zeros), 0600);
	const void *other = shmat(id, NULL, 0);
	char variable[64];

	ASSERT_EQ(0, shmctl(id, IPC_RMID, NULL));
	snprintf(variable, sizeof(variable), "MEMSC_STATS_SHM=%d", id);
	EXPECT_EQ(0, run(variable));
	EXPECT_EQ(0, memcmp(other, zeros, sizeof(zeros)));
	EXPECT_EQ(0, run("MEMSC_STATS_SHM=2147483647"));
	EXPECT_EQ(0, run("MEMSC_STATS_SHM=99999999999999999999"));
	EXPECT_EQ(0, run("MEMSC_STATS_SHM=/dev/null"));
	EXPECT_STREQ("", output);
}

TEST(values_take_any_case_and_surrounding_space)
{
	static char *const on[] = { "MEMSC_STATS=Yes", "MEMSC_STATS= TRUE\r\n",
				    "MEMSC_STATS=\ton" };
	static char *const off[] = { "MEMSC_STATS=0",	"MEMSC_STATS=No ", "MEMSC_STATS=false",
				     "MEMSC_STATS=OFF", "MEMSC_STATS=",	   "MEMSC_STATS=  " };

	for (size_t i = 0; i < ARRAY_SIZE(on); i++) {
		EXPECT_EQ(0, run(on[i], "MEMSC_POLICY= Always\r"));
		EXPECT_OUTPUT(" 10 forwarded");
	}
	for (size_t i = 0; i < ARRAY_SIZE(off); i++) {
		EXPECT_EQ(0, run(off[i], "MEMSC_WAIT=SLEEP"));
		EXPECT_STREQ("", output);
	}
}

TEST(a_bad_value_is_named_with_the_choices)
{
	char long_value[1000] = "MEMSC_WAIT=";

	EXPECT_EQ(TROUBLE, run("MEMSC_POLICY=always on\r"));
	EXPECT_STREQ("memsc: MEMSC_POLICY must be auto or always, not 'always on'\n", output);
	EXPECT_EQ(TROUBLE, run("MEMSC_REQUIRE=2"));
	EXPECT_OUTPUT("MEMSC_REQUIRE must be 0, 1, no, yes");
	memset(strchr(long_value, '\0'), 'x', 900);
	EXPECT_EQ(TROUBLE, run(long_value));
	EXPECT_OUTPUT("xxx'\n");
}

TEST(cpus_places_the_program)
{
	EXPECT_EQ(1, run("ACT=cpus", "MEMSC_CPUS=0"));
	EXPECT_EQ(2, run("ACT=cpus", "MEMSC_CPUS= 1 , 900-1023\r"));
	EXPECT_EQ(3, run("ACT=cpus", "MEMSC_CPUS=0-1"));
}

TEST(cpus_keeps_a_narrower_place)
{
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(first), &first));
	EXPECT_EQ(1, run("ACT=cpus", "MEMSC_CPUS=0-1"));
}

TEST(a_bad_list_of_cpus_is_refused)
{
	static char *const lists[] = {
		"MEMSC_CPUS=1-0",      "MEMSC_CPUS=0,",		 "MEMSC_CPUS=-1",
		"MEMSC_CPUS=1024",     "MEMSC_CPUS=0 1",	 "MEMSC_CPUS=4294967296",
		"MEMSC_SPIN_CPUS=one", "MEMSC_ISOLATED_CPUS=0-",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		EXPECT_EQ(TROUBLE, run(lists[i]));
		EXPECT_OUTPUT(" a list of CPUs");
	}
	EXPECT_EQ(TROUBLE, run("MEMSC_CPUS=1023"));
	EXPECT_OUTPUT("may run on none of those CPUs");
}

TEST(require_leaves_the_policy_as_it_is)
{
	EXPECT_EQ(0, run("MEMSC_REQUIRE=1", "MEMSC_STATS=1"));
	EXPECT_OUTPUT(" 10   the thread is not confined to isolated CPUs");
}

static int mount_tmpfs_privately(const char *path)
{
	return unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	       mount("none", path, "tmpfs", 0, NULL);
}

TEST(without_the_device_programs_trap_unless_they_require_it)
{
	ASSERT_EQ(0, mount_tmpfs_privately("/dev"));
	EXPECT_EQ(0, run("MEMSC_POLICY=always", "MEMSC_STATS=1"));
	EXPECT_OUTPUT(" 10   /dev/memsc is missing where the program runs");
	EXPECT_EQ(0, run("MEMSC_STATS=1"));
	EXPECT_OUTPUT(" 10   /dev/memsc is missing where the program runs");
	EXPECT_EQ(TROUBLE, run("MEMSC_REQUIRE=1"));
	EXPECT_STREQ("memsc: MEMSC_REQUIRE=1: /dev/memsc is missing where the program runs\n",
		     output);
}

/* A static program in a fresh /run, which any user can start. */
static int copy_static_subject(mode_t mode)
{
	char path[4096];
	int from, to;

	snprintf(path, sizeof(path), "%s/tests/programs/musl-static/diff_traced",
		 getenv("MEMSC_BUILD"));
	from = open(path, O_RDONLY);
	if (mount_tmpfs_privately("/run"))
		return -1;
	subject = "/run/subject";
	to = open(subject, O_WRONLY | O_CREAT, 0700);
	return sendfile(to, from, NULL, 1 << 30) <= 0 || fchmod(to, mode) || close(to) ||
	       !freopen("/dev/null", "w", stdout);
}

TEST(require_names_a_lack_of_permission)
{
	ASSERT_EQ(0, copy_static_subject(0755));
	ASSERT_EQ(0, setgid(NOBODY) || setuid(NOBODY));
	EXPECT_EQ(TROUBLE, run("MEMSC_REQUIRE=1"));
	EXPECT_OUTPUT("no permission to open /dev/memsc");
}

TEST(a_setuid_program_ignores_the_variables)
{
	ASSERT_EQ(0, copy_static_subject(04755));
	ASSERT_EQ(0, setgid(NOBODY) || setuid(NOBODY));
	EXPECT_EQ(0, run("MEMSC_STATS=1", "MEMSC_POLICY=nonsense"));
	EXPECT_STREQ("", output);
}

TEST_HARNESS_MAIN
