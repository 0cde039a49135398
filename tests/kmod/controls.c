// SPDX-License-Identifier: MIT
/* What the operator can change while programs run. */
#include <poll.h>
#include <sys/klog.h>

#include "cores.h"
#include "raw.h"
#include "slowdown.h"

#define PARAMETERS "/sys/module/memsc/parameters/"
#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

FIXTURE(controls)
{
	struct raw ring;
	int pipe[2];
};

FIXTURE_SETUP(controls)
{
	raw_open(RING, MEMSC_RING_UNORDERED, 128);
	ASSERT_EQ(0, pipe(self->pipe));
}

/* In the parent, which is still root. */
FIXTURE_TEARDOWN_PARENT(controls)
{
	write_file(SECOND_CPU, "1");
	dedicate_usual_cores();
	write_file(PARAMETERS "deny", "\n");
	set_parameter(enabled, Y);
	set_parameter(user_rings, 1000);
	set_parameter(user_workers, 1000);
	set_parameter(user_memory_kb, 1000000);
	reset_parameters();
}

#define FORWARDS() ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)))

static int try_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY), error = write(fd, text, strlen(text)) < 0 ? errno : 0;

	close(fd);
	return error;
}

static bool log_has(const char *text)
{
	static char log[8192];
	int length = klogctl(3, log, sizeof(log) - 1);

	log[length < 0 ? 0 : length] = 0;
	return strstr(log, text);
}

TEST_F(controls, a_denied_call_bounces_and_the_others_do_not)
{
	EXPECT_EQ(getppid(), raw_call(RING, CALL(getppid)));
	write_file(PARAMETERS "deny", " GetPPid, read\r\n");
	EXPECT_NE(NULL, strstr(first_line(PARAMETERS "deny"), "read,getppid"));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(getppid)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, with(MEMSC_ENTRY_TRANSPARENT, CALL(getppid))));
	EXPECT_EQ(BOUNCED(CALL), raw_result(RING, raw_post_async(RING, CALL(getppid))));
	FORWARDS();
	write_file(PARAMETERS "deny", "\n");
	EXPECT_EQ(getppid(), raw_call(RING, CALL(getppid)));
}

TEST_F(controls, a_bad_value_is_named_and_changes_nothing)
{
	set_parameter(deny, getppid);
	EXPECT_EQ(EINVAL, try_setting(PARAMETERS "deny", "read,getp"));
	EXPECT_TRUE(log_has("deny: getp is not"));
	EXPECT_STREQ("getppid", first_line(PARAMETERS "deny"));
	EXPECT_EQ(EINVAL, try_setting(PARAMETERS "enabled", "maybe"));
	EXPECT_EQ(EINVAL, try_setting(PARAMETERS "user_rings", "-1"));
	EXPECT_TRUE(log_has("user_rings must be"));
	dedicate_cores("1");
	EXPECT_EQ(EINVAL, try_setting(PARAMETERS "cpus", "0-4000\n"));
	EXPECT_TRUE(log_has("cpus=0-4000 is not"));
	EXPECT_STREQ("1", first_line(PARAMETERS "cpus"));
	EXPECT_EQ(0, try_setting(PARAMETERS "user_rings", " 12\r\n"));
	EXPECT_STREQ("12", first_line(PARAMETERS "user_rings"));
}

TEST_F(controls, the_switch_stops_old_and_new_rings_and_parked_calls)
{
	char byte;
	unsigned int parked = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	struct raw later;

	ASSERT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	set_parameter(deny, getppid);
	set_parameter(enabled, N);
	EXPECT_EQ(BOUNCED(DISABLED), raw_call(RING, CALL(getpid)));
	EXPECT_EQ(BOUNCED(DISABLED), raw_call(RING, (struct memsc_entry){ .nr = 1000 }));
	EXPECT_EQ(BOUNCED(DISABLED), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(BOUNCED(DISABLED), raw_result(RING, parked));
	raw_open(&later, 0, 64);
	EXPECT_EQ(BOUNCED(DISABLED), raw_call(&later, CALL(getpid)));

	set_parameter(enabled, Y);
	FORWARDS();
	EXPECT_EQ(getpid(), raw_call(&later, CALL(getpid)));
	EXPECT_EQ(BOUNCED(CALL), raw_call(RING, CALL(getppid)));
}

static long write_in_batch(struct raw *batch, int fd)
{
	unsigned int slot = raw_post_async(batch, CALL(write, fd, PTR("x"), 1));

	raw_enter(batch, 0, 0);
	return raw_result(batch, slot);
}

TEST_F(controls, a_batch_ring_obeys_the_list_and_the_switch_and_is_counted)
{
	struct memsc_stat stat = { .pid = getpid() };
	struct raw batch;

	raw_open(&batch, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED | MEMSC_RING_BATCH, 64);
	EXPECT_EQ(1, write_in_batch(&batch, self->pipe[1]));
	set_parameter(deny, write);
	EXPECT_EQ(BOUNCED(CALL), write_in_batch(&batch, self->pipe[1]));
	set_parameter(enabled, N);
	EXPECT_EQ(BOUNCED(DISABLED), write_in_batch(&batch, self->pipe[1]));
	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_STAT, &stat));
	EXPECT_EQ(1, stat.calls);
	EXPECT_EQ(3, stat.batches);
	EXPECT_EQ(1, stat.bounces[MEMSC_BOUNCE_DISABLED]);
}

TEST_F(controls, the_switch_lets_a_spinning_scanner_sleep)
{
	struct raw watched;

	raw_open(&watched, MEMSC_RING_WATCHED, 64);
	ASSERT_EQ(getpid(), raw_call(&watched, CALL(getpid)));
	set_parameter(enabled, N);
	AWAIT(LOAD(raw_board(&watched)->doorbell));
}

static long make_ring(struct raw *ring, unsigned int flags, unsigned int slots)
{
	struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION,
				       .flags = flags,
				       .slots = slots };

	return raw_ioctl(ring, MEMSC_IOC_CREATE, &create);
}

static int rings_for(struct raw *ring, uid_t user, bool in_namespace)
{
	pid_t child = fork();
	int count = 0;

	if (child)
		return WEXITSTATUS(wait_status(child));
	if (setuid(user) || (in_namespace && unshare(CLONE_NEWUSER)))
		_exit(255);
	while (count < 10 && !make_ring(ring, 0, 1))
		count++;
	_exit(count == 10 || errno == EDQUOT ? count : 255);
}

TEST_F(controls, a_users_rings_are_limited_across_processes)
{
	struct raw own;

	set_parameter(user_rings, 3);
	EXPECT_EQ(10, rings_for(RING, 0, false));
	ASSERT_EQ(0, setresuid(NOBODY, NOBODY, 0));
	raw_open_on(&own, RING->fd, 0, 1);
	ASSERT_EQ(0, setresuid(0, 0, 0));
	EXPECT_EQ(2, rings_for(RING, NOBODY, false));
	EXPECT_TRUE(log_has("user 65534 has reached user_rings=3"));
	EXPECT_EQ(2, rings_for(RING, NOBODY, true));
	EXPECT_EQ(3, rings_for(RING, NOBODY - 1, false));
	raw_unmap(&own);
	EXPECT_EQ(3, rings_for(RING, NOBODY, false));
}

TEST_F(controls, identities_inside_a_users_namespace_share_that_users_limit)
{
	int go[2];
	pid_t child;
	char text[64];

	set_parameter(user_rings, 1);
	ASSERT_EQ(0, pipe(go));
	child = fork();
	if (!child) {
		if (setuid(NOBODY) || make_ring(RING, 0, 1) || unshare(CLONE_NEWUSER) ||
		    write(self->pipe[1], "x", 1) != 1 || read(go[0], text, 1) != 1 || setuid(7))
			_exit(2);
		_exit(make_ring(RING, 0, 1) != -EDQUOT);
	}
	ASSERT_EQ(1, read(self->pipe[0], text, 1));
	snprintf(text, sizeof(text), "/proc/%d/uid_map", child);
	write_file(text, "0 100000 10");
	ASSERT_EQ(1, write(go[1], "x", 1));
	EXPECT_EQ(0, wait_status(child));
}

TEST_F(controls, a_users_memory_is_limited_and_comes_back)
{
	struct raw own;

	set_parameter(user_memory_kb, 1024);
	ASSERT_EQ(0, setuid(NOBODY));
	EXPECT_EQ(-EDQUOT, make_ring(RING, 0, 16384));
	raw_open_on(&own, RING->fd, MEMSC_RING_UNORDERED, 64);
	EXPECT_EQ(-EDQUOT, raw_request(&own, MEMSC_IOC_GROW, 4096));
	EXPECT_EQ(64, raw_request(&own, MEMSC_IOC_GROW, 1));
	EXPECT_EQ(256, raw_request(&own, MEMSC_IOC_GROW, 256));
	EXPECT_EQ(-EDQUOT, make_ring(RING, 0, 15000));
	raw_unmap(&own);
	AWAIT(!make_ring(RING, 0, 15000));
}

#ifdef SYS_poll
static long poll_in_batch(struct raw *batch, struct pollfd *files, unsigned int count)
{
	unsigned int slot = raw_post_async(batch, CALL(poll, PTR(files), count, -1));

	raw_enter(batch, 0, 0);
	return raw_result(batch, slot);
}

TEST_F(controls, a_poll_of_many_files_counts_against_the_users_memory_while_it_lasts)
{
	struct pollfd files[64];
	struct raw batch;

	for (int i = 0; i < 64; i++)
		files[i] = (struct pollfd){ .fd = self->pipe[1], .events = POLLOUT };
	raw_open(&batch, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED | MEMSC_RING_BATCH, 64);
	set_parameter(user_memory_kb, 4);
	ASSERT_EQ(0, setuid(NOBODY - 3));
	for (int i = 0; i < 20; i++)
		EXPECT_EQ(16, poll_in_batch(&batch, files, 16));
	EXPECT_EQ(BOUNCED(NO_WORKER), poll_in_batch(&batch, files, 64));
}
#endif

TEST_F(controls, past_a_users_workers_calls_bounce)
{
	unsigned int slots[3], refused = 0;

	/* With more cores a runner may hold the third place, and come too late for a call. */
	dedicate_cores("1");
	set_parameter(user_workers, 3);
	ASSERT_EQ(0, setuid(NOBODY - 2));
	for (int i = 0; i < 3; i++)
		slots[i] = raw_post_async(RING, CALL(nanosleep, PTR(&for_ever)));
	AWAIT(count_blocked_workers("nanosleep") == 2);
	/* Unordered calls start in any order. */
	while (raw_state(RING, slots[refused]) == MEMSC_POSTED)
		refused = (refused + 1) % 3;
	EXPECT_EQ(BOUNCED(NO_WORKER), raw_result(RING, slots[refused]));
	EXPECT_EQ(3, count_workers());
	for (int i = 1; i < 3; i++) {
		raw_request(RING, MEMSC_IOC_CANCEL, slots[(refused + i) % 3]);
		EXPECT_EQ(MEMSC_CANCELED, raw_spin(RING, slots[(refused + i) % 3]));
	}
	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
	FORWARDS();
}

TEST_F(controls, a_backlog_on_several_cores_is_served_by_the_fewest_workers)
{
	unsigned int slots[8];

	dedicate_cores("0-1");
	set_parameter(max_workers, 2);
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		slots[i] = raw_fill(RING, MEMSC_UNORDERED, CALL(getpid));
		RING->entries[slots[i]].state = MEMSC_POSTED;
	}
	ASSERT_EQ(0, raw_enter(RING, 0, 0));
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		EXPECT_EQ(getpid(), raw_result(RING, slots[i]));
}

static bool workers_are_on(int cpu)
{
	pid_t workers[16];
	int count = list_workers(workers, ARRAY_SIZE(workers));
	char name[32];

	snprintf(name, sizeof(name), "memsc-wrk/%d", cpu);
	for (int i = 0; i < count; i++) {
		cpu_set_t cpus;

		if (i == ARRAY_SIZE(workers) ||
		    sched_getaffinity(workers[i], sizeof(cpus), &cpus) || CPU_COUNT(&cpus) != 1 ||
		    !CPU_ISSET(cpu, &cpus) || strcmp(name, first_line("/proc/%d/comm", workers[i])))
			return false;
	}
	return count;
}

/* A bit for each CPU that has a scanner which is bound to it. */
static int scanners(void)
{
	DIR *processes = opendir("/proc");
	struct dirent *process;
	int found = 0, cpu;

	while ((process = readdir(processes))) {
		cpu_set_t cpus;

		if (sscanf(first_line("/proc/%s/comm", process->d_name), "memsc-scan/%d", &cpu) ==
			    1 &&
		    !sched_getaffinity(atoi(process->d_name), sizeof(cpus), &cpus) &&
		    CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus))
			found |= 1 << cpu;
	}
	closedir(processes);
	return found;
}

#define MOVES_TO(cpu)       \
	do {                \
		FORWARDS(); \
	} while (!workers_are_on(cpu))

TEST_F(controls, workers_and_scanners_follow_the_dedicated_cores)
{
	int last = sysconf(_SC_NPROCESSORS_ONLN) - 1;
	struct memsc_info info;

	dedicate_cores("1");
	MOVES_TO(1);
	set_parameter(cpus, 0);
	EXPECT_EQ(1 << 0, scanners());
	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_INFO, &info));
	EXPECT_EQ(1 << 0, info.cpus[0]);
	MOVES_TO(0);
	write_file(PARAMETERS "cpus", "\n");
	EXPECT_EQ(1 << last, scanners());
	MOVES_TO(last);
}

TEST_F(controls, forwarding_outlasts_its_core_and_returns_to_it)
{
	char byte;
	unsigned int parked = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	struct raw watched;

	dedicate_cores("1");
	raw_open(&watched, MEMSC_RING_WATCHED, 64);
	ASSERT_EQ(getpid(), raw_call(&watched, CALL(getpid)));
	write_file(SECOND_CPU, "0");
	EXPECT_EQ(0, scanners());
	EXPECT_EQ(EINVAL, try_setting(PARAMETERS "cpus", "1"));
	for (int i = 0; i < 20; i++) {
		FORWARDS();
		ASSERT_EQ(getpid(), raw_call(&watched, CALL(getpid)));
	}
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, parked));
	raw_unmap(&watched);

	write_file(SECOND_CPU, "1");
	EXPECT_EQ(1 << 1, scanners());
	MOVES_TO(1);
}

static void *keep_changing(void *done)
{
	for (int i = 0; i < 30; i++) {
		write_file(PARAMETERS "cpus", i % 3 == 2 ? "0-1" : i % 3 ? "1" : "0");
		write_file(PARAMETERS "enabled", i % 2 ? "Y" : "N");
		if (i % 10 == 1) {
			write_file(SECOND_CPU, "0");
			write_file(SECOND_CPU, "1");
		}
		usleep(2000);
	}
	__atomic_store_n((bool *)done, true, __ATOMIC_SEQ_CST);
	return NULL;
}

TEST_F(controls, each_call_runs_once_while_everything_changes)
{
	int file = memfd_create("count", 0);
	long calls = 0, forwarded = 0;
	pthread_t operator;
	bool done = false;

	ASSERT_EQ(0, pthread_create(&operator, NULL, keep_changing, &done));
	for (; !LOAD(done) || !forwarded; calls++) {
		struct memsc_entry call = CALL(write, file, PTR("x"), 1);
		long result = calls % 2 ? raw_call(RING, call) :
					  raw_result(RING, raw_post_async(RING, call));

		forwarded += result == 1;
		if (result == BOUNCED(DISABLED))
			result = write(file, "x", 1);
		ASSERT_EQ(1, result);
	}
	EXPECT_EQ(calls, lseek(file, 0, SEEK_END));
	pthread_join(operator, NULL);
}

struct flipping {
	int flips;
	bool enough;
};

/* Takes the worker's core for each change, and so stops the worker wherever it gives way. */
static void *flip_the_switch(void *argument)
{
	struct flipping *flipping = argument;

	pin_to(1);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		abort();
	while (!LOAD(flipping->enough)) {
		int flip = __atomic_fetch_add(&flipping->flips, 1, __ATOMIC_SEQ_CST);

		write_file(PARAMETERS "enabled", flip % 2 ? "Y" : "N");
		usleep(300 * slowdown());
	}
	return NULL;
}

TEST_F(controls, the_switch_never_makes_a_call_look_denied)
{
	long pid = getpid(), ran = 0, bounced = 0;
	struct flipping flipping = {};
	unsigned int slots[100];
	pthread_t operator;

	ASSERT_EQ(0, pthread_create(&operator, NULL, flip_the_switch, &flipping));
	while (LOAD(flipping.flips) < 400 || !ran || !bounced) {
		for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
			slots[i] = raw_post_async(RING, CALL(getpid));
		for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
			long result = raw_result(RING, slots[i]);

			ran += result == pid;
			bounced += result != pid;
			if (result != pid)
				ASSERT_EQ(BOUNCED(DISABLED), result);
		}
	}
	__atomic_store_n(&flipping.enough, true, __ATOMIC_SEQ_CST);
	pthread_join(operator, NULL);
}

/* A worker that writes to the pipe gets SIGSTOP, and so stops before it makes another call. */
static void stop_workers_on_write(int pipe)
{
	pid_t workers[2];
	char path[32];

	set_parameter(max_workers, 2);
	AWAIT(list_workers(workers, ARRAY_SIZE(workers)) == ARRAY_SIZE(workers));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", pipe);
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
		struct f_owner_ex owner = { F_OWNER_TID, workers[i] };
		int reader = open(path, O_RDONLY);

		if (fcntl(reader, F_SETOWN_EX, &owner) || fcntl(reader, F_SETSIG, SIGSTOP) ||
		    fcntl(reader, F_SETFL, O_ASYNC))
			err(1, "cannot have a pipe signal a worker");
	}
}

TEST_F(controls, a_call_that_is_denied_while_its_worker_is_stopped_never_starts)
{
	pid_t child = fork();
	int status;

	if (!child) {
		const struct memsc_entry steps[] = { CALL(write, self->pipe[1], PTR("x"), 1),
						     CALL(getppid) };
		unsigned int slots[ARRAY_SIZE(steps)];

		raw_open(RING, MEMSC_RING_UNORDERED, 64);
		ASSERT_EQ(getppid(), raw_call(RING, CALL(getppid)));
		stop_workers_on_write(self->pipe[0]);
		raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
		ASSERT_EQ(BOUNCED(CALL), raw_result(RING, slots[1]));
		_exit(0);
	}
	ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
	set_parameter(deny, getppid);
	ASSERT_EQ(0, kill(child, SIGCONT));
	EXPECT_EQ(0, wait_status(child));
}

TEST_HARNESS_MAIN
