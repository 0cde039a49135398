// SPDX-License-Identifier: MIT
#include "replies.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <utime.h>

/* No driver has a major number this high, so a domain's file is never taken for a local one. */
#define LAST_MAJOR 4095
#define MAX_BLOCK_SIZE (16 << 20)

size_t reply_size(enum type type)
{
	static const unsigned short sizes[TYPE_CONTROL + 1] = {
		[TYPE_INT] = sizeof(int),
		[TYPE_SECONDS] = sizeof(struct utimbuf),
		[TYPE_TIMES] = 2 * sizeof(struct timespec),
		[TYPE_STAT] = sizeof(struct stat),
		[TYPE_STATX] = sizeof(struct statx),
		[TYPE_STATFS] = sizeof(struct statfs),
		[TYPE_LOCK] = sizeof(struct flock),
	};

	return sizes[type];
}

size_t reply_longest(enum type type, size_t buffer_size)
{
	return type == TYPE_ADDRESS ? sizeof(struct sockaddr_in6) : buffer_size;
}

/* Programs allocate buffers of this size, and divide by it. */
static bool is_block_size(long size)
{
	return size > 0 && size <= MAX_BLOCK_SIZE;
}

static bool check_stat(struct stat *status, int service)
{
	unsigned int minor = status->st_dev & 0xff;

	status->st_dev = (LAST_MAJOR - service) << 8 | minor;
	return status->st_size >= 0 && is_block_size(status->st_blksize) &&
	       (unsigned long)status->st_atim.tv_nsec < MEMSC_SECOND &&
	       (unsigned long)status->st_mtim.tv_nsec < MEMSC_SECOND &&
	       (unsigned long)status->st_ctim.tv_nsec < MEMSC_SECOND;
}

static bool check_statx(struct statx *status, int service)
{
	status->stx_dev_major = LAST_MAJOR - service;
	status->stx_dev_minor &= 0xff;
	return (long)status->stx_size >= 0 && is_block_size(status->stx_blksize) &&
	       status->stx_atime.tv_nsec < MEMSC_SECOND &&
	       status->stx_btime.tv_nsec < MEMSC_SECOND &&
	       status->stx_mtime.tv_nsec < MEMSC_SECOND && status->stx_ctime.tv_nsec < MEMSC_SECOND;
}

/* With a slash, a name could lead a program that walks the tree to the host's files. */
static bool is_file_name(const char *name, size_t room)
{
	size_t length = 0;

	while (length < room && name[length] && name[length] != '/')
		length++;
	return length && length < room && length <= NAME_MAX && !name[length];
}

static bool check_entries(const char *at, size_t size)
{
	const size_t header = offsetof(struct dirent64, d_name);

	while (size) {
		size_t length = size > header ? ((const struct dirent64 *)at)->d_reclen : 0;

		if (length <= header || length > size || length > sizeof(struct dirent64) ||
		    length % sizeof(long) || !is_file_name(at + header, length - header))
			return false;
		at += length;
		size -= length;
	}
	return true;
}

/* Other messages of SOL_SOCKET, such as SCM_RIGHTS and SCM_PIDFD, name descriptors or processes. */
static bool is_plain_data(int type)
{
	switch (type) {
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
	case SO_TIMESTAMPNS_OLD:
	case SO_TIMESTAMPNS_NEW:
	case SO_TIMESTAMPING_OLD:
	case SO_TIMESTAMPING_NEW:
	case SCM_TIMESTAMPING_OPT_STATS:
	case SCM_TIMESTAMPING_PKTINFO:
	case SCM_WIFI_STATUS:
	case SO_MARK:
	case SO_PRIORITY:
	case SO_RXQ_OVFL:
		return true;
	default:
		return false;
	}
}

static bool check_control(const char *at, size_t size)
{
	while (size >= sizeof(struct cmsghdr)) {
		const struct cmsghdr *header = (const struct cmsghdr *)at;
		size_t length = header->cmsg_len;

		if (length < sizeof(*header) || length > size ||
		    (header->cmsg_level == SOL_SOCKET && !is_plain_data(header->cmsg_type)))
			return false;
		length = min(CMSG_ALIGN(length), size);
		at += length;
		size -= length;
	}
	return !size;
}

static bool check_address(const struct sockaddr *address, size_t size)
{
	return size < sizeof(address->sa_family) || address->sa_family == AF_INET ||
	       address->sa_family == AF_INET6;
}

bool reply_check(enum type type, void *contents, size_t size, int service)
{
	switch (type) {
	case TYPE_STAT:
		return check_stat(contents, service);
	case TYPE_STATX:
		return check_statx(contents, service);
	case TYPE_STATFS:
		return is_block_size(((struct statfs *)contents)->f_bsize);
	case TYPE_ENTRIES:
		return check_entries(contents, size);
	case TYPE_NAMES:
		return !size || !((char *)contents)[size - 1];
	case TYPE_ADDRESS:
		return check_address(contents, size);
	case TYPE_CONTROL:
		return check_control(contents, size);
	default:
		return true;
	}
}
