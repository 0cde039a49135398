// SPDX-License-Identifier: MIT
#include "boot.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/pci_regs.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "protocol.h"

/* The supervisor puts QEMU's ivshmem device at this address. */
#define IVSHMEM "/sys/bus/pci/devices/0000:00:10.0/"
#define IVSHMEM_DOORBELL 3
#define WAIT_US 1000
#define LINK_SECONDS 10

static void mount_at(const char *path, const char *type)
{
	mkdir(path, 0755);
	if (mount(type, path, type, 0, NULL))
		err(1, "cannot mount %s", type);
}

/* Their names sort in the order of loading. One that finds no hardware fails, and does no harm. */
static void load_drivers(void)
{
	glob_t found;

	if (glob("/drivers/*", 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++) {
		int fd = open(*path, O_RDONLY);

		if (syscall(SYS_finit_module, fd, "", 0) && errno != ENODEV)
			err(1, "cannot load %s", *path);
		close(fd);
		unlink(*path);
	}
	globfree(&found);
}

void boot_system(void)
{
	umask(0);
	mount_at("/proc", "proc");
	mount_at("/sys", "sysfs");
	mount_at("/dev", "devtmpfs");
	load_drivers();
}

void boot_disk(void)
{
	const char *type = getenv("TYPE") ?: "tmpfs";

	mkdir(BOOT_DISK, 0755);
	if (!mount(getenv("DEVICE") ?: "tmpfs", BOOT_DISK, type,
		   MS_NOSUID | MS_NODEV | (getenv("READ_ONLY") ? MS_RDONLY : 0), NULL))
		return;
	if (errno == ENODEV)
		errx(1, "its kernel has no file system of the type %s", type);
	if (errno == ENOENT)
		errx(1, "the disk has no such partition");
	err(1, "the disk is damaged, or is not %s", type);
}

static struct sockaddr address_of(const char *text)
{
	union {
		struct sockaddr any;
		struct sockaddr_in inet;
	} address = { .inet = { .sin_family = AF_INET, .sin_addr.s_addr = inet_addr(text) } };

	return address.any;
}

static void configure(int fd, unsigned long request, void *argument)
{
	if (ioctl(fd, request, argument))
		err(1, "cannot set up the network");
}

static void start_card(int fd, const char *address, const char *mask)
{
	struct ifreq card = { .ifr_name = "eth0", .ifr_addr = address_of(address) };
	time_t deadline;

	if (!if_nametoindex(card.ifr_name))
		errx(1, "its kernel has no driver for the card, or that lacks its firmware");
	configure(fd, SIOCSIFADDR, &card);
	card.ifr_netmask = address_of(mask);
	configure(fd, SIOCSIFNETMASK, &card);
	card.ifr_flags = IFF_UP | IFF_MULTICAST;
	if (ioctl(fd, SIOCSIFFLAGS, &card))
		err(1, "the card's driver cannot start it, and may lack its firmware");
	/* A real card takes seconds to find its link. A cable may also be plugged in later. */
	deadline = time(NULL) + LINK_SECONDS;
	while (!(card.ifr_flags & IFF_RUNNING) && time(NULL) < deadline) {
		usleep(WAIT_US);
		configure(fd, SIOCGIFFLAGS, &card);
	}
}

void boot_network(void)
{
	const char *address = getenv("ADDRESS"), *mask = getenv("NETMASK");
	const char *gateway = getenv("GATEWAY");
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	configure(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
	if (address && mask)
		start_card(fd, address, mask);
	if (gateway)
		configure(fd, SIOCADDRT,
			  &(struct rtentry){ .rt_dst = address_of("0.0.0.0"),
					     .rt_genmask = address_of("0.0.0.0"),
					     .rt_gateway = address_of(gateway),
					     .rt_flags = RTF_UP | RTF_GATEWAY });
	close(fd);
}

static void *map(const char *path, off_t offset, void *address, size_t size)
{
	int fd = open(path, O_RDWR);
	void *memory = mmap(address, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | (address ? MAP_FIXED_NOREPLACE : 0), fd, offset);

	if (fd < 0 || memory == MAP_FAILED)
		err(1, "cannot map %s", path);
	close(fd);
	return memory;
}

/*
 * sysfs maps a device's memory uncached, which an emulator ignores but KVM may obey. /dev/mem maps
 * it cached, if the kernel was booted with nopat.
 */
volatile unsigned int *boot_shared_memory(void)
{
	unsigned int *registers = map(IVSHMEM "resource0", 0, NULL, DOMAIN_PAGE);
	int config = open(IVSHMEM "config", O_RDONLY);
	off_t base;

	if (pread(config, &base, sizeof(base), PCI_BASE_ADDRESS_2) != sizeof(base))
		err(1, "cannot find the shared memory");
	close(config);
	map("/dev/mem", base & PCI_BASE_ADDRESS_MEM_MASK, (void *)DOMAIN_ADDRESS,
	    DOMAIN_MEMORY_SIZE);
	return registers + IVSHMEM_DOORBELL;
}

/* The driver adds its ports from a work queue. */
int boot_port(int number)
{
	char pattern[32];
	glob_t found;
	int fd;

	snprintf(pattern, sizeof(pattern), "/dev/vport*p%d", number);
	while (glob(pattern, 0, NULL, &found))
		usleep(WAIT_US);
	fd = open(found.gl_pathv[0], O_RDWR);
	if (fd < 0)
		err(1, "cannot open %s", found.gl_pathv[0]);
	globfree(&found);
	return fd;
}
