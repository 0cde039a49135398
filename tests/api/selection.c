// SPDX-License-Identifier: MIT
/* Which backend a ring gets. */
#include <grp.h>
#include <sys/mount.h>

#include "cores.h"
#include "support.h"

static int backend_for(const char *value)
{
	memsc_unregister();
	if (value)
		setenv("MEMSC_BACKEND", value, 1);
	else
		unsetenv("MEMSC_BACKEND");
	return memsc_get_backend();
}

static void hide_device(void)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("none", "/dev", "tmpfs", 0, NULL));
}

TEST(the_module_comes_first)
{
	EXPECT_EQ(MEMSC_BACKEND_KMOD, backend_for(NULL));
	EXPECT_EQ(MEMSC_BACKEND_KMOD, backend_for(""));
	EXPECT_EQ(MEMSC_BACKEND_KMOD, backend_for("auto"));
}

TEST(a_thread_that_has_only_its_workers_cpu_traps)
{
	dedicate_cores("1");
	pin_to(0);
	EXPECT_EQ(MEMSC_BACKEND_KMOD, backend_for(NULL));
	pin_to(1);
	EXPECT_EQ(MEMSC_BACKEND_KMOD, backend_for("kmod"));
	EXPECT_EQ(MEMSC_BACKEND_TRAP, backend_for(NULL));
	EXPECT_EQ(getppid(), CALL(getppid));
	EXPECT_EQ(1UL, counters().trapped);
	dedicate_usual_cores();
}

static void write_cgroup(const char *path, const char *text)
{
	int fd = MUST(open(path, O_WRONLY));

	put(fd, text);
	close(fd);
}

TEST(a_process_in_a_cpuset_of_one_cpu_traps)
{
	MUST(chdir("/sys/fs/cgroup"));
	write_cgroup("cgroup.subtree_control", "+cpuset");
	MUST(mkdir("one-cpu", 0755));
	write_cgroup("one-cpu/cpuset.cpus", "0");
	write_cgroup("one-cpu/cgroup.procs", "0");
	EXPECT_EQ(MEMSC_BACKEND_TRAP, backend_for(NULL));
	write_cgroup("cgroup.procs", "0");
	EXPECT_EQ(0, rmdir("one-cpu"));
}

TEST(without_the_module_a_call_traps_as_it_is_posted)
{
	struct channel pipe = make_pipe();

	hide_device();
	EXPECT_EQ(-ENODEV, backend_for("kmod"));
	EXPECT_EQ(MEMSC_BACKEND_TRAP, backend_for(NULL));
	memsc_add(SYS_write, pipe.out, "abc", 3L);
	EXPECT_EQ(3, bytes_in(pipe.in));
	EXPECT_EQ(0, count_servers());
}

TEST(a_member_of_the_group_needs_no_privilege_even_for_a_chain)
{
	const struct memsc_step steps[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)"/etc/passwd", O_RDONLY }, NULL },
		{ SYS_lseek, MEMSC_STEP_REF(0), { 0, 5, SEEK_SET }, NULL },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 0 }, NULL },
	};
	struct stat device;

	MUST(stat("/dev/memsc", &device));
	MUST(setgroups(1, &device.st_gid));
	MUST(setresgid(65534, 65534, 65534));
	MUST(setresuid(65534, 65534, 65534));
	EXPECT_EQ(MEMSC_BACKEND_KMOD, backend_for(NULL));
	EXPECT_EQ(5, memsc_retval(memsc_add_chain(steps, 3, MEMSC_FOREVER)));
	EXPECT_EQ(3UL, counters().served);
}

TEST(without_access_to_the_module_calls_trap)
{
	MUST(setresgid(65534, 65534, 65534));
	MUST(setresuid(65534, 65534, 65534));
	EXPECT_EQ(-EACCES, backend_for("kmod"));
	EXPECT_EQ(MEMSC_BACKEND_TRAP, backend_for(NULL));
}

TEST(the_variable_may_have_capitals_and_spaces)
{
	EXPECT_EQ(MEMSC_BACKEND_THREAD, backend_for(" Thread\r\n"));
	EXPECT_EQ(MEMSC_BACKEND_TRAP, backend_for("TRAP"));
}

TEST(an_unknown_backend_is_an_error_from_every_function_that_needs_a_ring)
{
	struct memsc_ring *ring;

	EXPECT_EQ(-EINVAL, backend_for("tra"));
	EXPECT_EQ(-EINVAL, backend_for("threads"));
	EXPECT_EQ(-EINVAL, memsc_register());
	EXPECT_EQ(-EINVAL, CALL(getppid));
	EXPECT_EQ(-EINVAL, memsc_fd());
	EXPECT_EQ(0, memsc_ring_create(&ring, 0, MEMSC_BACKEND_TRAP));
}

TEST(with_no_thread_to_be_had_only_calls_that_need_one_fail)
{
	const struct rlimit none = { 0, 0 };
	struct channel pipe = make_pipe();
	memsc_idx reading;
	char byte;

	MUST(setresuid(65534, 65534, 65534));
	MUST(setrlimit(RLIMIT_NPROC, &none));
	for (int i = 0; i < 2; i++) {
		ASSERT_GT(backend_for(i ? "thread" : "trap"), 0);
		EXPECT_EQ(getppid(), CALL(getppid));
		EXPECT_EQ(1UL, counters().trapped);
		reading = memsc_add_async(SYS_read, pipe.in, &byte, 1L);
		EXPECT_EQ(-ETIME, memsc_retval(memsc_add_timed(MS, SYS_read, pipe.in, &byte, 1L)));
		put(pipe.out, "x");
		EXPECT_EQ(1, memsc_retval(reading));
		EXPECT_EQ(-ENOMEM, ASYNC(nanosleep, milliseconds(1), NULL));
	}
}

TEST(at_the_limit_of_threads_deadlines_work_and_calls_start_once_it_is_raised)
{
	const struct timespec hour = { 3600, 0 };
	long cleaned = 0;
	const struct memsc_step steps[] = {
		{ SYS_nanosleep, 0, { (long)&hour }, NULL },
		{ SYS_getpid, MEMSC_STEP_CLEANUP, { 0 }, &cleaned },
	};
	struct rlimit limit;
	memsc_idx queued;

	MUST(getrlimit(RLIMIT_NPROC, &limit));
	MUST(setresuid(65534, 65534, 65534));
	EXPECT_EQ(MEMSC_BACKEND_TRAP, backend_for("trap"));
	MUST(memsc_add_async(SYS_nanosleep, &hour, NULL));
	MUST(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, limit.rlim_max }));
	queued = memsc_add_async(SYS_nanosleep, milliseconds(1), NULL);
	EXPECT_EQ(getppid(), ASYNC(getppid));
	EXPECT_EQ(-ETIME, memsc_retval(memsc_add_chain(steps, 2, MS)));
	EXPECT_EQ(getpid(), cleaned);
	EXPECT_BLOCKED(queued);
	MUST(setrlimit(RLIMIT_NPROC, &limit));
	EXPECT_EQ(0, memsc_retval(queued));
}

TEST_HARNESS_MAIN
