// SPDX-License-Identifier: MIT
/* Paths that would mean something else on a worker. */
#include <linux/openat2.h>
#include <sys/inotify.h>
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
