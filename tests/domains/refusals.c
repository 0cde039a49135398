// SPDX-License-Identifier: MIT
/* Run in a domain's mount. Fails unless calls that the local kernel would get wrong are refused. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/swap.h>
#include <unistd.h>

static void expect(const char *call, long result, int error)
{
	if (result != -1 || errno != error)
		err(1, "%s gave %ld", call, result);
}

static void succeed(int signal __attribute__((unused)))
{
	_exit(0);
}

/* The copy lacks that page, which must not read as zeros. */
static _Noreturn void read_a_page_that_mremap_adds(void)
{
	long page = getpagesize();
	int fd = open("grown", O_RDWR | O_CREAT, 0600);
	char *mapping;

	if (pwrite(fd, "x", 1, page) != 1)
		err(1, "pwrite");
	mapping = mremap(mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 0), page, 2 * page,
			 MREMAP_MAYMOVE);
	if (mapping == MAP_FAILED)
		err(1, "mremap");
	signal(SIGBUS, succeed);
	errx(1, "the added page holds %d", mapping[page]);
}

int main(void)
{
	int fd = open(".", O_RDONLY), pair[2];
	struct cmsghdr control[2] = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct mmsghdr messages[2] = { [1].msg_hdr = { .msg_control = control,
						       .msg_controllen = CMSG_SPACE(sizeof(fd)) } };

	memcpy(control + 1, &fd, sizeof(fd));
	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) || sendmmsg(pair[0], messages, 2, 0) != 1)
		errx(1, "sendmmsg did not stop before the remote descriptor");
	expect("sendmmsg", sendmmsg(pair[0], messages + 1, 1, 0), EOPNOTSUPP);
	expect("mount", mount("none", "absent", "tmpfs", 0, NULL), ENOSYS);
	expect("umount", umount("absent"), ENOSYS);
	expect("swapon", swapon("absent", 0), ENOSYS);
	read_a_page_that_mremap_adds();
}
