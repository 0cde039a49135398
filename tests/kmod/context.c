// SPDX-License-Identifier: MIT
/* The ring gives a thread nothing that a trap would not. Each change follows a forwarded call. */
#include <linux/filter.h>
#include <linux/ioprio.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "raw.h"

RING_FIXTURE(context)

#define FORWARDS() ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)))

/* One bounce, and then new workers. The old ones answer until the owner enters. */
#define CATCHES_UP()                                                       \
	do {                                                               \
		ASSERT_EQ(BOUNCED(CONTEXT), raw_call(RING, CALL(getpid))); \
		ASSERT_EQ(0, raw_enter(RING, 0, 0));                       \
		FORWARDS();                                                \
	} while (0)

TEST_F(context, dropping_root_takes_effect_at_the_next_call)
{
	FORWARDS();
	ASSERT_EQ(0, syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
	EXPECT_EQ(NOBODY, raw_call(RING, CALL(geteuid)));
	EXPECT_EQ(-EACCES, raw_call(RING, CALL(openat, AT_FDCWD, PTR("/etc/shadow"), O_RDONLY)));
	EXPECT_EQ(1, prctl(PR_GET_DUMPABLE));
}

/* Posts two calls that the worker copies as one group, behind one that runs alone. */
static void post_group(struct raw *ring, struct memsc_entry first, struct memsc_entry second,
		       unsigned int slots[2])
{
	unsigned int head = raw_fill(ring, MEMSC_ORDERED, CALL(getpid));

	slots[0] = raw_fill(ring, MEMSC_ORDERED, first);
	slots[1] = raw_fill(ring, MEMSC_ORDERED, second);
	ring->entries[slots[0]].state = ring->entries[slots[1]].state = MEMSC_POSTED;
	raw_submit(ring, head);
}

TEST_F(context, a_call_behind_a_blocked_one_gets_the_rights_of_its_own_start)
{
	unsigned int slots[2];
	char byte;

	post_group(RING, CALL(read, self->pipe[0], PTR(&byte), 1), CALL(geteuid), slots);
	AWAIT(count_blocked_workers("pipe_read"));
	ASSERT_EQ(0, syscall(SYS_setresuid, -1, NOBODY, -1));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(NOBODY, raw_result(RING, slots[1]));
}

TEST_F(context, a_call_behind_a_long_one_gets_the_rights_of_its_own_start)
{
	static __u64 words[1 << 20];
	unsigned int slots[2];
	bool in_time;

	pin_to(0);
	do {
		memset(words, 0, sizeof(words));
		ASSERT_EQ(0, syscall(SYS_setresuid, -1, 0, -1));
		post_group(RING, CALL(getrandom, PTR(words), sizeof(words)), CALL(geteuid), slots);
		AWAIT(LOAD(words[0]));
		ASSERT_EQ(0, syscall(SYS_setresuid, -1, NOBODY, -1));
		in_time = !LOAD(words[ARRAY_SIZE(words) / 4]);
		raw_spin(RING, slots[1]);
	} while (!in_time);
	EXPECT_EQ(NOBODY, raw_result(RING, slots[1]));
}

TEST_F(context, a_filter_judges_each_call_of_a_group)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getegid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(code), code };
	unsigned int slots[2];

	ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	post_group(RING, CALL(geteuid), CALL(getegid), slots);
	EXPECT_EQ(0, raw_result(RING, slots[0]));
	EXPECT_EQ(BOUNCED(SECCOMP), raw_result(RING, slots[1]));
}

TEST_F(context, a_call_that_the_worker_has_copied_can_still_be_canceled)
{
	unsigned int slots[2];
	char byte;

	post_group(RING, CALL(read, self->pipe[0], PTR(&byte), 1), CALL(geteuid), slots);
	AWAIT(count_blocked_workers("pipe_read"));
	ASSERT_EQ(MEMSC_CANCEL_QUEUED, raw_request(RING, MEMSC_IOC_CANCEL, slots[1]));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(CANCELED(EARLY), raw_result(RING, slots[1]));
}

static void *as_nobody(void *device)
{
	struct raw ring;

	syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	raw_open_on(&ring, (long)device, 0, 64);
	return (void *)raw_call(&ring, CALL(geteuid));
}

TEST_F(context, threads_with_different_credentials_each_get_their_own)
{
	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(0, raw_call(RING, CALL(geteuid)));
		EXPECT_EQ(NOBODY, (long)run_thread(as_nobody, (void *)(long)RING->fd));
	}
}

TEST_F(context, a_private_root_is_obeyed)
{
	FORWARDS();
	ASSERT_EQ(0, unshare(CLONE_FS));
	ASSERT_EQ(0, chroot("/dev"));
	CATCHES_UP();
	EXPECT_EQ(-ENOENT, raw_call(RING, CALL(faccessat, AT_FDCWD, PTR("/etc"), F_OK)));
}

TEST_F(context, a_private_descriptor_table_is_obeyed)
{
	FORWARDS();
	ASSERT_EQ(0, unshare(CLONE_FILES));
	close(self->pipe[1]);
	CATCHES_UP();
	EXPECT_EQ(-EBADF, raw_call(RING, CALL(write, self->pipe[1], PTR("x"), 1)));
}

TEST_F(context, every_other_part_is_compared_too)
{
	unsigned long node = 1;

	FORWARDS();
	ASSERT_EQ(0, unshare(CLONE_NEWUTS));
	CATCHES_UP();
	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CATCHES_UP();
	ASSERT_EQ(0, prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0));
	CATCHES_UP();
	personality(READ_IMPLIES_EXEC);
	CATCHES_UP();
	ASSERT_EQ(0, syscall(SYS_set_mempolicy, MPOL_BIND, &node, 2));
	CATCHES_UP();
	ASSERT_EQ(0, syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
			     IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0)));
	CATCHES_UP();
	ASSERT_EQ(0, setpriority(PRIO_PROCESS, gettid(), 5));
	CATCHES_UP();
	AWAIT(count_workers() <= 2);
}

TEST_F(context, a_real_time_owner_gets_ordinary_workers)
{
	const struct sched_param priority = { .sched_priority = 1 };
	pid_t worker;

	ASSERT_EQ(0, sched_setscheduler(0, SCHED_FIFO, &priority));
	FORWARDS();
	ASSERT_LT(0, list_workers(&worker, 1));
	EXPECT_EQ(SCHED_OTHER, sched_getscheduler(worker));
}

static pid_t sleeper;

/* As a real-time task on its worker's core, this thread is the first of the two to wake. */
static void *sleep_in_a_read(void *fd)
{
	struct raw ring;
	unsigned int slot;
	char byte;

	pin_to(1);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		abort();
	raw_open(&ring, 0, 64);
	__atomic_store_n(&sleeper, gettid(), __ATOMIC_SEQ_CST);
	do {
		slot = raw_post(&ring, with(MEMSC_ENTRY_TRANSPARENT,
					    CALL(read, *(int *)fd, PTR(&byte), 1)));
		raw_enter(&ring, MEMSC_ENTER_WAIT_SLOT | MEMSC_ENTER_AS_CALL, slot);
	} while (raw_spin(&ring, slot) == MEMSC_CANCELED);
	return (void *)raw_result(&ring, slot);
}

TEST_F(context, all_threads_can_be_restricted_while_one_sleeps_in_a_call)
{
	pthread_t thread;
	void *result;

	pin_to(0);
	ASSERT_EQ(0, pthread_create(&thread, NULL, sleep_in_a_read, &self->pipe[0]));
	AWAIT(count_blocked_workers("pipe_read") && task_state(LOAD(sleeper)) == 'S');
	forbid_directories();
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	ASSERT_EQ(0, pthread_join(thread, &result));
	EXPECT_EQ(1, (long)result);
}

TEST_F(context, a_tracer_stops_forwarding_until_it_leaves)
{
	pid_t child = fork();

	if (!child) {
		struct raw ring;

		raw_open(&ring, 0, 64);
		if (raw_call(&ring, CALL(getpid)) != getpid() || ptrace(PTRACE_TRACEME, 0, 0, 0) ||
		    raw_call(&ring, CALL(getpid)) != BOUNCED(TRACED))
			_exit(1);
		raise(SIGUSR1);
		_exit(raw_call(&ring, CALL(getpid)) != getpid());
	}
	ASSERT_TRUE(WIFSTOPPED(wait_status(child)));
	ASSERT_EQ(0, ptrace(PTRACE_DETACH, child, 0, 0));
	EXPECT_EQ(0, wait_status(child));
}

/* Linux 6.12 has this only on x86. */
#ifdef __x86_64__
TEST_F(context, syscall_user_dispatch_stops_forwarding)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

	FORWARDS();
	ASSERT_EQ(0, prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
	EXPECT_EQ(BOUNCED(TRACED), raw_call(RING, CALL(getpid)));
}
#endif

#ifdef __aarch64__
TEST_F(context, workers_follow_address_tags_and_leave_memory_tags_to_traps)
{
	const struct memsc_entry tagged = CALL(write, self->pipe[1], PTR("x") | 0x2aUL << 56, 1);

	EXPECT_EQ(-EFAULT, raw_call(RING, tagged));
	ASSERT_EQ(0, prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0));
	EXPECT_EQ(BOUNCED(CONTEXT), raw_call(RING, tagged));
	ASSERT_EQ(0, raw_enter(RING, 0, 0));
	EXPECT_EQ(1, raw_call(RING, tagged));
	ASSERT_EQ(0,
		  prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0));
	EXPECT_EQ(BOUNCED(PKEYS), raw_call(RING, tagged));
}
#else
TEST_F(context, a_protection_key_bounces_plain_entries_and_guards_its_pages_when_freed)
{
	char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int key;

	FORWARDS();
	key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
	ASSERT_LT(0, key);
	ASSERT_EQ(0, pkey_mprotect(page, 4096, PROT_READ, key));
	EXPECT_EQ(BOUNCED(PKEYS), raw_call(RING, CALL(getpid)));
	pkey_free(key);
	EXPECT_EQ(-EFAULT, raw_call(RING, CALL(write, self->pipe[1], PTR(page), 1)));
}

TEST_F(context, each_call_has_the_key_rights_that_it_names)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct memsc_entry to_page = CALL(uname, PTR(page));
	const unsigned int allowed = MEMSC_ENTRY_KEYS(MEMSC_KEY_SETS), denied = MEMSC_ENTRY_KEYS(1);
	unsigned int parked;
	struct raw later;
	int key;

	FORWARDS();
	EXPECT_EQ(0, RING->control->needs_keys);
	key = pkey_alloc(0, 0);
	ASSERT_EQ(0, pkey_mprotect(page, 4096, PROT_READ | PROT_WRITE, key));
	EXPECT_EQ(BOUNCED(PKEYS), raw_call(RING, to_page));
	EXPECT_NE(0, RING->control->needs_keys);
	RING->control->keys[0] = PKEY_DISABLE_ACCESS << 2 * key;

	parked = raw_post_async(RING, with(allowed, CALL(read, self->pipe[0], PTR(page), 1)));
	EXPECT_EQ(-EFAULT, raw_result(RING, raw_post_async(RING, with(denied, to_page))));
	EXPECT_EQ(-EFAULT, raw_call(RING, with(denied, to_page)));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, parked));
	EXPECT_EQ(0, raw_call(RING, with(allowed, to_page)));

	pkey_free(key);
	EXPECT_EQ(-EFAULT, raw_call(RING, to_page));
	raw_open(&later, 0, 64);
	EXPECT_NE(0, later.control->needs_keys);
}

/* The page keeps its key once that is freed, and calls that name no rights are then served. */
TEST_F(context, calls_of_one_batch_do_not_share_their_key_rights)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int key = pkey_alloc(0, 0);
	unsigned int slots[12];

	ASSERT_EQ(0, pkey_mprotect(page, 4096, PROT_READ | PROT_WRITE, key));
	pkey_free(key);
	for (int stream = 0; stream < MEMSC_STREAMS; stream++) {
		for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
			slots[i] = raw_fill(
				RING, stream,
				with(i % 4 == 3 ? MEMSC_ENTRY_KEYS(1) : 0, CALL(uname, PTR(page))));
		for (size_t i = ARRAY_SIZE(slots); i--;)
			raw_submit(RING, slots[i]);
		for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
			EXPECT_EQ(i % 4 == 3 ? 0 : -EFAULT, raw_result(RING, slots[i]));
	}
}
#endif

TEST_F(context, workers_stay_inside_a_cpuset_without_dedicated_cores)
{
	pid_t workers[8];
	cpu_set_t cpus;

	FORWARDS();
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset");
	ASSERT_EQ(0, mkdir("/sys/fs/cgroup/first", 0755));
	write_file("/sys/fs/cgroup/first/cpuset.cpus", "0");
	write_file("/sys/fs/cgroup/first/cgroup.procs", "0");
	for (int i = 0; i < 100; i++)
		FORWARDS();
	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
		EXPECT_TRUE(sched_getaffinity(workers[i], sizeof(cpus), &cpus) ||
			    !CPU_ISSET(1, &cpus));

	/* Back outside, they find the dedicated core again. */
	write_file("/sys/fs/cgroup/cgroup.procs", "0");
	do {
		FORWARDS();
		list_workers(workers, 1);
	} while (sched_getaffinity(workers[0], sizeof(cpus), &cpus) || CPU_ISSET(0, &cpus));
	AWAIT(!rmdir("/sys/fs/cgroup/first"));
}

TEST_F(context, new_workers_stay_inside_a_cpuset_that_has_shrunk)
{
	unsigned int slots[3];
	pid_t workers[8];
	cpu_set_t cpus;

	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset");
	ASSERT_EQ(0, mkdir("/sys/fs/cgroup/shrinking", 0755));
	write_file("/sys/fs/cgroup/shrinking/cgroup.procs", "0");
	FORWARDS();
	AWAIT(LOAD(raw_board(RING)->doorbell));
	write_file("/sys/fs/cgroup/shrinking/cpuset.cpus", "0");
	for (int i = 0; i < 3; i++)
		slots[i] = raw_post_async(RING, CALL(nanosleep, PTR(&for_ever)));
	AWAIT(count_blocked_workers("nanosleep") == 3);
	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
		EXPECT_TRUE(sched_getaffinity(workers[i], sizeof(cpus), &cpus) ||
			    !CPU_ISSET(1, &cpus));

	for (int i = 0; i < 3; i++)
		raw_request(RING, MEMSC_IOC_CANCEL, slots[i]);
	write_file("/sys/fs/cgroup/cgroup.procs", "0");
	AWAIT(!rmdir("/sys/fs/cgroup/shrinking"));
}

TEST_F(context, at_the_thread_limit_calls_bounce)
{
	const struct rlimit one = { 1, 1 };

	ASSERT_EQ(0, setrlimit(RLIMIT_NPROC, &one));
	ASSERT_EQ(0, setuid(NOBODY));
	EXPECT_EQ(BOUNCED(NO_WORKER), raw_call(RING, CALL(getpid)));
	EXPECT_EQ(BOUNCED(NO_WORKER), raw_result(RING, raw_post_async(RING, CALL(getpid))));
}

static void *read_counters_for_ever(void *ring)
{
	pin_to(1);
	for (;;)
		raw_ioctl(ring, MEMSC_IOC_STAT, &(struct memsc_stat){ .pid = getpid() });
	return NULL;
}

/* A reader of the counters keeps a pool for a moment, even one whose first worker did not start. */
TEST_F(context, they_also_bounce_while_another_thread_reads_the_counters)
{
	pthread_t reader;

	pin_to(0);
	ASSERT_EQ(0, setuid(NOBODY));
	ASSERT_EQ(0, pthread_create(&reader, NULL, read_counters_for_ever, RING));
	ASSERT_EQ(0, setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, 1 }));
	for (__u64 end = now_ns() + 2000000000; now_ns() < end;)
		ASSERT_EQ(BOUNCED(NO_WORKER), raw_call(RING, CALL(getpid)));
}

TEST_HARNESS_MAIN
