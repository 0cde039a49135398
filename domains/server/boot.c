// SPDX-License-Identifier: MIT
#include "boot.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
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
#include <unistd.h>

#include "protocol.h"

/* The supervisor puts QEMU's ivshmem device at this address. */
#define IVSHMEM "/sys/bus/pci/devices/0000:00:10.0/"
#define IVSHMEM_DOORBELL 3
#define PORT_WAIT_US 1000

static void mount_at(const char *source, const char *path, const char *type, unsigned long flags)
{
	mkdir(path, 0755);
	if (mount(source, path, type, flags, NULL))
		err(1, "cannot mount %s as %s", source, type);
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
	mount_at("proc", "/proc", "proc", 0);
	mount_at("sysfs", "/sys", "sysfs", 0);
	mount_at("devtmpfs", "/dev", "devtmpfs", 0);
	load_drivers();
}

void boot_disk(void)
{
	mount_at(getenv("DEVICE") ?: "tmpfs", BOOT_DISK, getenv("TYPE") ?: "tmpfs",
		 MS_NOSUID | MS_NODEV | (getenv("READ_ONLY") ? MS_RDONLY : 0));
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

void boot_network(void)
{
	const char *address = getenv("ADDRESS"), *mask = getenv("NETMASK");
	const char *gateway = getenv("GATEWAY");
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	configure(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
	if (address && mask) {
		struct ifreq card = { .ifr_name = "eth0", .ifr_addr = address_of(address) };

		configure(fd, SIOCSIFADDR, &card);
		card.ifr_netmask = address_of(mask);
		configure(fd, SIOCSIFNETMASK, &card);
		card.ifr_flags = IFF_UP | IFF_MULTICAST;
		configure(fd, SIOCSIFFLAGS, &card);
	}
	if (gateway)
		configure(fd, SIOCADDRT,
			  &(struct rtentry){ .rt_dst = address_of("0.0.0.0"),
					     .rt_genmask = address_of("0.0.0.0"),
					     .rt_gateway = address_of(gateway),
					     .rt_flags = RTF_UP | RTF_GATEWAY });
	close(fd);
}

static void *map_resource(const char *path, void *address, size_t size)
{
	int fd = open(path, O_RDWR);
	void *memory = mmap(address, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | (address ? MAP_FIXED_NOREPLACE : 0), fd, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot map %s", path);
	close(fd);
	return memory;
}

volatile unsigned int *boot_shared_memory(void)
{
	unsigned int *registers = map_resource(IVSHMEM "resource0", NULL, DOMAIN_PAGE);

	map_resource(IVSHMEM "resource2", (void *)DOMAIN_ADDRESS, DOMAIN_MEMORY_SIZE);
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
		usleep(PORT_WAIT_US);
	fd = open(found.gl_pathv[0], O_RDWR);
	if (fd < 0)
		err(1, "cannot open %s", found.gl_pathv[0]);
	globfree(&found);
	return fd;
}
