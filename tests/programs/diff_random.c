// SPDX-License-Identifier: MIT
/*
 * Makes a sequence of calls chosen by $DIFF_SEED, none of which can block, and
 * prints each result with a digest of all that the call wrote to memory. With
 * an odd seed, a timer keeps interrupting with a handler that makes calls too.
 * With $DIFF_TCP, the calls also connect and send, and what has arrived on each
 * connection is printed at the end. $DIFF_NO_MODULE is for a machine without it.
 */
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/time.h>

#include "diff_tcp.h"

#define CALLS 1000
#define FIRST_FD 3
#define FDS 10

static uint64_t state;
static bool interrupting, with_tcp;
static volatile sig_atomic_t timer_is_set;
static unsigned char source[4608], sink[4608];

/* The high half of a linear congruential generator, with Knuth's constants. */
static long below(long limit)
{
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (long)(state >> 33) % limit;
}

#define PICK(...)                                       \
	({                                              \
		const long options[] = { __VA_ARGS__ }; \
		options[below(COUNT(options))];         \
	})

static long any_fd(void)
{
	return FIRST_FD + below(FDS);
}

static long any_path(void)
{
	static const char *const paths[] = { "a", "b", "c", "d", "d/a", "d/b", "a/b", ".", "" };

	return (long)paths[below(COUNT(paths))];
}

static long any_size(void)
{
	return below(below(4) ? 64 : (long)sizeof(sink));
}

/* Now and then, an address that is not mapped. */
static long mostly(void *buffer)
{
	return below(40) ? (long)buffer : 8;
}

static long any_open_flags(void)
{
	long mode = PICK(O_RDWR, O_RDWR, O_RDONLY, O_WRONLY);

	return mode | O_NONBLOCK |
	       PICK(0, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_CREAT | O_APPEND, O_TRUNC, O_DIRECTORY,
		    O_NOFOLLOW, O_CLOEXEC);
}

static long any_vector(unsigned char *buffer)
{
	static struct iovec parts[2];

	for (int i = 0; i < 2; i++) {
		parts[i].iov_base = buffer + i * sizeof(sink) / 2;
		parts[i].iov_len = any_size() / 2;
	}
	return (long)parts;
}

struct call {
	const char *name;
	long nr;
	long args[6];
};

/* Arguments are drawn in the order in which this compiler evaluates them. */
#define CALL(name, ...) ((struct call){ #name, SYS_##name, { __VA_ARGS__ } })

static struct call choose_transfer(void)
{
	long in = mostly(sink), out = mostly(source), fd = any_fd();

	/* A pending signal may cut the last three short. */
	switch (below(interrupting ? 11 : 14)) {
	case 0:
		return CALL(read, fd, in, any_size());
	case 1:
		return CALL(write, fd, out, any_size());
	case 2:
		return CALL(pread64, fd, in, any_size(), any_size() - 1);
	case 3:
		return CALL(pwrite64, fd, out, any_size(), any_size() - 1);
	case 4:
		return CALL(readv, fd, any_vector(sink), 2);
	case 5:
		return CALL(writev, fd, any_vector(source), 2);
	case 6:
		return CALL(lseek, fd, any_size() - 8, below(2));
	case 7:
		return CALL(sendto, fd, out, any_size(), PICK(0, MSG_NOSIGNAL));
	case 8:
		return CALL(recvfrom, fd, in, any_size(), PICK(0, MSG_PEEK));
	case 9:
		return CALL(ftruncate, fd, any_size());
	case 10:
		return CALL(ioctl, fd, FIONREAD, in);
	case 11:
		return CALL(sendfile, fd, any_fd(), 0, any_size());
	case 12:
		return CALL(copy_file_range, fd, 0, any_fd(), 0, any_size());
	default:
		return CALL(fallocate, fd, 0, any_size(), any_size());
	}
}

static struct call choose_descriptor_call(void)
{
	switch (below(14)) {
	case 0:
		return CALL(pipe2, (long)sink, O_NONBLOCK);
	case 1:
		return CALL(socketpair, AF_UNIX, SOCK_NONBLOCK | PICK(SOCK_STREAM, SOCK_DGRAM), 0,
			    (long)sink);
	case 2:
		return CALL(eventfd2, below(3), EFD_NONBLOCK);
	case 3:
		return OLD_OR_NEW(CALL(dup2, any_fd(), any_fd()),
				  CALL(dup3, any_fd(), any_fd(), 0));
	case 4:
		return CALL(fcntl, any_fd(), PICK(F_GETFD, F_GETFL, F_SETFD), 1);
	case 5:
		return CALL(flock, any_fd(), LOCK_NB | PICK(LOCK_SH, LOCK_EX, LOCK_UN));
	case 6:
		return CALL(shutdown, any_fd(), below(3));
	case 7:
		return CALL(fstat, any_fd(), mostly(sink));
	case 8 ... 10:
		return CALL(close, any_fd());
	default:
		return OLD_OR_NEW(
			CALL(open, any_path(), any_open_flags(), below(01000)),
			CALL(openat, AT_FDCWD, any_path(), any_open_flags(), below(01000)));
	}
}

static struct call choose_path_call(void)
{
	long path = any_path();

	switch (below(14)) {
	case 0:
		return OLD_OR_NEW(CALL(mkdir, path, below(01000)),
				  CALL(mkdirat, AT_FDCWD, path, below(01000)));
	case 1:
		return OLD_OR_NEW(CALL(rmdir, path), CALL(unlinkat, AT_FDCWD, path, AT_REMOVEDIR));
	case 2:
		return OLD_OR_NEW(CALL(unlink, path), CALL(unlinkat, AT_FDCWD, path));
	case 3:
		return OLD_OR_NEW(CALL(rename, path, any_path()),
				  CALL(renameat, AT_FDCWD, path, AT_FDCWD, any_path()));
	case 4:
		return OLD_OR_NEW(CALL(link, path, any_path()),
				  CALL(linkat, AT_FDCWD, path, AT_FDCWD, any_path()));
	case 5:
		return OLD_OR_NEW(CALL(symlink, path, any_path()),
				  CALL(symlinkat, path, AT_FDCWD, any_path()));
	case 6:
		return OLD_OR_NEW(CALL(readlink, path, mostly(sink), below(5)),
				  CALL(readlinkat, AT_FDCWD, path, mostly(sink), below(5)));
	case 7:
		return OLD_OR_NEW(CALL(chmod, path, below(010000)),
				  CALL(fchmodat, AT_FDCWD, path, below(010000)));
	case 8:
		return OLD_OR_NEW(
			CALL(lchown, path, below(3), below(3)),
			CALL(fchownat, AT_FDCWD, path, below(3), below(3), AT_SYMLINK_NOFOLLOW));
	case 9:
		return OLD_OR_NEW(CALL(access, path, below(8)),
				  CALL(faccessat, AT_FDCWD, path, below(8)));
	case 10:
		return CALL(setxattr, path, (long)"trusted.x", mostly(source), below(64), below(3));
	case 11:
		return CALL(getxattr, path, (long)"trusted.x", mostly(sink), below(64));
	case 12:
		return CALL(umask, below(01000));
	default:
		return OLD_OR_NEW(
			CALL(lstat, path, mostly(sink)),
			CALL(newfstatat, AT_FDCWD, path, mostly(sink), AT_SYMLINK_NOFOLLOW));
	}
}

/*
 * No peer does anything until the end, and no buffer fills. So no result depends
 * on when bytes arrive. The listener's number is out of the calls' reach.
 */
#define LISTENER STDIN_FILENO

static in_port_t ports[CALLS];
static int connections;

static long connect_anew(void)
{
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, 16 << 20);
	connect_to(fd, LISTENER);
	MUST(fcntl(fd, F_SETFL, O_NONBLOCK));
	ports[connections++] = address_of(fd).v4.sin_port;
	return fd;
}

/* Bytes that differ from send to send show their order. */
static struct call choose_tcp_call(void)
{
	long fd = any_fd(), data = mostly(pattern + below(PERIOD)), size = any_size();
	long flags = PICK(0, 0, MSG_NOSIGNAL, MSG_DONTWAIT, MSG_MORE);
	static struct msghdr message = { .msg_iovlen = 2 };

	switch (below(12)) {
	case 0:
		return CALL(connect, 0);
	case 1 ... 4:
		return CALL(write, fd, data, size);
	case 5 ... 7:
		return CALL(sendto, fd, data, size, flags);
	case 8 ... 9:
		return CALL(writev, fd, any_vector((unsigned char *)pattern + size), 2);
	default:
		message.msg_iov = (struct iovec *)any_vector((unsigned char *)pattern + size);
		return CALL(sendmsg, fd, (long)&message, flags);
	}
}

/* A dormant library defers only through these functions. */
static long make_tcp_call(long nr, const long *args)
{
	switch (nr) {
	case SYS_write:
		return write(args[0], (void *)args[1], args[2]);
	case SYS_sendto:
		return send(args[0], (void *)args[1], args[2], args[3]);
	case SYS_writev:
		return writev(args[0], (void *)args[1], args[2]);
	case SYS_sendmsg:
		return sendmsg(args[0], (void *)args[1], args[2]);
	default:
		return connect_anew();
	}
}

/* Times and inode numbers differ between any two runs, and a directory's size between file systems. */
static void keep_stable_fields(void)
{
	struct stat status;
	long stable[5];

	memcpy(&status, sink, sizeof(status));
	memset(sink, 0, sizeof(status));
	stable[0] = status.st_mode;
	stable[1] = status.st_nlink;
	stable[2] = status.st_uid;
	stable[3] = status.st_gid;
	stable[4] = S_ISDIR(status.st_mode) ? 0 : status.st_size;
	memcpy(sink, stable, sizeof(stable));
}

static uint64_t digest_and_clear_sink(void)
{
	uint64_t digest = 0, word;

	for (size_t at = 0; at < sizeof(sink); at += sizeof(word)) {
		memcpy(&word, sink + at, sizeof(word));
		digest = digest * 1099511628211ULL + word;
	}
	memset(sink, 0, sizeof(sink));
	return digest;
}

static volatile sig_atomic_t broken_pipes;

static void on_sigpipe(int signal UNUSED)
{
	broken_pipes++;
}

static void on_timer(int signal UNUSED)
{
	int saved = errno;

	ASSURE(access("/", F_OK) == 0 && close(-1) == -1);
	errno = saved;
	timer_is_set = false;
}

static void make_one_call(void)
{
	static const struct itimerval soon = { .it_value.tv_usec = 300 };
	static struct call (*const families[])(void) = { choose_transfer, choose_transfer,
							 choose_descriptor_call, choose_path_call };
	bool on_tcp = with_tcp && below(3);
	struct call call = on_tcp ? choose_tcp_call() : families[below(COUNT(families))]();
	const long *args = call.args;
	long result;

	if (interrupting && !timer_is_set) {
		timer_is_set = true;
		MUST(setitimer(ITIMER_REAL, &soon, NULL));
	}
	result = on_tcp ? make_tcp_call(call.nr, args) :
			  syscall(call.nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (result == -1)
		result = -errno;
	if (call.nr == SYS_fstat || call.nr == OLD_OR_NEW(SYS_lstat, SYS_newfstatat))
		keep_stable_fields();
	printf("%s %ld %d %lx\n", call.name, result, broken_pipes,
	       (unsigned long)digest_and_clear_sink());
	if (result >= 0 && (!on_tcp || call.nr == SYS_connect))
		syscall(SYS_close_range, FIRST_FD + FDS, ~0U, 0);
}

static void show_streams(void)
{
	int peers[CALLS];
	long size;

	MUST(syscall(SYS_close_range, FIRST_FD, ~0U, 0));
	for (int i = 0; i < connections; i++) {
		union address peer;
		int fd = MUST(accept(LISTENER, &peer.any, &(socklen_t){ sizeof(peer) })), at = 0;

		while (ports[at] != peer.v4.sin_port)
			ASSURE(++at < connections);
		ports[at] = 0;
		peers[at] = fd;
	}
	for (int i = 0; i < connections; i++)
		while ((size = MUST(recv(peers[i], sink, sizeof(sink), MSG_WAITALL))))
			printf("stream %d %ld %lx\n", i, size,
			       (unsigned long)digest_and_clear_sink());
}

SCENARIO(random_calls)
{
	const char *seed = getenv("DIFF_SEED");

	ASSURE(seed);
	state = strtoull(seed, NULL, 10);
	interrupting = state % 2;
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = below(256);
	with_tcp = getenv("DIFF_TCP");
	if (with_tcp) {
		close(LISTENER);
		ASSURE(listen_on_loopback(AF_INET) == LISTENER);
	}
	handle(SIGPIPE, on_sigpipe, 0);
	handle(SIGALRM, on_timer, SA_RESTART);
	for (int calls = 0; calls < CALLS; calls++)
		make_one_call();
	set_blocked(SIGALRM, true);
	if (!with_tcp) {
		prove_forwarding();
		return;
	}
	show_streams();
	if (getenv("DIFF_NO_MODULE"))
		return;
	device = MUST(open(MEMSC_DEVICE, O_RDWR));
	print_line(STDERR_FILENO, "sends: %s", deferred_sends(-1) ? "deferred" : "trapped");
}
