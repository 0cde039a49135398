// SPDX-License-Identifier: MIT
/* Where the library makes a call, on whichever thread, it has no right that its poster had given up. */
#include <linux/capability.h>
#include <sys/fsuid.h>

#include "filter.h"

#define SECRET "/tmp/memsc-secret"
#define SECRET_FIFO "/tmp/memsc-secret-fifo"

static void drop_fsuid(void)
{
	setfsuid(65534);
}

static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[2] = { 0 };

	MUST(syscall(SYS_capset, &header, none));
}

static void add_filter(void)
{
	filter_call(SYS_openat, SECCOMP_RET_ERRNO | EACCES, SECCOMP_RET_ALLOW);
}

/* clang-format off */
FIXTURE(rights) {
	struct channel pipe;
	char byte;
};

FIXTURE_VARIANT(rights) {
	void (*drop)(void);
	bool bounces;
};

FIXTURE_VARIANT_ADD(rights, fsuid) { drop_fsuid, false };
FIXTURE_VARIANT_ADD(rights, capabilities) { drop_capabilities, false };
FIXTURE_VARIANT_ADD(rights, landlock) { enter_landlock, false };
FIXTURE_VARIANT_ADD(rights, seccomp) { add_filter, false };
FIXTURE_VARIANT_ADD(rights, bounced_fsuid) { drop_fsuid, true };
FIXTURE_VARIANT_ADD(rights, bounced_landlock) { enter_landlock, true };
FIXTURE_VARIANT_ADD(rights, bounced_seccomp) { add_filter, true };
/* clang-format on */

/* Leaves a call waiting, so that the library has a thread from before the change. */
static void start_threads(bool bounces)
{
	static char byte;

	if (bounces)
		bounce_everything();
	setenv("MEMSC_BACKEND", bounces ? "kmod" : "trap", 1);
	MUST(memsc_add_async(SYS_read, make_pipe().in, &byte, 1L));
	MUST(ASYNC(nanosleep, milliseconds(1), NULL));
}

FIXTURE_SETUP(rights)
{
	close(make_file(SECRET, ""));
	mkfifo(SECRET_FIFO, 0600);
	MUST(open(SECRET_FIFO, O_RDWR));
	MUST(chown(SECRET, 1234, 1234) | chown(SECRET_FIFO, 1234, 1234));
	self->pipe = make_pipe();
	start_threads(variant->bounces);
	ASSERT_GE(ASYNC(openat, AT_FDCWD, SECRET, O_RDONLY), 0);
	ASSERT_GE(ASYNC(openat, AT_FDCWD, SECRET_FIFO, O_RDONLY), 0);
	variant->drop();
	ASSERT_EQ(-1, open(SECRET, O_RDONLY));
}

FIXTURE_TEARDOWN(rights)
{
	EXPECT_EQ(0UL, counters().served);
}

TEST_F(rights, a_call_that_ends_at_once_is_refused)
{
	EXPECT_EQ(-EACCES, CALL(openat, AT_FDCWD, SECRET, O_RDONLY));
	EXPECT_EQ(-EACCES, ASYNC(openat, AT_FDCWD, SECRET, O_RDONLY));
}

TEST_F(rights, a_call_that_needs_a_thread_is_refused)
{
	EXPECT_EQ(-EACCES, ASYNC(openat, AT_FDCWD, SECRET_FIFO, O_RDONLY));
}

TEST_F(rights, a_chain_that_goes_on_without_its_owner_is_refused)
{
	struct channel news = make_pipe();
	const struct memsc_step steps[] = {
		{ SYS_read, 0, { self->pipe.in, (long)&self->byte, 1 }, NULL },
		{ SYS_openat, 0, { AT_FDCWD, (long)SECRET, O_RDONLY }, NULL },
		{ SYS_write, MEMSC_STEP_CLEANUP, { news.out, (long)"x", 1 }, NULL },
	};
	uint64_t bounced = bounces("seccomp") + bounces("context");
	memsc_idx chain = memsc_add_chain(steps, 3, MEMSC_FOREVER);

	while (variant->bounces && bounces("seccomp") + bounces("context") == bounced)
		EXPECT_BLOCKED(chain);
	put(self->pipe.out, "x");
	EXPECT_TRUE(is_readable(news.in, -1));
	EXPECT_EQ(-EACCES, memsc_retval(chain));
}

TEST_F(rights, an_ordered_call_behind_a_blocked_one_is_refused)
{
	struct channel news = make_pipe();
	memsc_idx opening;

	memsc_add(SYS_read, self->pipe.in, &self->byte, 1L);
	opening = memsc_add(SYS_openat, AT_FDCWD, SECRET, O_RDONLY);
	memsc_add(SYS_write, news.out, "x", 1L);
	put(self->pipe.out, "x");
	if (!variant->bounces)
		EXPECT_TRUE(is_readable(news.in, -1));
	EXPECT_EQ(-EACCES, memsc_retval(opening));
}

TEST_F(rights, transfers_behind_a_blocked_call_go_on_without_their_owner)
{
	struct channel news = make_pipe();
	const struct memsc_step steps[] = {
		{ SYS_read, 0, { self->pipe.in, (long)&self->byte, 1 }, NULL },
		{ SYS_write, 0, { news.out, (long)"x", 1 }, NULL },
	};
	uint64_t bounced = bounces("seccomp") + bounces("context");
	memsc_idx chain = memsc_add_chain(steps, 2, MEMSC_FOREVER);

	while (variant->bounces && bounces("seccomp") + bounces("context") == bounced)
		EXPECT_BLOCKED(chain);
	put(self->pipe.out, "x");
	EXPECT_TRUE(is_readable(news.in, -1));
	EXPECT_EQ(1, memsc_retval(chain));
}

TEST(a_filter_on_read_or_write_is_not_got_around_by_its_twin)
{
	struct channel channels[] = { make_pipe(), make_sockets() };
	char byte;

	start_threads(false);
	filter_call(SYS_readv, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW);
	filter_call(SYS_read, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(-EDOM, ASYNC(read, channels[i].in, &byte, 1L));
		EXPECT_EQ(-EDOM, ASYNC(readv, channels[i].in, &(struct iovec){ &byte, 1 }, 1L));
	}
}

/* Gives @error for the calls @nr whose count is above 1. */
static void filter_size(unsigned int nr, unsigned int error)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 1, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

TEST(a_filter_sees_the_count_of_a_read_or_write)
{
	struct channel channels[] = { make_pipe(), make_sockets() };
	struct iovec vector[] = { { "a", 1 }, { "b", 1 } };
	char bytes[2];

	setenv("MEMSC_BACKEND", "trap", 1);
	filter_size(SYS_read, EDOM);
	/* It feigns success. */
	filter_size(SYS_writev, 0);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(0, ASYNC(writev, channels[i].out, vector, 2L));
		EXPECT_FALSE(is_readable(channels[i].in, 0));
		EXPECT_EQ(1, ASYNC(writev, channels[i].out, vector, 1L));
		ASSERT_EQ(-EDOM, ASYNC(read, channels[i].in, bytes, 2L));
		EXPECT_EQ(1, ASYNC(read, channels[i].in, bytes, 1L));
	}
}

TEST(a_transfer_behind_a_blocked_call_does_not_get_around_a_new_filter)
{
	struct channel blocker = make_pipe(), sockets = make_sockets();
	char bytes[2];
	const struct memsc_step steps[] = {
		{ SYS_read, 0, { blocker.in, (long)bytes, 1 }, NULL },
		{ SYS_sendto, 0, { sockets.out, (long)"x", 1 }, NULL },
	};
	memsc_idx chain, ordered;

	start_threads(false);
	/* The library has now found the thread's rights unchanged once. */
	MUST(memsc_cancel(memsc_add_chain(steps, 2, MEMSC_FOREVER)));
	filter_call(SYS_sendto, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW);
	chain = memsc_add_chain(steps, 2, MEMSC_FOREVER);
	memsc_add(SYS_read, blocker.in, bytes + 1, 1L);
	ordered = memsc_add(SYS_sendto, sockets.out, "x", 1L, 0, NULL, 0);
	put(blocker.out, "xx");
	/* Gives the older thread its chance to be wrong. */
	EXPECT_FALSE(is_readable(sockets.in, 50));
	EXPECT_EQ(-EDOM, memsc_retval(chain));
	EXPECT_EQ(-EDOM, memsc_retval(ordered));
}

TEST(a_transfer_behind_a_blocked_call_uses_the_posters_new_descriptor_table)
{
	struct channel blocker = make_pipe(), old = make_pipe(), new = make_pipe();
	memsc_idx writing;
	char byte;

	start_threads(false);
	MUST(unshare(CLONE_FILES));
	MUST(dup2(new.out, old.out));
	memsc_add(SYS_read, blocker.in, &byte, 1L);
	writing = memsc_add(SYS_write, old.out, "x", 1L);
	put(blocker.out, "x");
	EXPECT_TRUE(is_readable(new.in, -1));
	EXPECT_EQ(0, bytes_in(old.in));
	EXPECT_EQ(1, memsc_retval(writing));
	EXPECT_EQ(1, bytes_in(new.in));
}

TEST(an_accepted_socket_belongs_to_the_posters_new_user)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1);
	struct stat status;
	memsc_idx call;

	start_threads(false);
	drop_fsuid();
	call = memsc_add_async(SYS_accept, listener, NULL, NULL);
	MUST(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address,
		     sizeof(address)));
	AWAIT(!is_readable(listener, 0));
	MUST(fstat(memsc_retval(call), &status));
	EXPECT_EQ(65534U, status.st_uid);
}

TEST_HARNESS_MAIN
