// SPDX-License-Identifier: MIT
/* What a filter plainly allows is forwarded. Everything else ends as it does for a trap. */
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "filters.h"

WAY_FIXTURE(filtered)

FIXTURE_SETUP(filtered)
{
	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	WAY_BEGIN();
}

FIXTURE_TEARDOWN(filtered)
{
}

TEST_F(filtered, errno_is_the_result)
{
	filter_one(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	EXPECT_BOUNCED(-EDOM, SECCOMP, CALL(getppid));
	EXPECT_FORWARDED(getpid(), CALL(getpid));
}

static volatile pid_t signalled;

static void note_thread(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (signal == SIGSYS && info->si_syscall == SYS_getppid && info->si_errno == 7)
		signalled = gettid();
}

TEST_F(filtered, trap_signals_the_owner)
{
	struct sigaction action = { .sa_sigaction = note_thread, .sa_flags = SA_SIGINFO };

	MUST(sigaction(SIGSYS, &action, NULL));
	filter_one(SYS_getppid, SECCOMP_RET_TRAP | 7, 0);
	EXPECT_FORWARDED(getpid(), CALL(getpid));
	way_call(WAY, CALL(getppid));
	EXPECT_EQ(MEMSC_BOUNCE_SECCOMP, WAY->bounce);
	EXPECT_EQ(gettid(), signalled);
}

struct victim {
	const FIXTURE_VARIANT(filtered) * variant;
	unsigned int action;
	int pipe[2];
};

/* Says "a" through the ring, and would go on to "b" and "c". */
static void *write_until_killed(void *argument)
{
	struct victim *victim = argument;
	struct way way;

	way_begin(&way, victim->variant->kind, victim->variant->registered);
	filter_one(SYS_writev, victim->action, 0);
	do
		way_call(&way, CALL(getpid));
	while (way.bounce);
	way_call(&way, CALL(write, victim->pipe[1], PTR("a"), 1));
	way_call(&way, CALL(writev, victim->pipe[1], PTR((&(struct iovec){ "b", 1 })), 1));
	return (void *)write(victim->pipe[1], "c", 1);
}

TEST_F(filtered, kill_ends_the_process_before_the_call)
{
	struct victim victim = { variant, SECCOMP_RET_KILL_PROCESS, {} };
	char said[4] = "";
	pid_t child;

	MUST(pipe(victim.pipe));
	child = fork();
	if (!child)
		_exit(!run_thread(write_until_killed, &victim));
	EXPECT_EQ(SIGSYS, WTERMSIG(wait_status(child)));
	EXPECT_EQ(1, read(victim.pipe[0], said, 3));
}

TEST_F(filtered, kill_thread_ends_the_owner_alone)
{
	struct victim victim = { variant, SECCOMP_RET_KILL_THREAD, {} };
	char said[4] = "";

	MUST(pipe(victim.pipe));
	run_thread(write_until_killed, &victim);
	EXPECT_EQ(1, read(victim.pipe[0], said, 3));
	EXPECT_FORWARDED(getppid(), CALL(getppid));
}

static void *answer_42(void *listener)
{
	for (;;) {
		struct seccomp_notif request = {};
		struct seccomp_notif_resp response = {};

		MUST(ioctl((long)listener, SECCOMP_IOCTL_NOTIF_RECV, &request));
		response.id = request.id;
		response.val = (pid_t)request.pid == getpid() ? 42 : 0;
		MUST(ioctl((long)listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
	}
	return NULL;
}

TEST_F(filtered, a_supervisor_is_notified_of_the_owners_call)
{
	long listener =
		filter_one(SYS_getppid, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	pthread_t supervisor;

	ASSERT_EQ(0, pthread_create(&supervisor, NULL, answer_42, (void *)listener));
	EXPECT_BOUNCED(42, SECCOMP, CALL(getppid));
	EXPECT_FORWARDED(getpid(), CALL(getpid));
}

TEST_F(filtered, trace_fails_without_a_tracer_and_stops_for_one)
{
	pid_t child, parent = getpid();

	filter_one(SYS_getppid, SECCOMP_RET_TRACE, 0);
	EXPECT_BOUNCED(-ENOSYS, SECCOMP, CALL(getppid));
	child = fork();
	if (!child) {
		WAY_BEGIN();
		MUST(ptrace(PTRACE_TRACEME, 0, 0, 0));
		raise(SIGUSR1);
		_exit(way_call(WAY, CALL(getppid)) != parent);
	}
	ASSERT_TRUE(WIFSTOPPED(wait_status(child)));
	MUST(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP));
	MUST(ptrace(PTRACE_CONT, child, 0, 0));
	EXPECT_EQ(SIGTRAP | PTRACE_EVENT_SECCOMP << 8, wait_status(child) >> 8);
	MUST(ptrace(PTRACE_DETACH, child, 0, 0));
	EXPECT_EQ(0, wait_status(child));
}

/* A ring's call has none, and any value made up for it could be the one that is allowed. */
TEST_F(filtered, a_call_whose_verdict_needs_the_instruction_pointer_bounces)
{
	struct sock_filter code[] = {
		FETCH(nr),	   UNLESS(JEQ, SYS_getppid, 2), FETCH(instruction_pointer),
		UNLESS(JEQ, 0, 1), RETURN(SECCOMP_RET_ALLOW),	RETURN(SECCOMP_RET_ERRNO | EDOM),
	};

	install(code, ARRAY_SIZE(code), 0);
	EXPECT_BOUNCED(-EDOM, SECCOMP, CALL(getppid));
	EXPECT_FORWARDED(getpid(), CALL(getpid));
}

TEST_F(filtered, a_services_filters_are_obeyed_down_to_the_arguments)
{
	const char *missing = "/missing/file";

	confine_like_a_service();
	EXPECT_BOUNCED(-EAFNOSUPPORT, SECCOMP, CALL(socket, AF_INET, SOCK_DGRAM));
	EXPECT_FORWARDED(-EINVAL, CALL(socket, AF_UNIX, -1));
	EXPECT_BOUNCED(-EPERM, SECCOMP, CALL(mmap, 0, 0, PROT_WRITE | PROT_EXEC));
	EXPECT_FORWARDED(-EBADF, CALL(mmap, 0, 0, PROT_WRITE, MAP_SHARED, -1));
	EXPECT_BOUNCED(-EPERM, SECCOMP, CALL(openat, AT_FDCWD, PTR(missing), O_CREAT, 04755));
	EXPECT_FORWARDED(-ENOENT, CALL(openat, AT_FDCWD, PTR(missing), O_CREAT, 0755));
	EXPECT_FORWARDED(getppid(), CALL(getppid));
}

static void *filter_all_threads(void *unused)
{
	filter_one(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC);
	return unused;
}

TEST_F(filtered, another_threads_filter_for_all_applies_at_once)
{
	run_thread(filter_all_threads, NULL);
	EXPECT_BOUNCED(-EDOM, SECCOMP, CALL(getppid));
	EXPECT_FORWARDED(getpid(), CALL(getpid));
}

TEST_F(filtered, a_second_filter_adds_to_the_first)
{
	filter_one(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	EXPECT_FORWARDED(0, CALL(getuid));
	filter_one(SYS_getuid, SECCOMP_RET_ERRNO | ERANGE, 0);
	EXPECT_BOUNCED(-ERANGE, SECCOMP, CALL(getuid));
	EXPECT_BOUNCED(-EDOM, SECCOMP, CALL(getppid));
}

RING_FIXTURE(raw)

static void *call_under_own_filter(void *device)
{
	struct raw ring;

	filter_one(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	raw_open_on(&ring, (long)device, 0, 64);
	if (raw_call(&ring, CALL(getpid)) != getpid())
		return NULL;
	return (void *)raw_call(&ring, CALL(getppid));
}

TEST_F(raw, threads_with_different_filters_each_get_their_own)
{
	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(getppid(), raw_call(RING, CALL(getppid)));
		EXPECT_EQ(BOUNCED(SECCOMP),
			  (long)run_thread(call_under_own_filter, (void *)(long)RING->fd));
	}
}

TEST_F(raw, a_parked_call_is_judged_again_when_it_wakes)
{
	char byte;
	unsigned int slot = raw_post_async(
		RING, CALL(readv, self->pipe[0], PTR((&(struct iovec){ &byte, 1 })), 1));

	ASSERT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	filter_one(SYS_readv, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC);
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(BOUNCED(SECCOMP), raw_result(RING, slot));
	EXPECT_EQ(1, read(self->pipe[0], &byte, 1));
}

TEST_F(raw, a_batch_is_judged_by_the_filter_of_the_thread_that_enters)
{
	struct iovec byte = { "x", 1 };
	struct raw batch;
	unsigned int refused, allowed;

	raw_open(&batch, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED | MEMSC_RING_BATCH, 64);
	filter_one(SYS_writev, SECCOMP_RET_ERRNO | EDOM, 0);
	refused = raw_post_async(&batch, CALL(writev, self->pipe[1], PTR(&byte), 1));
	allowed = raw_post_async(&batch, CALL(write, self->pipe[1], PTR("x"), 1));
	ASSERT_EQ(0, raw_enter(&batch, 0, 0));
	EXPECT_EQ(BOUNCED(SECCOMP), raw_result(&batch, refused));
	EXPECT_EQ(1, raw_result(&batch, allowed));
}

TEST_F(raw, a_chains_step_is_judged_by_the_value_that_it_refers_to)
{
	struct sock_filter code[] = {
		FETCH(nr),
		UNLESS(JEQ, SYS_getpgid, 3),
		FETCH(args[0]),
		UNLESS(JEQ, getpid(), 1),
		RETURN(SECCOMP_RET_ERRNO | EDOM),
		RETURN(SECCOMP_RET_ALLOW),
	};
	struct memsc_entry steps[] = { CALL(getpid), with(MEMSC_ENTRY_REF(0), CALL(getpgid, 0)) };
	unsigned int slots[2];

	install(code, ARRAY_SIZE(code), 0);
	raw_post_chain(RING, steps, 2, slots);
	EXPECT_EQ(getpid(), raw_result(RING, slots[0]));
	EXPECT_EQ(BOUNCED(SECCOMP), raw_result(RING, slots[1]));
}

/* Nobody may trap here, so the poller is kept awake. */
TEST_F(raw, nothing_is_forwarded_in_strict_mode)
{
	pid_t child = fork();

	if (!child) {
		char bounced;

		set_parameter(poll_us, 1000000);
		raw_open(RING, 0, 64);
		do
			raw_call(RING, CALL(getpid));
		while (LOAD(RING->control->needs));
		MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		RING->entries[RING->tail[MEMSC_ORDERED]] = CALL(getppid);
		RING->entries[RING->tail[MEMSC_ORDERED]].state = MEMSC_POSTED;
		while (raw_state(RING, RING->tail[MEMSC_ORDERED]) == MEMSC_POSTED)
			;
		bounced = raw_result(RING, RING->tail[MEMSC_ORDERED]) == BOUNCED(SECCOMP);
		syscall(SYS_exit, write(self->pipe[1], &bounced, bounced) != 1);
	}
	EXPECT_EQ(0, wait_status(child));
}

static int verdict(int device, struct memsc_question question)
{
	MUST(read(device, &question, sizeof(question)));
	return question.verdict;
}

TEST_F(raw, a_thread_can_ask_what_its_filters_allow)
{
	struct memsc_question mapping = { .nr = SYS_mmap, .args = { [2] = PROT_WRITE } };
	struct memsc_question bad = { .known = 1 << 6 };

	EXPECT_EQ(MEMSC_ALLOWED, verdict(RING->fd, (struct memsc_question){ .nr = SYS_reboot }));
	confine_like_a_service();
	EXPECT_EQ(MEMSC_REFUSED, verdict(RING->fd, (struct memsc_question){ .nr = SYS_reboot }));
	EXPECT_EQ(MEMSC_REFUSED, verdict(RING->fd, (struct memsc_question){ .nr = -1 }));
	EXPECT_EQ(MEMSC_ALLOWED, verdict(RING->fd, (struct memsc_question){ .nr = SYS_ioctl }));
	EXPECT_EQ(MEMSC_UNDECIDED, verdict(RING->fd, mapping));
	mapping.known = 1 << 2;
	EXPECT_EQ(MEMSC_ALLOWED, verdict(RING->fd, mapping));
	mapping.args[2] |= PROT_EXEC;
	EXPECT_EQ(MEMSC_REFUSED, verdict(RING->fd, mapping));
	EXPECT_EQ(-1, read(RING->fd, &bad, sizeof(bad)));
	EXPECT_EQ(-1, read(RING->fd, &mapping, sizeof(mapping) - 1));
}

#define RANDOM_STEPS 24

/* One that the kernel accepts, that never kills, and that jumps over at most @room others. */
static struct sock_filter random_step(unsigned int room)
{
	static const __u16 sums[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR };
	static const __u16 tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const __u16 moves[] = {
		BPF_LD | BPF_IMM,
		BPF_LDX | BPF_IMM,
		BPF_LD | BPF_MEM,
		BPF_LDX | BPF_MEM,
		BPF_ST,
		BPF_STX,
		BPF_MISC | BPF_TAX,
		BPF_MISC | BPF_TXA,
		BPF_LD | BPF_W | BPF_LEN,
		BPF_LDX | BPF_W | BPF_LEN,
		BPF_ALU | BPF_NEG,
	};
	static const __u16 partial[] = { BPF_DIV, BPF_LSH, BPF_RSH };
	__u16 source = random() % 2 ? BPF_X : BPF_K;
	__u32 k = random() % 2 ? random() % 4 : mrand48();
	__u8 near = random() % (room + 1) % 4, far = random() % (room + 1) % 4;

	switch (random() % 6) {
	case 0:
		return (struct sock_filter){ BPF_LD | BPF_W | BPF_ABS, 0, 0, 16 + k % 12 * 4 };
	case 1:
		return (struct sock_filter){ BPF_ALU | sums[random() % 6] | source, 0, 0, k };
	case 2:
		return (struct sock_filter){ BPF_ALU | partial[random() % 3], 0, 0, k % 31 + 1 };
	case 3:
		if (random() % 5 == 0)
			return (struct sock_filter){ BPF_JMP | BPF_JA, 0, 0, far };
		return (struct sock_filter){ BPF_JMP | tests[random() % 4] | source, near, far, k };
	default:
		return (struct sock_filter){ moves[random() % ARRAY_SIZE(moves)], 0, 0, k % 2 };
	}
}

/* Gives @nr a verdict that depends on a bit of whatever the random steps compute. */
static void install_random_filter(unsigned int nr)
{
	struct sock_filter code[5 + RANDOM_STEPS + 5] = {
		FETCH(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 1, 0),
		RETURN(SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_ST, 0),
		BPF_STMT(BPF_ST, 1),
		[5 + RANDOM_STEPS] = BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 0x9e3779b1),
		UNLESS(JSET, 1U << 31, 2),
		BPF_STMT(BPF_LD | BPF_IMM, SECCOMP_RET_ALLOW | 5),
		BPF_STMT(BPF_RET | BPF_A, 0),
		RETURN(SECCOMP_RET_ERRNO | EDOM),
	};

	for (int i = 0; i < RANDOM_STEPS; i++)
		code[5 + i] = random_step(RANDOM_STEPS - 1 - i);
	install(code, ARRAY_SIZE(code), 0);
}

struct trial {
	int device;
	unsigned int allowed, refused, wrong;
};

static void *try_random_filter(void *argument)
{
	struct trial *trial = argument;

	install_random_filter(SYS_getppid);
	for (int i = 0; i < 8; i++) {
		struct memsc_question question = { .nr = SYS_getppid, .known = 0x3f };
		struct memsc_entry call = CALL(getppid);
		bool allowed;

		for (int arg = 0; arg < 6; arg++)
			question.args[arg] = call.args[arg] =
				i % 2 ? (__u64)random() % 4 : (__u64)mrand48() << 32 | random();
		allowed = trap(call) != -EDOM;
		trial->wrong += verdict(trial->device, question) !=
				(allowed ? MEMSC_ALLOWED : MEMSC_REFUSED);
		trial->allowed += allowed;
		trial->refused += !allowed;
	}
	return NULL;
}

TEST_F(raw, the_module_and_the_kernel_agree_on_random_filters)
{
	struct trial trial = { .device = RING->fd };

	for (int i = 0; i < 200; i++)
		run_thread(try_random_filter, &trial);
	EXPECT_EQ(0, trial.wrong);
	EXPECT_LT(250, trial.allowed);
	EXPECT_LT(250, trial.refused);
}

TEST_F(raw, a_filter_that_would_divide_by_zero_allows_nothing)
{
	struct sock_filter code[] = {
		FETCH(nr),
		UNLESS(JEQ, SYS_getppid, 3),
		FETCH(args[0]),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
		RETURN(SECCOMP_RET_ALLOW),
	};
	pid_t parent = getppid();

	install(code, ARRAY_SIZE(code), 0);
	EXPECT_EQ(parent, raw_call(RING, CALL(getppid, 1)));
	EXPECT_EQ(BOUNCED(SECCOMP), raw_call(RING, CALL(getppid, 0)));
}

TEST_HARNESS_MAIN
