// SPDX-License-Identifier: MIT
/* A program in the kernel acts as the thread that runs it, and as nobody else. */
#include <bpf/bpf.h>
#include <grp.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#define KERNEL_ONLY
#include "memsc_abi.h"
#include "udp.h"

#define PIN MEMSC_PINS "/script"

static __attribute__((constructor)) void load_patient(void)
{
	load_script("patient");
}

static gid_t device_group(void)
{
	struct stat device;

	MUST(stat(MEMSC_DEVICE, &device));
	return device.st_gid;
}

static void become_member(void)
{
	gid_t group = device_group();

	MUST(setgroups(1, &group));
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
}

/* An instance's descriptor, or -errno. */
static int open_instance(const char *path, struct memsc_open_program *terms)
{
	int device = MUST(open(MEMSC_DEVICE, O_RDWR)), fd;

	*terms = (struct memsc_open_program){ .path = AT(path) };
	fd = ioctl(device, MEMSC_IOC_OPEN_PROGRAM, terms);
	fd = fd < 0 ? -errno : fd;
	close(device);
	return fd;
}

TEST_F(prog, a_user_without_root_runs_it_with_their_own_rights)
{
	struct memsc_prog *own;

	ASSERT_LE(0, RUN(SYS(openat, AT_FDCWD, AT("/run/memsc/lock"))));
	become_member();
	EXPECT_EQ(-EACCES, RUN(SYS(getuid), SYS(openat, AT_FDCWD, AT("/run/memsc/lock"))));
	EXPECT_EQ(NOBODY, RESULT(0));
	ASSERT_EQ(0, memsc_prog_open(&own, "script", NULL));
	EXPECT_EQ(0, memsc_prog_run(own, NULL, 0));
	EXPECT_EQ(1UL, passes(own).kernel_passes);
}

TEST(the_pins_permissions_decide_who_may_open_it)
{
	struct memsc_open_program terms;
	struct memsc_prog *prog;

	ASSERT_EQ(0, system("cd $MEMSC_BUILD && bin/memsc prog load --replace --group 0 "
			    "tests/prog/script.bpf.o closed"));
	become_member();
	EXPECT_EQ(-EACCES, memsc_prog_open(&prog, "closed", NULL));
	EXPECT_EQ(-ENOENT, open_instance(MEMSC_PINS "/absent", &terms));
	EXPECT_EQ(-EACCES, open_instance("/dev/null", &terms));
	ASSERT_EQ(0, memsc_prog_open(&prog, "closed", &script_program));
	EXPECT_STREQ("the program has not been loaded for this user",
		     memsc_prog_fallback_reason(prog));
}

TEST(another_version_is_not_used)
{
	struct memsc_program newer = script_program;
	struct memsc_prog *prog;

	newer.version++;
	ASSERT_EQ(0, memsc_prog_open(&prog, "script", &newer));
	EXPECT_STREQ("another version of the program has been loaded",
		     memsc_prog_fallback_reason(prog));
	setenv("MEMSC_PROGRAMS", " Kernel\r\n", 1);
	EXPECT_EQ(-ESTALE, memsc_prog_open(&prog, "script", &newer));
	setenv("MEMSC_PROGRAMS", "user", 1);
	ASSERT_EQ(0, memsc_prog_open(&prog, "script", &script_program));
	EXPECT_STREQ("MEMSC_PROGRAMS says so", memsc_prog_fallback_reason(prog));
	setenv("MEMSC_PROGRAMS", "both", 1);
	EXPECT_EQ(-EINVAL, memsc_prog_open(&prog, "script", &script_program));
}

TEST_F(prog, a_seccomp_filter_applies_to_each_call_and_packet)
{
	struct udp udp = make_udp(AF_INET);

	filter_call(SYS_getppid, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	filter_call(SYS_sendto, SECCOMP_RET_ERRNO | EIO, SECCOMP_RET_ALLOW);
	filter_call(SYS_recvfrom, SECCOMP_RET_LOG, SECCOMP_RET_ALLOW);
	filter_call(SYS_bpf, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	EXPECT_EQ(getpid(), RUN(SYS(getppid), OP(NEW, 1), SEND_TO(udp, 0, udp), OP(RECEIVE, udp.fd),
				SYS(getpid)));
	EXPECT_EQ(-EPERM, RESULT(0));
	EXPECT_EQ(-EPERM, RESULT(2));
	EXPECT_EQ(-EPERM, RESULT(3));
	EXPECT_FALSE(is_readable(udp.fd, 0));
}

TEST_F(prog, a_seccomp_filter_applies_to_a_wait)
{
	filter_call(SYS_ppoll, SECCOMP_RET_ERRNO | EIO, SECCOMP_RET_ALLOW);
	EXPECT_EQ(-EPERM, RUN(OP(RESTART_ON, self->pipe.in, POLLIN)));
}

TEST_F(prog, a_filter_that_comes_between_two_passes_applies)
{
	struct channel go = make_pipe();
	memsc_idx run = POST(MEMSC_FOREVER, TELL, SYS(read, go.in, AT(DATA), 1),
			     OP(RETRY, go.in, POLLIN), SYS(getppid));

	ASSERT_TRUE(HEAR());
	filter_call(SYS_getppid, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	put(go.out, "!");
	/* A pass that was still under way is stopped instead. */
	long result = memsc_retval(run);

	EXPECT_TRUE(result == -EPERM || result == -EINTR);
	self->changes_place = true;
}

TEST_F(prog, files_that_depend_on_the_caller_are_refused)
{
	int before = dup(0);

	close(before);
	EXPECT_EQ(-EOPNOTSUPP, RUN(SYS(openat, AT_FDCWD, AT("/proc/self/status"))));
	EXPECT_EQ(-1, fcntl(before, F_GETFD));
	EXPECT_EQ(-EOPNOTSUPP, RUN(SYS(newfstatat, AT_FDCWD, AT("/proc/thread-self"), AT(DATA))));
	EXPECT_EQ(-EOPNOTSUPP, RUN(SYS(write, make_terminal().in, AT("x"), 1)));
}

TEST_F(prog, a_socket_that_is_closed_or_replaced_does_not_linger)
{
	const struct linger long_time = { 1, 3600 };
	struct sockaddr_in address;
	int fds[2];

	make_listener(&address, 2);
	for (int i = 0; i < 2; i++) {
		fds[i] = socket(AF_INET, SOCK_STREAM, 0);
		MUST(connect(fds[i], (struct sockaddr *)&address, sizeof(address)));
		MUST(setsockopt(fds[i], SOL_SOCKET, SO_LINGER, &long_time, sizeof(long_time)));
		while (send(fds[i], DATA, sizeof(DATA), MSG_DONTWAIT) > 0)
			;
	}
	EXPECT_EQ(0, RUN(SYS(dup3, self->pipe.in, fds[0]), SYS(close, fds[1])));
}

TEST_F(prog, the_operators_deny_list_applies)
{
	set_parameter("deny", "getppid,recvfrom");
	RUN(SYS(getppid), OP(RECEIVE, make_udp(AF_INET).fd));
	set_parameter("deny", "\n");
	EXPECT_EQ(-EOPNOTSUPP, RESULT(0));
	EXPECT_EQ(-EOPNOTSUPP, RESULT(1));
}

TEST_F(prog, either_switch_moves_it_to_user_space_with_its_state)
{
	const char *const switches[] = { "programs", "enabled" };
	struct memsc_prog *other;

	self->changes_place = true;
	for (unsigned long i = 0; i < ARRAY_SIZE(switches); i++) {
		EXPECT_EQ(1 + 2 * (long)i, RUN(OP(COUNT, 0)));
		set_parameter(switches[i], "N");
		EXPECT_EQ(2 + 2 * (long)i, RUN(OP(COUNT, 0)));
		EXPECT_EQ(i ? -EPERM : -EOPNOTSUPP, memsc_prog_open(&other, "script", NULL));
		set_parameter(switches[i], "Y");
		EXPECT_EQ(i + 1, passes(self->prog).kernel_passes);
		EXPECT_EQ(i + 1, passes(self->prog).user_passes);
	}
}

TEST_F(prog, a_run_that_waits_goes_on_in_user_space_after_the_switch)
{
	struct channel go = make_pipe();
	memsc_idx run =
		POST(MEMSC_FOREVER, SYS(read, go.in, AT(DATA), 1), OP(RETRY, go.in, POLLIN));

	AWAIT(counters().served);
	set_parameter("programs", "N");
	put(go.out, "!");
	EXPECT_EQ(1, memsc_retval(run));
	set_parameter("programs", "Y");
	EXPECT_EQ(1UL, passes(self->prog).kernel_passes);
	EXPECT_EQ(1UL, passes(self->prog).user_passes);
	self->changes_place = true;
}

TEST(under_a_tracer_it_runs_in_user_space)
{
	pid_t child = fork();

	if (!child) {
		struct memsc_prog *prog;

		MUST(memsc_prog_open(&prog, "script", &script_program));
		MUST(ptrace(PTRACE_TRACEME, 0, 0, 0));
		MUST(memsc_prog_run(prog, NULL, 0));
		_exit(passes(prog).user_passes != 1 || passes(prog).kernel_passes);
	}
	EXPECT_EQ(0, status_of(child));
}

TEST(a_descriptor_serves_only_the_process_that_opened_it)
{
	struct memsc_open_program terms;
	int fd = MUST(open_instance(PIN, &terms));
	pid_t child = fork();

	if (!child)
		_exit(ioctl(fd, MEMSC_IOC_RUN) != -1 || errno != EPERM ||
		      mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(0, ioctl(fd, MEMSC_IOC_RUN));
	EXPECT_EQ(SCRIPT_VERSION, (int)terms.version);
}

/* With one thread, the ioctl itself holds no reference to the file. */
TEST(a_program_may_close_its_own_descriptor_and_unmap_its_area)
{
	struct memsc_open_program terms;
	int fd = MUST(open_instance(PIN, &terms));
	struct memsc_area_head *head = mmap(NULL, terms.size, PROT_WRITE, MAP_SHARED, fd, 0);
	struct script *area = (struct script *)(head + 1);
	struct channel pipe = make_pipe();

	area->ops[0] = SYS(dup3, pipe.out, fd);
	area->ops[1] = SYS(munmap, AT(head), terms.size);
	area->ops[2] = SYS(write, fd, AT("!"), 1);
	head->args[0] = 3;
	EXPECT_EQ(0, ioctl(fd, MEMSC_IOC_RUN));
	EXPECT_EQ(1, bytes_in(pipe.in));
}

TEST_F(prog, a_test_run_from_outside_does_nothing)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	ASSERT_EQ(1, RUN(OP(COUNT, 0), TELL));
	EXPECT_EQ(0, bpf_prog_test_run_opts(MUST(bpf_obj_get(PIN)), &options));
	EXPECT_EQ(1, self->area->counters[0]);
	EXPECT_EQ(1, bytes_in(self->pipe.in));
}

TEST_F(prog, a_kill_ends_a_pass_long_before_its_budget)
{
	struct rusage usage;
	pid_t child = fork();
	int status;

	if (!child) {
		MUST(memsc_prog_open(&self->prog, "patient", NULL));
		self->area = memsc_prog_area(self->prog);
		_exit(RUN(TELL, times(60000, OP(COPY, AT(malloc(1 << 24)), AT(malloc(1 << 24)),
						1 << 24))));
	}
	ASSERT_TRUE(HEAR());
	kill(child, SIGKILL);
	wait4(child, &status, 0, &usage);
	EXPECT_EQ(SIGKILL, status);
	EXPECT_GT(MEMSC_PROG_MAX_CPU_MS / 2000, usage.ru_stime.tv_sec);
}

TEST(areas_and_packets_count_against_the_users_memory)
{
	pid_t child;

	set_parameter("user_memory_kb", "200");
	child = fork();
	if (!child) {
		struct memsc_prog *progs[3];
		long one = 1;

		become_member();
		MUST(memsc_prog_open(&progs[0], "script", NULL));
		MUST(memsc_prog_open(&progs[1], "script", NULL));
		if (memsc_prog_open(&progs[2], "script", NULL) != -EDQUOT)
			_exit(1);
		MUST(memsc_prog_close(progs[1]));
		((struct script *)memsc_prog_area(progs[0]))->ops[0] = times(8, OP(NEW, 60000));
		_exit(memsc_prog_run(progs[0], &one, 1) != -ENOMEM);
	}
	EXPECT_EQ(0, status_of(child));
	set_parameter("user_memory_kb", "1048576");
}

TEST_HARNESS_MAIN
