// SPDX-License-Identifier: MIT
/* Exit, exec, stop and kill at any moment, and loading and unloading the module. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "raw.h"

static int quiet[2];

/* Leaves a blocked ordered call, parked reads and a blocked unordered call in flight. */
static void get_busy(struct raw *ring)
{
	static char byte;

	if (pipe(quiet))
		err(1, "pipe");
	raw_open(ring, MEMSC_RING_UNORDERED, 64);
	raw_post(ring, CALL(read, quiet[0], PTR(&byte), 1));
	for (int i = 0; i < 8; i++)
		raw_post_async(ring, CALL(read, quiet[0], PTR(&byte), 1));
	raw_post_async(ring, CALL(nanosleep, PTR(&for_ever)));
}

static void get_busy_and_settle(struct raw *ring)
{
	get_busy(ring);
	AWAIT(count_blocked_workers("pipe_read") && count_blocked_workers("nanosleep"));
}

static int module_users(void)
{
	return atoi(first_line("/sys/module/memsc/refcnt"));
}

static void *busy_thread(void *unused)
{
	struct raw ring;

	get_busy_and_settle(&ring);
	return unused;
}

TEST(workers_go_when_their_last_owner_exits)
{
	run_thread(busy_thread, NULL);
	AWAIT(!count_workers());
	close(quiet[0]);
	signal(SIGPIPE, SIG_IGN);
	EXPECT_EQ(-1, write(quiet[1], "x", 1));
}

TEST(workers_go_when_their_last_ring_is_unmapped)
{
	struct raw ring;

	get_busy_and_settle(&ring);
	raw_unmap(&ring);
	AWAIT(!count_workers());
	close(ring.fd);
	AWAIT(!module_users());
}

TEST(a_worker_can_unmap_the_ring_that_it_is_serving)
{
	struct raw ring;
	struct memsc_enter enter;

	raw_open(&ring, 0, 64);
	enter = (struct memsc_enter){ .id = ring.layout.id, .flags = MEMSC_ENTER_WAIT_DONE };
	raw_fill(&ring, MEMSC_ORDERED, CALL(munmap, PTR(ring.control), ring.layout.size));
	ring.entries[0].state = MEMSC_POSTED;
	EXPECT_EQ(-ENOENT, raw_ioctl(&ring, MEMSC_IOC_ENTER, &enter));
	AWAIT(!count_workers());
}

static void ignore(int signal __attribute__((unused)))
{
}

static void *pester(void *target)
{
	for (;; usleep(200))
		pthread_kill((pthread_t)target, SIGUSR1);
	return NULL;
}

TEST(a_signal_does_not_keep_workers_from_starting)
{
	pthread_t sender;
	struct raw ring;

	signal(SIGUSR1, ignore);
	raw_open(&ring, MEMSC_RING_UNORDERED, 64);
	pthread_create(&sender, NULL, pester, (void *)pthread_self());
	for (int i = 0; i < 100; i++) {
		long result = raw_call(&ring, CALL(getpid));

		ASSERT_TRUE(result == getpid() || result == SIGNALLED(getpid()));
		ASSERT_EQ(0, raw_ioctl(&ring, MEMSC_IOC_RETIRE, NULL));
	}
}

TEST(the_last_threads_exit_status_is_the_processs)
{
	for (int call = 0; call < 2; call++) {
		pid_t child = fork();
		struct raw ring;

		if (!child) {
			get_busy_and_settle(&ring);
			syscall(call ? SYS_exit : SYS_exit_group, 7);
		}
		EXPECT_EQ(7 << 8, wait_status(child));
		EXPECT_EQ(0, module_users());
	}
}

TEST(a_worker_that_leaves_at_the_same_time_does_not_set_the_exit_status)
{
	for (int round = 0; round < 200; round++) {
		pid_t child = fork();
		struct raw ring;

		if (!child) {
			raw_open(&ring, 0, 64);
			raw_call(&ring, CALL(getpid));
			raw_unmap(&ring);
			for (int i = 0; i < round; i++)
				getppid();
			syscall(SYS_exit, 7);
		}
		ASSERT_EQ(7 << 8, wait_status(child));
	}
}

TEST(renamed_workers_leave_the_exit_status_alone)
{
	pid_t child = fork(), workers[8];
	struct raw ring;
	char path[64];

	if (!child) {
		raw_open(&ring, MEMSC_RING_UNORDERED, 64);
		raw_call(&ring, CALL(getpid));
		for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;) {
			snprintf(path, sizeof(path), "/proc/self/task/%d/comm", workers[i]);
			write_file(path, "renamed");
		}
		syscall(SYS_exit, 7);
	}
	EXPECT_EQ(7 << 8, wait_status(child));
}

TEST(workers_of_a_former_user_are_replaced)
{
	pid_t workers[8];
	struct raw ring;

	raw_open(&ring, MEMSC_RING_UNORDERED, 64);
	ASSERT_EQ(0, setresuid(65534, 0, 0));
	ASSERT_EQ(65534, raw_call(&ring, CALL(getuid)));
	ASSERT_EQ(2, list_workers(workers, ARRAY_SIZE(workers)));
	ASSERT_EQ(0, setuid(0));
	ASSERT_EQ(0, raw_call(&ring, CALL(getuid)));
	ASSERT_EQ(0, raw_call(&ring, CALL(getuid)));
	AWAIT(!task_state(workers[0]) && !task_state(workers[1]));
}

TEST(a_core_dump_completes)
{
	const struct rlimit any_size = { RLIM_INFINITY, RLIM_INFINITY };
	pid_t child = fork();
	struct raw ring;
	int status;

	if (!child) {
		get_busy_and_settle(&ring);
		if (!chdir("/tmp") && !setrlimit(RLIMIT_CORE, &any_size))
			raise(SIGQUIT);
		_exit(1);
	}
	status = wait_status(child);
	EXPECT_EQ(SIGQUIT, WTERMSIG(status));
	EXPECT_TRUE(WCOREDUMP(status));
	unlink("/tmp/core");
}

TEST(exec_leaves_no_worker)
{
	pid_t child = fork();
	struct raw ring;

	if (!child) {
		get_busy_and_settle(&ring);
		execl("/bin/sh", "sh", "-c", "set -- /proc/$$/task/*; exit $#", NULL);
	}
	EXPECT_EQ(1 << 8, wait_status(child));
	EXPECT_EQ(0, module_users());
}

TEST(an_exec_runs_no_call_behind_a_receive_that_has_only_part_of_what_it_waits_for)
{
	char bytes[2];
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, 2 }, .msg_iovlen = 1 };
	int file = memfd_create("copy", 0), ends[2];
	struct raw ring;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	const struct memsc_entry receives[] = {
		CALL(recvfrom, ends[0], PTR(bytes), 2, MSG_WAITALL),
		CALL(recvmsg, ends[0], PTR(&message), MSG_WAITALL),
	};
	for (size_t i = 0; i < ARRAY_SIZE(receives); i++) {
		pid_t child;

		ASSERT_EQ(1, write(ends[1], "x", 1));
		child = fork();
		if (!child) {
			raw_open(&ring, 0, 64);
			raw_post(&ring, receives[i]);
			raw_post(&ring, CALL(write, file, PTR(bytes), 2));
			AWAIT(count_blocked_workers("unix_stream"));
			execl("/bin/true", "true", NULL);
		}
		EXPECT_EQ(0, wait_status(child));
		EXPECT_EQ(0, lseek(file, 0, SEEK_END));
	}
}

static void *churn(void *unused)
{
	for (;;) {
		struct raw ring;

		get_busy(&ring);
		raw_result(&ring, raw_post_async(&ring, CALL(getpid)));
		raw_unmap(&ring);
		close(ring.fd);
	}
	return unused;
}

TEST(after_a_kill_at_any_moment_every_file_is_closed)
{
	unsigned int seed = 1;

	for (int i = 0; i < 60; i++) {
		struct pollfd witness = { .events = POLLIN };
		pthread_t thread;
		int ends[2];
		pid_t child;

		ASSERT_EQ(0, pipe(ends));
		child = fork();
		if (!child) {
			pthread_create(&thread, NULL, churn, NULL);
			churn(NULL);
		}
		close(ends[1]);
		usleep(rand_r(&seed) % 30000);
		kill(child, SIGKILL);
		ASSERT_EQ(SIGKILL, wait_status(child));
		witness.fd = ends[0];
		ASSERT_EQ(1, poll(&witness, 1, 0));
		ASSERT_EQ(0, module_users());
		close(ends[0]);
	}
}

static pid_t start_reader(int input, int ready)
{
	pid_t child = fork();
	unsigned int slot;
	struct raw ring;
	char byte;

	if (child)
		return child;
	raw_open(&ring, 0, 64);
	for (;;) {
		slot = raw_post(&ring,
				with(MEMSC_ENTRY_TRANSPARENT, CALL(read, input, PTR(&byte), 1)));
		AWAIT(count_blocked_workers("pipe_read") || raw_state(&ring, slot) != MEMSC_POSTED);
		close(ready);
		while (raw_state(&ring, slot) == MEMSC_POSTED)
			raw_enter(&ring, MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_AS_CALL, slot);
		if (raw_state(&ring, slot) != MEMSC_CANCELED)
			_exit(raw_result(&ring, slot) != 1);
	}
}

TEST(a_blocked_call_survives_stops_and_the_freezer)
{
	int input[2], ready[2], status;
	char pid[16];
	pid_t child;

	ASSERT_EQ(0, pipe(input) || pipe(ready));
	child = start_reader(input[0], ready[1]);
	close(ready[1]);
	ASSERT_EQ(0, read(ready[0], pid, 1));
	for (int i = 0; i < 100; i++) {
		kill(child, SIGSTOP);
		ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
		kill(child, SIGCONT);
		usleep(i * 20);
	}

	snprintf(pid, sizeof(pid), "%d", child);
	ASSERT_EQ(0, mkdir("/sys/fs/cgroup/cold", 0755));
	write_file("/sys/fs/cgroup/cold/cgroup.procs", pid);
	write_file("/sys/fs/cgroup/cold/cgroup.freeze", "1");
	AWAIT(!system("grep -q 'frozen 1' /sys/fs/cgroup/cold/cgroup.events"));
	write_file("/sys/fs/cgroup/cold/cgroup.freeze", "0");

	ASSERT_EQ(1, write(input[1], "x", 1));
	EXPECT_EQ(0, wait_status(child));
	AWAIT(!rmdir("/sys/fs/cgroup/cold"));
}

TEST(unloading_is_refused_while_a_ring_exists)
{
	struct raw ring;

	raw_open(&ring, 0, 64);
	ASSERT_EQ(getpid(), raw_call(&ring, CALL(getpid)));
	close(ring.fd);
	EXPECT_EQ(-1, syscall(SYS_delete_module, "memsc", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);
	raw_unmap(&ring);
	AWAIT(!module_users());
	EXPECT_EQ(0, syscall(SYS_delete_module, "memsc", O_NONBLOCK));
	EXPECT_EQ(-1, access(MEMSC_DEVICE, F_OK));
	ASSERT_EQ(0, system("memsc-load"));
}

static int load(const char *parameters)
{
	int module = open(getenv("MEMSC_KO"), O_RDONLY);

	syscall(SYS_delete_module, "memsc", O_NONBLOCK);
	return syscall(SYS_finit_module, module, parameters, 0) ? -errno : 0;
}

TEST(bad_parameters_fail_the_load)
{
	EXPECT_EQ(-EINVAL, load("cpus=300"));
	EXPECT_EQ(-EINVAL, load("cpus=one"));
	EXPECT_EQ(-EINVAL, load("max_workers=1"));
	ASSERT_EQ(0, system("memsc-load"));
}

TEST(unordered_calls_spread_over_the_dedicated_cores)
{
	static char zeros[1 << 20];
	int zero = open("/dev/zero", O_RDONLY), cores = 0;
	unsigned int slots[32];
	struct raw ring;

	ASSERT_EQ(0, load("cpus=\"0, 1\""));
	raw_open(&ring, MEMSC_RING_UNORDERED, 64);
	while (cores != 3) {
		pid_t workers[8];

		for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
			slots[i] =
				raw_post_async(&ring, CALL(read, zero, PTR(zeros), sizeof(zeros)));
		for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
			ASSERT_EQ((long)sizeof(zeros), raw_result(&ring, slots[i]));
		for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
			if (strcmp(first_line("/proc/self/task/%d/io", workers[i]), "rchar: 0"))
				cores |= 1 << atoi(first_line("/proc/%d/comm", workers[i]) + 10);
	}
	raw_unmap(&ring);
	close(ring.fd);
	AWAIT(!module_users());
	ASSERT_EQ(0, system("memsc-load"));
}

TEST_HARNESS_MAIN
