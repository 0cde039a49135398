// SPDX-License-Identifier: MIT
/* Holding another process's descriptor of the device gives no hold on that process's rings. */
#include <sys/socket.h>
#include <sys/uio.h>

#include "way.h"

RING_FIXTURE(stranger)

/* @theirs is a copy of what the owner knows about its ring. Returns the check that fails, or 0. */
static int try_everything(struct raw theirs, pid_t owner)
{
	static const unsigned long requests[] = { MEMSC_IOC_CANCEL, MEMSC_IOC_GROW,
						  MEMSC_IOC_EVENTFD };
	off_t offset = (off_t)theirs.layout.id * getpagesize();
	char byte = MEMSC_POSTED, path[64];
	struct iovec from = { &byte, 1 }, to = { theirs.entries, 1 };
	struct raw own;

	if (raw_enter(&theirs, 0, 0) != -ENOENT)
		return 1;
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		if (raw_request(&theirs, requests[i], 0) != -ENOENT)
			return 2;
	if (mmap(NULL, theirs.layout.size, PROT_WRITE, MAP_SHARED, theirs.fd, offset) != MAP_FAILED)
		return 3;
	snprintf(path, sizeof(path), "/proc/%d/mem", owner);
	if (process_vm_writev(owner, &from, 1, &to, 1, 0) > 0 ||
	    pwrite(MUST(open(path, O_RDWR)), &byte, 1, PTR(theirs.entries)) > 0)
		return 4;

	/* Its own first ring has the same id, and is its own all the same. */
	MUST(setuid(NOBODY));
	raw_open_on(&own, theirs.fd, MEMSC_RING_UNORDERED, 64);
	if (own.layout.id != theirs.layout.id || raw_call(&own, CALL(getpid)) != getpid() ||
	    raw_call(&own, CALL(geteuid)) != NOBODY)
		return 5;
	return raw_ioctl(&own, MEMSC_IOC_RETIRE, NULL) ? 6 : 0;
}

#define EXPECT_UNDISTURBED(slot)                                    \
	do {                                                        \
		EXPECT_EQ(MEMSC_POSTED, raw_state(RING, slot));     \
		ASSERT_EQ(1, write(self->pipe[1], "x", 1));         \
		EXPECT_EQ(1, raw_result(RING, slot));               \
		EXPECT_EQ(1, RING->control->served[MEMSC_ORDERED]); \
	} while (0)

TEST_F(stranger, a_forked_child)
{
	char byte;
	unsigned int slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	pid_t child = fork();

	if (!child)
		_exit(!msync(RING->control, 1, MS_ASYNC) ? 9 : try_everything(*RING, getppid()));
	EXPECT_EQ(0, wait_status(child));
	EXPECT_UNDISTURBED(slot);
}

/* Sends or receives a descriptor, and returns it. */
static int pass(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(fd))];
	} control = { { .cmsg_len = CMSG_LEN(sizeof(fd)),
			.cmsg_level = SOL_SOCKET,
			.cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	MUST(fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

TEST_F(stranger, a_process_that_was_sent_the_descriptor)
{
	char byte;
	unsigned int slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	int sockets[2];
	pid_t child;

	MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	child = fork();
	if (!child) {
		close(RING->fd);
		RING->fd = pass(sockets[1], -1);
		_exit(try_everything(*RING, getppid()));
	}
	pass(sockets[0], RING->fd);
	EXPECT_EQ(0, wait_status(child));
	EXPECT_UNDISTURBED(slot);
}

TEST(a_forked_child_that_uses_the_library_acts_as_itself)
{
	struct way way;
	pid_t child;

	way_begin(&way, LIBRARY, true);
	child = fork();
	if (!child) {
		MUST(setuid(NOBODY));
		_exit(memsc_register() || way_call(&way, CALL(getpid)) != getpid() || way.bounce ||
		      way_call(&way, CALL(geteuid)) != NOBODY);
	}
	EXPECT_EQ(0, wait_status(child));
	EXPECT_EQ(0, way_call(&way, CALL(geteuid)));
}

TEST_HARNESS_MAIN
