// SPDX-License-Identifier: MIT
/* Each case restricts its thread, and shows that a worker then runs its calls under the same limit. */
#include <linux/capability.h>
#include <linux/landlock.h>
#include <netinet/in.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "way.h"

#define SECRET "/tmp/secret"

WAY_FIXTURE(restricted)

FIXTURE_SETUP(restricted)
{
	close(MUST(open(SECRET, O_CREAT | O_WRONLY, 0600)));
	WAY_BEGIN();
}

FIXTURE_TEARDOWN(restricted)
{
}

#define OPEN(path, flags) CALL(openat, AT_FDCWD, PTR(path), flags)
#define EXISTS(path) CALL(faccessat, AT_FDCWD, PTR(path), F_OK)

TEST_F(restricted, setuid)
{
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
	EXPECT_FORWARDED(-EACCES, OPEN(SECRET, O_RDONLY));
	EXPECT_FORWARDED(NOBODY, CALL(getegid));
}

TEST_F(restricted, dropped_capabilities)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[2] = {};

	MUST(syscall(SYS_capset, &header, none));
	EXPECT_FORWARDED(-EPERM, CALL(fchownat, AT_FDCWD, PTR(SECRET), NOBODY, NOBODY));
	EXPECT_FORWARDED(-EPERM, CALL(socket, AF_INET, SOCK_RAW, IPPROTO_ICMP));
}

TEST_F(restricted, chroot_of_the_process)
{
	MUST(chroot("/tmp"));
	EXPECT_FORWARDED(-ENOENT, EXISTS("/../etc"));
	EXPECT_FORWARDED(0, EXISTS("/secret"));
}

TEST_F(restricted, chroot_of_the_thread)
{
	MUST(unshare(CLONE_FS));
	MUST(chroot("/tmp"));
	EXPECT_FORWARDED(-ENOENT, EXISTS("/../etc"));
	EXPECT_FORWARDED(0, EXISTS("/secret"));
}

TEST_F(restricted, mount_namespace)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("empty", "/tmp", "tmpfs", MS_RDONLY, NULL));
	EXPECT_FORWARDED(-ENOENT, EXISTS(SECRET));
	EXPECT_FORWARDED(-EROFS, OPEN(SECRET, O_CREAT));
}

TEST_F(restricted, user_namespace)
{
	MUST(ioctl(WAY->device, MEMSC_IOC_RETIRE));
	MUST(unshare(CLONE_NEWUSER));
	EXPECT_FORWARDED(-EPERM, CALL(socket, AF_INET, SOCK_RAW, IPPROTO_ICMP));
	EXPECT_FORWARDED(NOBODY, CALL(geteuid));
}

TEST_F(restricted, network_namespace)
{
	struct sockaddr_in loopback = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) }, {} };

	MUST(unshare(CLONE_NEWNET));
	for (int i = 0; i < 3; i++) {
		long fd = way_call(WAY, CALL(socket, AF_INET, SOCK_DGRAM));

		EXPECT_EQ(-ENETUNREACH, trap(CALL(connect, fd, PTR(&loopback), sizeof(loopback))));
	}
	EXPECT_EQ(0, WAY->bounce);
}

TEST_F(restricted, landlock)
{
	struct landlock_ruleset_attr handled = { .handled_access_fs =
							 LANDLOCK_ACCESS_FS_READ_FILE };
	int rules = MUST(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));

	MUST(syscall(SYS_landlock_restrict_self, rules, 0));
	EXPECT_FORWARDED(-EACCES, OPEN(SECRET, O_RDONLY));
}

/* In AppArmor's binary format: a byte for the type, and lengths and values in little-endian order. */
#define AA_NUMBER(low) "\x02" low "\0\0\0"
#define AA_NAME(length, text) "\x04" length "\0" text "\0"
#define AA_STRING(length, text) "\x05" length "\0" text "\0"
#define AA_BEGIN "\x07"
#define AA_END "\x08"
#define AA_ZERO AA_NUMBER("\0")

/* It has no rule, so it denies every file. Writing it out saves installing AppArmor's tools. */
static void load_empty_profile(void)
{
	/* clang-format off */
	static const char policy[] =
		AA_NAME("\x08", "version") AA_NUMBER("\x05")
		AA_NAME("\x08", "profile") AA_BEGIN AA_STRING("\x06", "empty")
		AA_NAME("\x06", "flags") AA_BEGIN AA_ZERO AA_ZERO AA_ZERO AA_END
		AA_ZERO AA_ZERO AA_ZERO AA_ZERO /* capabilities */
		AA_END;
	/* clang-format on */

	if (access("/sys/kernel/security/apparmor", F_OK))
		MUST(mount("securityfs", "/sys/kernel/security", "securityfs", 0, NULL));
	MUST(write(MUST(open("/sys/kernel/security/apparmor/.replace", O_WRONLY)), policy,
		   sizeof(policy) - 1));
}

TEST_F(restricted, apparmor)
{
	load_empty_profile();
	write_file("/proc/thread-self/attr/apparmor/current", "changeprofile empty");
	EXPECT_FORWARDED(-EACCES, OPEN(SECRET, O_RDONLY));
}

static bool workers_may_gain_privileges(void)
{
	char path[64], status[4096];
	pid_t workers[8];
	bool any = false;

	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;) {
		int fd, size;

		snprintf(path, sizeof(path), "/proc/%d/status", workers[i % 8]);
		fd = open(path, O_RDONLY);
		size = read(fd, status, sizeof(status));
		any |= size > 0 && memmem(status, size, "NoNewPrivs:\t0", 13);
		close(fd);
	}
	return any;
}

TEST_F(restricted, no_new_privs)
{
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	EXPECT_FORWARDED(0, EXISTS(SECRET));
	AWAIT(!workers_may_gain_privileges());
}

#ifdef __x86_64__
TEST_F(restricted, protection_key)
{
	char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int key = MUST(pkey_alloc(0, PKEY_DISABLE_ACCESS));

	MUST(pkey_mprotect(page, 4096, PROT_READ, key));
	/* The raw rings name no rights, and the library learns from the first bounce that it must. */
	if (variant->kind != LIBRARY || variant->registered)
		EXPECT_BOUNCED(-EFAULT, PKEYS, EXISTS(page));
	if (variant->kind == LIBRARY) {
		EXPECT_FORWARDED(-EFAULT, EXISTS(page));
		MUST(pkey_set(key, 0));
		EXPECT_FORWARDED(-ENOENT, EXISTS(page));
		MUST(pkey_set(key, PKEY_DISABLE_ACCESS));
	}
	MUST(pkey_free(key));
	EXPECT_FORWARDED(-EFAULT, EXISTS(page));
}
#endif

static void limit(int resource, rlim_t value)
{
	MUST(setrlimit(resource, &(struct rlimit){ value, value }));
}

TEST_F(restricted, rlimits)
{
	int file = MUST(memfd_create("file", 0));

	signal(SIGXFSZ, SIG_IGN);
	limit(RLIMIT_FSIZE, 1 << 20);
	limit(RLIMIT_NOFILE, file + 1);
	limit(RLIMIT_AS, 1 << 30);
	limit(RLIMIT_MEMLOCK, 0);
	MUST(setuid(NOBODY));
	EXPECT_FORWARDED(-EFBIG, CALL(ftruncate, file, 2 << 20));
	EXPECT_FORWARDED(-EMFILE, CALL(dup, file));
	EXPECT_FORWARDED(-ENOMEM, CALL(mmap, 0, 1UL << 31, PROT_NONE, MAP_SHARED, file));
	EXPECT_FORWARDED(-EPERM, CALL(mlock, PTR(&file), 1));
}

TEST_HARNESS_MAIN
