// SPDX-License-Identifier: MIT
/*
 * Each typed helper against the C library's function, given the same arguments. Neither call is
 * made: the helper's is recorded in place of being prepared, and a seccomp filter catches the other.
 */
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "filter.h"

static struct call {
	long nr, args[6];
	unsigned int count;
	bool serial;
} prepared;
static volatile struct call caught;

#define COUNT(...) (sizeof((long[]){ __VA_ARGS__ }) / sizeof(long))
#define RECORD(serial, ring, nr, ...) \
	(prepared = (struct call){ nr, { __VA_ARGS__ }, COUNT(__VA_ARGS__), serial }, (long)ring)
#define memsc_ring_prepare_async(...) RECORD(false, __VA_ARGS__)
#define memsc_ring_prepare_serial(...) RECORD(true, __VA_ARGS__)

#include <memsc_typed.h>

/* The nth argument: a number, or a pointer. The filter knows a test's call by the first. */
#define N(n) (0x7100L + (n))
#define P(n) ((void *)N(n))
/* A size or offset that 32 bits cannot hold. */
#define WIDE(n) ((long)(n) << 32 | N(n))
#define RING ((struct memsc_ring *)P(9))

/* The pointers lead nowhere, and the results mean nothing. */
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#pragma GCC diagnostic ignored "-Wunused-result"

static void catch_call(int, siginfo_t *info, void *context)
{
	const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	caught.nr = info->si_syscall;
	for (int i = 0; i < 6; i++)
#ifdef __x86_64__
		caught.args[i] = machine->gregs[(int[]){ REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8,
							 REG_R9 }[i]];
#else
		caught.args[i] = machine->regs[i];
#endif
}

/* clang-format off */
FIXTURE(helpers) {};
/* clang-format on */

FIXTURE_SETUP(helpers)
{
	struct sock_filter code[] = {
		/* This has no arguments, so its first may be anything. */
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 3, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, N(0), 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AT_FDCWD, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };
	struct sigaction action = { .sa_sigaction = catch_call, .sa_flags = SA_SIGINFO };

	MUST(sigaction(SIGSYS, &action, NULL));
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

FIXTURE_TEARDOWN(helpers)
{
}

/* The C library does not extend the sign of an int, such as AT_FDCWD, which the kernel reads as one. */
static bool same_arguments(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (prepared.args[i] != caught.args[i] &&
		    !(prepared.args[i] == AT_FDCWD && (int)caught.args[i] == AT_FDCWD))
			return false;
	return prepared.count == count;
}

/* The helper's call is the one that @reference makes, which has @count arguments. */
#define LIKE(is_serial, count, helper, reference)                                \
	do {                                                                     \
		caught.nr = -1;                                                  \
		reference;                                                       \
		EXPECT_EQ((long)RING, helper);                                   \
		EXPECT_TRUE(prepared.nr == caught.nr && same_arguments(count) && \
			    prepared.serial == is_serial)                        \
		TH_LOG("%s differs from %s", #helper, #reference);               \
	} while (0)

#define SAME(is_serial, count, name, ...) \
	LIKE(is_serial, count, memsc_##name(RING, __VA_ARGS__), name(__VA_ARGS__))
#define UNORDERED(count, ...) SAME(false, count, __VA_ARGS__)
#define SERIAL(count, ...) SAME(true, count, __VA_ARGS__)

TEST_F(helpers, of_reading_and_writing_match_the_c_library)
{
	UNORDERED(3, read, N(0), P(1), WIDE(2));
	UNORDERED(3, readv, N(0), P(1), N(2));
	UNORDERED(4, pread, N(0), P(1), WIDE(2), WIDE(3));
	LIKE(false, 5, memsc_preadv(RING, N(0), P(1), N(2), WIDE(3)),
	     syscall(SYS_preadv, N(0), P(1), N(2), WIDE(3), 0L));
	LIKE(false, 6, memsc_preadv2(RING, N(0), P(1), N(2), WIDE(3), N(4)),
	     syscall(SYS_preadv2, N(0), P(1), N(2), WIDE(3), 0L, N(4)));
	SERIAL(3, write, N(0), P(1), WIDE(2));
	SERIAL(3, writev, N(0), P(1), N(2));
	UNORDERED(4, pwrite, N(0), P(1), WIDE(2), WIDE(3));
	LIKE(false, 5, memsc_pwritev(RING, N(0), P(1), N(2), WIDE(3)),
	     syscall(SYS_pwritev, N(0), P(1), N(2), WIDE(3), 0L));
	LIKE(false, 6, memsc_pwritev2(RING, N(0), P(1), N(2), WIDE(3), N(4)),
	     syscall(SYS_pwritev2, N(0), P(1), N(2), WIDE(3), 0L, N(4)));
	UNORDERED(3, lseek, N(0), WIDE(1), N(2));
	SERIAL(4, sendfile, N(0), N(1), P(2), WIDE(3));
	UNORDERED(6, splice, N(0), P(1), N(2), P(3), WIDE(4), N(5));
	UNORDERED(4, tee, N(0), N(1), WIDE(2), N(3));
	UNORDERED(6, copy_file_range, N(0), P(1), N(2), P(3), WIDE(4), N(5));
}

TEST_F(helpers, of_files_match_the_c_library)
{
	UNORDERED(4, open, P(1), O_CREAT, N(3));
	UNORDERED(4, openat, N(0), P(1), O_CREAT, N(3));
	LIKE(false, 4, memsc_openat2(RING, N(0), P(1), P(2), WIDE(3)),
	     syscall(SYS_openat2, N(0), P(1), P(2), WIDE(3)));
	SERIAL(1, close, N(0));
	UNORDERED(2, pipe2, P(0), N(1));
	LIKE(false, 2, memsc_fstat(RING, N(0), P(1)), syscall(SYS_fstat, N(0), P(1)));
	UNORDERED(4, fstatat, N(0), P(1), P(2), N(3));
	UNORDERED(5, statx, N(0), P(1), N(2), N(3), P(4));
	UNORDERED(2, ftruncate, N(0), WIDE(1));
	UNORDERED(4, fallocate, N(0), N(1), WIDE(2), WIDE(3));
	LIKE(false, 4, memsc_fadvise(RING, N(0), WIDE(1), WIDE(2), N(3)),
	     posix_fadvise(N(0), WIDE(1), WIDE(2), N(3)));
	UNORDERED(3, madvise, P(0), WIDE(1), N(2));
	UNORDERED(1, fsync, N(0));
	UNORDERED(1, fdatasync, N(0));
	UNORDERED(4, sync_file_range, N(0), WIDE(1), WIDE(2), N(3));
	UNORDERED(2, flock, N(0), N(1));
	UNORDERED(4, getxattr, P(0), P(1), P(2), WIDE(3));
	UNORDERED(4, fgetxattr, N(0), P(1), P(2), WIDE(3));
	UNORDERED(5, setxattr, P(0), P(1), P(2), WIDE(3), N(4));
	UNORDERED(5, fsetxattr, N(0), P(1), P(2), WIDE(3), N(4));
}

TEST_F(helpers, of_directories_and_links_match_the_c_library)
{
	UNORDERED(3, getdents64, N(0), P(1), N(2));
	LIKE(false, 3, memsc_mkdir(RING, P(1), N(2)), mkdirat(AT_FDCWD, P(1), N(2)));
	UNORDERED(3, mkdirat, N(0), P(1), N(2));
	LIKE(false, 3, memsc_unlink(RING, P(1)), unlinkat(AT_FDCWD, P(1), 0));
	UNORDERED(3, unlinkat, N(0), P(1), N(2));
	LIKE(false, 4, memsc_rename(RING, P(1), P(3)), renameat(AT_FDCWD, P(1), AT_FDCWD, P(3)));
	UNORDERED(4, renameat, N(0), P(1), N(2), P(3));
	UNORDERED(5, renameat2, N(0), P(1), N(2), P(3), N(4));
	LIKE(false, 5, memsc_link(RING, P(1), P(3)), linkat(AT_FDCWD, P(1), AT_FDCWD, P(3), 0));
	UNORDERED(5, linkat, N(0), P(1), N(2), P(3), N(4));
	LIKE(false, 3, memsc_symlink(RING, P(0), P(2)), symlinkat(P(0), AT_FDCWD, P(2)));
	UNORDERED(3, symlinkat, P(0), N(1), P(2));
	UNORDERED(4, readlinkat, N(0), P(1), P(2), WIDE(3));
}

TEST_F(helpers, of_sockets_match_the_c_library)
{
	UNORDERED(3, socket, N(0), N(1), N(2));
	UNORDERED(3, bind, N(0), P(1), N(2));
	UNORDERED(2, listen, N(0), N(1));
	UNORDERED(3, connect, N(0), P(1), N(2));
	UNORDERED(3, accept, N(0), P(1), P(2));
	UNORDERED(4, accept4, N(0), P(1), P(2), N(3));
	UNORDERED(5, getsockopt, N(0), N(1), N(2), P(3), P(4));
	UNORDERED(5, setsockopt, N(0), N(1), N(2), P(3), N(4));
	UNORDERED(6, recv, N(0), P(1), WIDE(2), N(3));
	UNORDERED(6, recvfrom, N(0), P(1), WIDE(2), N(3), P(4), P(5));
	UNORDERED(3, recvmsg, N(0), P(1), N(2));
	UNORDERED(5, recvmmsg, N(0), P(1), N(2), N(3), P(4));
	SERIAL(6, send, N(0), P(1), WIDE(2), N(3));
	SERIAL(6, sendto, N(0), P(1), WIDE(2), N(3), P(4), N(5));
	SERIAL(3, sendmsg, N(0), P(1), N(2));
	SERIAL(4, sendmmsg, N(0), P(1), N(2), N(3));
	SERIAL(2, shutdown, N(0), N(1));
}

TEST_F(helpers, of_events_and_waits_match_the_c_library)
{
#ifdef __x86_64__
	UNORDERED(3, poll, P(0), WIDE(1), N(2));
	UNORDERED(4, epoll_wait, N(0), P(1), N(2), N(3));
#endif
	UNORDERED(4, epoll_ctl, N(0), N(1), N(2), P(3));
	LIKE(false, 2, memsc_nanosleep(RING, P(0), P(1)), syscall(SYS_nanosleep, P(0), P(1)));
	UNORDERED(5, waitid, N(0), N(1), P(2), N(3));
	UNORDERED(4, wait4, N(0), P(1), N(2), P(3));
	LIKE(false, 4, memsc_futex_wait(RING, P(0), N(1)),
	     syscall(SYS_futex, P(0), (long)FUTEX_WAIT_PRIVATE, N(1), 0L));
	LIKE(false, 3, memsc_futex_wake(RING, P(0), N(1)),
	     syscall(SYS_futex, P(0), (long)FUTEX_WAKE_PRIVATE, N(1)));
	UNORDERED(4, clock_nanosleep, N(0), N(1), P(2), P(3));
}

TEST_HARNESS_MAIN
