// SPDX-License-Identifier: MIT
/*
 * The SMB client blocks signals while it sends, because half a request costs the mount its session.
 * An interrupt must respect that. The server here knows just enough of SMB 2.1 for one file.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "raw.h"

#define HEADER 64
#define LARGE (1 << 20)
#define MORE_PROCESSING 0xc0000016
#define NOT_SUPPORTED 0xc00000bb

/* A little-endian field of a message. */
#define FIELD(type, message, offset) \
	(((struct __attribute__((packed)) { type value; } *)((message) + (offset)))->value)

enum command {
	NEGOTIATE = 0,
	SESSION_SETUP = 1,
	LOGOFF = 2,
	TREE_CONNECT = 3,
	TREE_DISCONNECT = 4,
	CREATE = 5,
	CLOSE = 6,
	WRITE = 9,
	QUERY_INFO = 16,
};

/* Fills in the body of a reply, and returns its length, or 0 for an error. */
static size_t answer(const char *request, char *reply)
{
	static bool is_root;
	char *body = reply + HEADER;

	switch (FIELD(__u16, request, 12)) {
	case NEGOTIATE:
		FIELD(__u16, body, 0) = 65;
		FIELD(__u16, body, 4) = 0x210;
		FIELD(__u32, body, 24) = 4; /* large messages */
		for (int limit = 28; limit <= 36; limit += 4)
			FIELD(__u32, body, limit) = LARGE;
		return 64;
	case SESSION_SETUP:
		FIELD(__u16, body, 0) = 9;
		FIELD(__u16, body, 2) = 2; /* anonymous */
		FIELD(__u16, body, 4) = HEADER + 8;
		if (FIELD(__u64, request, 40))
			return 8;
		FIELD(__u32, reply, 8) = MORE_PROCESSING;
		FIELD(__u64, reply, 40) = 1; /* the session */
		FIELD(__u16, body, 6) = 48;
		memcpy(body + 8, "NTLMSSP\0\2", 9); /* a challenge */
		FIELD(__u32, body, 8 + 20) = 0x20080201; /* NTLM 2 with Unicode and 128 bits */
		return 8 + 48;
	case TREE_CONNECT:
		FIELD(__u32, reply, 36) = 1; /* the tree */
		body[2] = 1; /* a disk */
		return FIELD(__u16, body, 0) = 16;
	case CREATE:
		is_root = !FIELD(__u16, request, HEADER + 46);
		FIELD(__u16, body, 0) = 89;
		FIELD(__u32, body, 56) = is_root ? 0x10 : 0x80; /* the attributes */
		return 88;
	case QUERY_INFO:
		FIELD(__u16, body, 0) = 9;
		FIELD(__u16, body, 2) = HEADER + 8;
		FIELD(__u32, body, 4) = 104;
		FIELD(__u32, body, 8 + 32) = is_root ? 0x10 : 0x80;
		FIELD(__u32, body, 8 + 56) = 1; /* the links */
		return request[HEADER + 2] == 1 ? 8 + 104 : 0; /* only about files */
	case WRITE:
		FIELD(__u16, body, 0) = 17;
		FIELD(__u32, body, 4) = FIELD(__u32, request, HEADER + 4);
		return 16;
	case CLOSE:
		return FIELD(__u16, body, 0) = 60;
	case LOGOFF:
	case TREE_DISCONNECT:
		return FIELD(__u16, body, 0) = 4;
	default:
		return 0;
	}
}

static void reply_to(int client, const char *request)
{
	char frame[512] = {}, *reply = frame + 4;
	size_t length;

	memcpy(reply, request, 48);
	FIELD(__u32, reply, 8) = 0; /* the status */
	FIELD(__u16, reply, 14) = 64; /* credits */
	FIELD(__u64, reply, 16) = 1; /* a reply, with none linked to it */
	length = answer(request, reply);
	if (!length) {
		memset(reply + HEADER, 0, 9);
		FIELD(__u32, reply, 8) = NOT_SUPPORTED;
		length = FIELD(__u16, reply, HEADER) = 9;
	}
	FIELD(__u32, frame, 0) = htonl(HEADER + length);
	send(client, frame, 4 + HEADER + length, MSG_NOSIGNAL);
}

/* Stops itself at the start of a large request. Fails if a request is cut short. */
static void serve(int listener)
{
	static char message[2 * LARGE];
	int client = accept(listener, NULL, NULL);
	__u32 length;

	while (recv(client, &length, 4, MSG_WAITALL) == 4) {
		length = ntohl(length);
		if (length > LARGE)
			raise(SIGSTOP);
		if (recv(client, message, length, MSG_WAITALL) != length)
			_exit(1);
		for (size_t at = 0, next = 1; next; at += next) {
			reply_to(client, message + at);
			next = FIELD(__u32, message, at + 20);
		}
		if (length > LARGE)
			raise(SIGSTOP);
	}
	_exit(0);
}

/* Small segments and a small window keep the client's buffer small. */
static pid_t mount_share(const char *directory)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	char options[200];
	pid_t server;

	if (setsockopt(listener, SOL_TCP, TCP_MAXSEG, &(int){ 1000 }, sizeof(int)) ||
	    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){ 16384 }, sizeof(int)) ||
	    bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size))
		err(1, "cannot listen");
	server = fork();
	if (!server)
		serve(listener);
	close(listener);
	snprintf(
		options, sizeof(options),
		"ip=127.0.0.1,port=%d,vers=2.1,sec=none,cache=none,noserverino,nohandlecache,nodfs",
		ntohs(address.sin_port));
	if (mount("//127.0.0.1/share", directory, "cifs", 0, options))
		err(1, "cannot mount the share");
	return server;
}

static bool stops(pid_t server)
{
	int status;

	return waitpid(server, &status, WUNTRACED) == server && WIFSTOPPED(status);
}

RING_FIXTURE(smb)

TEST_F(smb, a_cancel_does_not_cut_a_request_short)
{
	static char data[LARGE];
	pid_t server;
	int file;

	ASSERT_EQ(0, system("modprobe -a cifs nls_utf8"));
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	server = mount_share("/mnt");
	file = open("/mnt/file", O_WRONLY);
	ASSERT_LE(0, file);

	for (int stream = 0; stream < MEMSC_STREAMS; stream++) {
		unsigned int slot = raw_post_on(RING, stream, CALL(write, file, PTR(data), LARGE));

		ASSERT_TRUE(stops(server));
		AWAIT(count_blocked_workers("wait_woken"));
		EXPECT_EQ(MEMSC_CANCEL_RUNNING, raw_request(RING, MEMSC_IOC_CANCEL, slot));
		/* Time for the interrupt to be sent again. */
		usleep(30000);
		kill(server, SIGCONT);
		ASSERT_TRUE(stops(server));
		kill(server, SIGCONT);
		raw_spin(RING, slot);
	}
	EXPECT_EQ(1, raw_call(RING, CALL(write, file, PTR(data), 1)));
	close(file);
	EXPECT_EQ(0, umount("/mnt"));
	EXPECT_EQ(0, wait_status(server));
}

TEST_HARNESS_MAIN
