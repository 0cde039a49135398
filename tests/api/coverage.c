// SPDX-License-Identifier: MIT
/* A sample of each family of calls, with ordinary numbers and arguments. */
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "conformance.h"

TEST_F(api, directories_and_the_stat_family)
{
	char entries[1024] __attribute__((aligned(8)));
	struct statx extended;
	struct stat status;
	long directory, size, names = 0;

	ASSERT_EQ(0, ASYNC(mkdirat, AT_FDCWD, "directory", 0700));
	make_file("directory/old", "hello");
	directory = ASYNC(openat, AT_FDCWD, "directory", O_RDONLY | O_DIRECTORY);
	EXPECT_EQ(0, ASYNC(renameat, directory, "old", directory, "new"));
	EXPECT_EQ(0, ASYNC(symlinkat, "new", directory, "link"));
	size = ASYNC(getdents64, directory, entries, sizeof(entries));
	for (long at = 0; at < size; at += ((struct dirent64 *)&entries[at])->d_reclen)
		names++;
	EXPECT_EQ(4, names);
	EXPECT_EQ(0, ASYNC(statx, directory, "link", 0, STATX_SIZE, &extended));
	EXPECT_EQ(5U, extended.stx_size);
	EXPECT_EQ(0, ASYNC(newfstatat, directory, "link", &status, AT_SYMLINK_NOFOLLOW));
	EXPECT_TRUE(S_ISLNK(status.st_mode));
	EXPECT_EQ(3, ASYNC(readlinkat, AT_FDCWD, "directory/link", self->buffer, 64L));
	EXPECT_EQ(-ENOTEMPTY, ASYNC(unlinkat, AT_FDCWD, "directory", AT_REMOVEDIR));
}

TEST_F(api, extended_attributes)
{
	int fd = make_file("file", "");
	/* Linux 6.1's tmpfs has no user attributes, and only root may use trusted ones. */
	const char *name = fsetxattr(fd, "user.a", "", 0, 0) ? "trusted.a" : "user.a";

	EXPECT_EQ(0, ASYNC(fsetxattr, fd, name, "value", 5L, 0));
	EXPECT_EQ(5, ASYNC(getxattr, "file", name, self->buffer, 64L));
	EXPECT_STREQ("value", self->buffer);
	EXPECT_EQ(0, ASYNC(removexattr, "file", name));
	EXPECT_EQ(-ENODATA, ASYNC(fgetxattr, fd, name, self->buffer, 64L));
}

TEST_F(api, copies_inside_the_kernel)
{
	int from = make_file("from", "0123456789"), to = make_file("to", "");
	memsc_idx splicing = memsc_add_async(SYS_splice, self->pipe.in, NULL, to, NULL, 9L, 0);

	EXPECT_BLOCKED(splicing);
	EXPECT_EQ(4, ASYNC(sendfile, self->pipe.out, from, NULL, 4L));
	EXPECT_EQ(4, memsc_retval(splicing));
	EXPECT_EQ(6, ASYNC(copy_file_range, from, NULL, to, NULL, 20L, 0));
	EXPECT_EQ(10, pread(to, self->buffer, 64, 0));
	EXPECT_STREQ("0123456789", self->buffer);
}

TEST_F(api, space_syncs_and_locks)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = make_file("file", ""), again = make_file("file", "");

	EXPECT_EQ(0, ASYNC(fallocate, fd, 0, 0L, 8192L));
	EXPECT_EQ(8192, lseek(fd, 0, SEEK_END));
	EXPECT_EQ(0, ASYNC(fsync, fd));
	EXPECT_EQ(0, ASYNC(fcntl, fd, F_OFD_SETLKW, &lock));
	EXPECT_EQ(-EAGAIN, ASYNC(fcntl, again, F_OFD_SETLK, &lock));
	EXPECT_EQ(0, ASYNC(flock, fd, LOCK_EX));
	EXPECT_EQ(-EAGAIN, ASYNC(flock, again, LOCK_EX | LOCK_NB));
}

TEST_F(api, vectors_messages_and_ioctls)
{
	struct iovec out[] = { { (void *)"ab", 2 }, { (void *)"cde", 3 } };
	struct iovec in = { self->buffer, 64 };
	struct msghdr message = { .msg_iov = &in, .msg_iovlen = 1 };
	struct channel sockets = make_sockets();
	memsc_idx receiving = memsc_add_async(SYS_recvmsg, sockets.in, &message, MSG_PEEK);
	int bytes = 0;

	EXPECT_BLOCKED(receiving);
	EXPECT_EQ(5, ASYNC(writev, sockets.out, out, 2));
	EXPECT_EQ(5, memsc_retval(receiving));
	EXPECT_STREQ("abcde", self->buffer);
	EXPECT_EQ(0, ASYNC(ioctl, sockets.in, FIONREAD, &bytes));
	EXPECT_EQ(5, bytes);
}

TEST_F(api, memory_calls_act_on_the_process)
{
	int fd = make_file("file", "mapped");
	long address = CALL(mmap, NULL, 4096L, PROT_READ, MAP_PRIVATE, fd, 0L);

	ASSERT_GT(address, 0);
	EXPECT_STREQ("mapped", (char *)address);
	EXPECT_EQ(0, CALL(munmap, address, 4096L));
}

TEST_HARNESS_MAIN
