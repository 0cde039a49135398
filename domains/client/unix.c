// SPDX-License-Identifier: MIT
#include "unix.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include "files.h"
#include "paths.h"
#include "postpone.h"

/* The local kernel would look in the hidden directory. */
static bool names_remote_path(const struct sockaddr_un *address, socklen_t length)
{
	const size_t start = offsetof(struct sockaddr_un, sun_path);
	char path[sizeof(address->sun_path) + 1] = "";

	if (is_bad(address) || length <= start || length > sizeof(*address) ||
	    address->sun_family != AF_UNIX)
		return false;
	copy_bytes(path, address->sun_path, length - start);
	return *path && path_is_diverted(path);
}

/* The stand-in alone would reach the other process. */
static bool passes_remote_descriptor(const struct msghdr *message)
{
	const char *at = message->msg_control;
	size_t left = is_bad(at) ? 0 : message->msg_controllen;

	while (left >= sizeof(struct cmsghdr)) {
		const struct cmsghdr *header = (const struct cmsghdr *)at;
		size_t length = header->cmsg_len;

		if (length < sizeof(*header) || length > left)
			break;
		if (header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
			for (size_t i = 0; i < (length - sizeof(*header)) / sizeof(int); i++)
				if (file_of(((const int *)(header + 1))[i]).kind == FILE_REMOTE)
					return true;
		length = min(CMSG_ALIGN(length), left);
		at += length;
		left -= length;
	}
	return false;
}

static bool is_refused(const struct msghdr *message)
{
	return !is_bad(message) && (passes_remote_descriptor(message) ||
				    names_remote_path(message->msg_name, message->msg_namelen));
}

/* As in the kernel, the messages before the first that fails are sent. */
static long check_messages(const long args[6])
{
	const struct mmsghdr *messages = (const struct mmsghdr *)args[1];
	unsigned int count = is_bad(messages) ? 0 : min((unsigned int)args[2], UIO_MAXIOV);

	for (unsigned int i = 0; i < count; i++)
		if (is_refused(&messages[i].msg_hdr))
			return i ? postpone_trap(__NR_sendmmsg,
						 (long[6]){ args[0], args[1], i, args[3] }) :
				   -EOPNOTSUPP;
	return LOCAL;
}

long unix_check(long nr, const long args[6])
{
	switch (nr) {
	case __NR_bind:
	case __NR_connect:
		return names_remote_path((void *)args[1], args[2]) ? -EOPNOTSUPP : LOCAL;
	case __NR_sendto:
		return names_remote_path((void *)args[4], args[5]) ? -EOPNOTSUPP : LOCAL;
	case __NR_sendmsg:
		return is_refused((void *)args[1]) ? -EOPNOTSUPP : LOCAL;
	case __NR_sendmmsg:
		return check_messages(args);
	default:
		return LOCAL;
	}
}
