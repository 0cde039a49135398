// SPDX-License-Identifier: MIT
/* Paths that would mean something else on a worker. */
#include <linux/openat2.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "raw.h"

FIXTURE(paths)
{
	struct raw ring;
};

FIXTURE_SETUP(paths)
{
	char directory[] = "/tmp/pathsXXXXXX";

	raw_open(RING, MEMSC_RING_UNORDERED, 64);
	ASSERT_EQ(0, chdir(mkdtemp(directory)));
	ASSERT_EQ(0, symlink("/proc/thread-self", "me"));
}

FIXTURE_TEARDOWN(paths)
{
}

static struct stat status;

#define STAT(path, flags) CALL(newfstatat, AT_FDCWD, PTR(path), PTR(&status), flags)
#define OPEN(path, flags) CALL(openat, AT_FDCWD, PTR(path), flags)

TEST_F(paths, a_link_to_thread_self_bounces_every_time)
{
	struct statx extended;

	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(BOUNCED(FILE), raw_call(RING, STAT("me", 0)));
		EXPECT_EQ(BOUNCED(FILE), raw_call(RING, STAT("me/cwd", AT_SYMLINK_NOFOLLOW)));
		EXPECT_EQ(BOUNCED(FILE), raw_result(RING, raw_post_async(RING, STAT("me/io", 0))));
		EXPECT_EQ(BOUNCED(FILE), raw_call(RING, CALL(statx, AT_FDCWD, PTR("me/io"), 0,
							     STATX_INO, PTR(&extended))));
		EXPECT_EQ(BOUNCED(FILE), raw_call(RING, CALL(utimensat, AT_FDCWD, PTR("me/io"))));
		EXPECT_EQ(BOUNCED(FILE), raw_call(RING, OPEN("me", O_DIRECTORY)));
	}
}

TEST_F(paths, a_call_that_would_keep_the_workers_directory_has_no_effect)
{
	int watches = inotify_init();

	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, CALL(chdir, PTR("me"))));
	EXPECT_EQ(BOUNCED(FILE),
		  raw_call(RING, CALL(inotify_add_watch, watches, PTR("me"), IN_OPEN)));
	EXPECT_EQ(1, raw_call(RING, CALL(inotify_add_watch, watches, PTR("me"),
					 IN_OPEN | IN_DONT_FOLLOW)));
	EXPECT_EQ(0, raw_call(RING, CALL(chdir, PTR("/proc"))));
}

TEST_F(paths, other_paths_are_served_also_after_a_look_at_the_workers)
{
	const struct memsc_entry calls[] = { STAT("me", AT_SYMLINK_NOFOLLOW), STAT("me/cwd", 0),
					     STAT("/proc/self/stat", 0), STAT(".", 0) };

	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		ASSERT_LT(0, count_workers());
		EXPECT_EQ(0, raw_call(RING, calls[i]));
	}
}

TEST_F(paths, a_device_bounces_before_its_driver_is_asked)
{
	struct open_how in_root = { .flags = O_RDWR, .resolve = RESOLVE_IN_ROOT };
	int devices = open("/dev", O_PATH), watches = inotify_init1(IN_NONBLOCK);
	char events[256];

	ASSERT_EQ(0, symlink("/dev/ptmx", "terminal"));
	ASSERT_LT(0, inotify_add_watch(watches, "/dev/ptmx", IN_OPEN));
	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, OPEN("/dev/ptmx", O_RDWR)));
	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, OPEN("terminal", O_RDWR | O_CREAT)));
	EXPECT_EQ(BOUNCED(FILE), raw_result(RING, raw_post_async(RING, OPEN("terminal", O_RDWR))));
	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, CALL(openat2, devices, PTR("/ptmx"), PTR(&in_root),
						     sizeof(in_root))));
#ifdef SYS_open
	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, CALL(open, PTR("/dev/ptmx"), O_RDWR)));
	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, CALL(creat, PTR("/dev/ptmx"), 0600)));
#endif
	EXPECT_EQ(-1, read(watches, events, sizeof(events)));

	EXPECT_EQ(-ELOOP, raw_call(RING, OPEN("terminal", O_RDWR | O_NOFOLLOW)));
	EXPECT_LT(0, raw_call(RING, OPEN("/dev/ptmx", O_PATH)));
	EXPECT_LT(0, raw_call(RING, OPEN("/dev/null", O_RDWR)));
	EXPECT_LT(0, raw_call(RING, OPEN("new", O_RDWR | O_CREAT)));
}

static long open_by_handle(struct raw *ring, const char *directory, const char *path, int flags)
{
	static struct {
		struct file_handle head;
		char bytes[MAX_HANDLE_SZ];
	} handle;
	int mount;

	handle.head.handle_bytes = MAX_HANDLE_SZ;
	if (name_to_handle_at(AT_FDCWD, path, &handle.head, &mount, 0))
		err(1, "cannot get a handle for %s", path);
	return raw_call(ring,
			CALL(open_by_handle_at, open(directory, O_RDONLY), PTR(&handle), flags));
}

TEST_F(paths, a_devices_handle_bounces_before_its_driver_is_asked)
{
	int watches = inotify_init1(IN_NONBLOCK), next;
	char events[256];

	ASSERT_EQ(0, close(creat("file", 0600)));
	ASSERT_LT(0, inotify_add_watch(watches, "/dev/ptmx", IN_CLOSE_WRITE));
	EXPECT_EQ(BOUNCED(FILE), open_by_handle(RING, "/dev", "/dev/ptmx", O_RDWR));
	EXPECT_EQ(-1, read(watches, events, sizeof(events)));
	/* Each call leaves its directory open, and nothing else but its result. */
	next = dup(0);
	EXPECT_EQ(watches + 2, next);
	EXPECT_EQ(next + 2, open_by_handle(RING, ".", "file", O_RDWR));
	EXPECT_EQ(next + 4, open_by_handle(RING, "/dev", "/dev/null", O_RDWR));
	EXPECT_EQ(next + 6, open_by_handle(RING, "/dev", "/dev/ptmx", O_PATH));
}

/* The result of an open, or else the new descriptor's flags and its file's size. */
static long describe(long fd)
{
	long description = fd;

	if (fd >= 0 && !fstat(fd, &status))
		description =
			status.st_size << 40 | (long)fcntl(fd, F_GETFD) << 32 | fcntl(fd, F_GETFL);
	close(fd);
	return description;
}

TEST_F(paths, a_regular_file_opens_as_it_does_for_a_trap)
{
	const int flags[] = { O_RDONLY,
			      O_WRONLY | O_APPEND,
			      O_RDWR | O_TRUNC | O_CLOEXEC,
			      O_NOATIME,
			      O_TRUNC,
			      O_NOFOLLOW | O_NONBLOCK,
			      O_RDWR | O_SYNC,
			      O_EXCL,
			      O_TMPFILE & ~O_DIRECTORY,
			      1 << 26 };
	const char *const names[] = { "private", "readable",   "writable",
				      "link",	 "./readable", "writable/" };
	int files[] = { creat(names[0], 0600), creat(names[1], 0644), creat(names[2], 0666) };

	ASSERT_EQ(0, chmod(".", 0755) || chmod("writable", 0666) || symlink("readable", "link"));
	for (int user = 0; user <= NOBODY; user += NOBODY) {
		ASSERT_EQ(0, syscall(SYS_setresuid, -1, user, -1));
		for (size_t i = 0; i < ARRAY_SIZE(flags) * ARRAY_SIZE(names); i++) {
			const char *name = names[i % ARRAY_SIZE(names)];
			int flag = flags[i / ARRAY_SIZE(names)], fd;
			long outcomes[2];

			for (int forward = 0; forward < 2; forward++) {
				for (size_t file = 0; file < ARRAY_SIZE(files); file++)
					ASSERT_EQ(0, ftruncate(files[file], 5));
				fd = forward ? 0 : syscall(SYS_openat, AT_FDCWD, name, flag);
				outcomes[forward] =
					describe(forward ? raw_call(RING, OPEN(name, flag)) :
						 fd < 0	 ? -errno :
							   fd);
			}
			EXPECT_EQ(outcomes[0], outcomes[1])
			TH_LOG("%s with flags %#o as user %d", name, flag, user);
		}
	}
}

TEST_F(paths, a_name_without_a_slash_obeys_mounts_and_its_directorys_mode)
{
	int directory = open(".", O_PATH);

	ASSERT_EQ(0, close(creat("covered", 0644)) || close(creat("file", 0644)));
	ASSERT_EQ(0, mount("/dev/ptmx", "covered", NULL, MS_BIND, NULL));
	EXPECT_EQ(BOUNCED(FILE), raw_call(RING, OPEN("covered", O_RDONLY)));
	ASSERT_EQ(0, umount("covered"));
	EXPECT_EQ(-ENOTDIR, raw_call(RING, CALL(openat, open("file", O_PATH), PTR("file"))));
	EXPECT_EQ(-EBADF, raw_call(RING, CALL(openat, 999, PTR("file"))));
	EXPECT_LT(0, raw_call(RING, CALL(openat, directory, PTR("file"))));
	ASSERT_EQ(0, syscall(SYS_setresuid, -1, NOBODY, -1));
	EXPECT_EQ(-EACCES, raw_call(RING, CALL(openat, directory, PTR("file"))));
	EXPECT_EQ(-EACCES, raw_call(RING, OPEN("file", O_RDONLY)));
}

TEST_F(paths, an_open_is_reported_to_watchers)
{
	int watches = inotify_init1(IN_NONBLOCK);
	struct inotify_event events[4];

	ASSERT_EQ(0, close(creat("file", 0600)));
	ASSERT_LT(0, inotify_add_watch(watches, "file", IN_OPEN));
	ASSERT_LT(0, raw_call(RING, OPEN("file", O_RDWR)));
	ASSERT_EQ(sizeof(events[0]), read(watches, events, sizeof(events)));
	EXPECT_EQ(IN_OPEN, events[0].mask);
}

#define NOWAIT(call) raw_call(RING, with(MEMSC_ENTRY_NOWAIT, call))

TEST_F(paths, nowait_bounces_an_open_that_may_wait_for_another_party)
{
	int leased = open("leased", O_RDONLY | O_CREAT, 0600);

	ASSERT_EQ(0, mkfifo("fifo", 0600));
	EXPECT_EQ(BOUNCED(WOULD_BLOCK), NOWAIT(OPEN("fifo", O_RDONLY)));
	EXPECT_LT(0, NOWAIT(OPEN("fifo", O_RDONLY | O_NONBLOCK)));
	EXPECT_LT(0, NOWAIT(OPEN("fifo", O_RDWR)));
	EXPECT_LT(0, NOWAIT(OPEN("leased", O_RDONLY)));
	ASSERT_EQ(0, fcntl(leased, F_SETLEASE, F_RDLCK));
	EXPECT_EQ(BOUNCED(WOULD_BLOCK), NOWAIT(OPEN("leased", O_WRONLY)));
}

TEST_HARNESS_MAIN
