// SPDX-License-Identifier: MIT
/* Whoever keeps a record of a thread's calls misses none. */
#include <linux/netlink.h>

#include "../kmod/sends.h"
#include "filters.h"

static void tell_audit(int type, const void *body, size_t size)
{
	struct {
		struct nlmsghdr header;
		union {
			char body[sizeof(struct audit_rule_data)];
			struct nlmsgerr answer;
		};
	} message = { { NLMSG_LENGTH(size), type, NLM_F_REQUEST | NLM_F_ACK, 0, 0 }, {} };
	int audit = MUST(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));

	memcpy(message.body, body, size);
	MUST(send(audit, &message, message.header.nlmsg_len, 0));
	MUST(recv(audit, &message, sizeof(message), 0));
	close(audit);
	errno = -message.answer.error;
	MUST(message.answer.error);
}

static void enable_audit(bool enabled)
{
	struct audit_status status = { .mask = AUDIT_STATUS_ENABLED, .enabled = enabled };

	tell_audit(AUDIT_SET, &status, sizeof(status));
}

static void change_rule(int change, unsigned int nr)
{
	struct audit_rule_data rule = { .flags = AUDIT_FILTER_EXIT, .action = AUDIT_ALWAYS };

	rule.mask[AUDIT_WORD(nr)] = AUDIT_BIT(nr);
	tell_audit(change, &rule, sizeof(rule));
}

static int listen_to_audit(void)
{
	struct sockaddr_nl readers = { .nl_family = AF_NETLINK, .nl_groups = AUDIT_NLGRP_READLOG };
	int log = MUST(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));

	MUST(bind(log, (struct sockaddr *)&readers, sizeof(readers)));
	return log;
}

/* Waits for this process's next record of that type and call (or -1), and says whether it has @text. */
static bool next_record_has(int log, int type, int nr, const char *text)
{
	struct {
		struct nlmsghdr header;
		char text[4096];
	} record;
	char pid[32], call[32];

	snprintf(pid, sizeof(pid), " pid=%d ", getpid());
	snprintf(call, sizeof(call), " syscall=%d ", nr);
	do {
		memset(&record, 0, sizeof(record));
		MUST(recv(log, &record, sizeof(record) - 1, 0));
	} while (record.header.nlmsg_type != type || !strstr(record.text, pid) ||
		 (nr >= 0 && !strstr(record.text, call)));
	return strstr(record.text, text);
}

WAY_FIXTURE(audited)

FIXTURE_SETUP(audited)
{
	WAY_BEGIN();
}

FIXTURE_TEARDOWN(audited)
{
}

TEST_F(audited, each_call_is_recorded_once_while_a_rule_exists)
{
	int log = listen_to_audit();
	char argument[16];

	change_rule(AUDIT_ADD_RULE, SYS_fsync);
	for (int fd = 0x100; fd < 0x104; fd++)
		EXPECT_BOUNCED(-EBADF, AUDIT, CALL(fsync, fd));
	change_rule(AUDIT_DEL_RULE, SYS_fsync);
	for (int fd = 0x100; fd < 0x104; fd++) {
		snprintf(argument, sizeof(argument), " a0=%x ", fd);
		EXPECT_TRUE(next_record_has(log, AUDIT_SYSCALL, SYS_fsync, argument));
	}
	EXPECT_FORWARDED(-EBADF, CALL(fsync, -1));
}

TEST_F(audited, a_call_that_a_filter_logs_is_recorded)
{
	int log = listen_to_audit();

	write_file("/proc/sys/kernel/seccomp/actions_logged", "log");
	filter_one(SYS_fsync, SECCOMP_RET_LOG, 0);
	EXPECT_FORWARDED(getpid(), CALL(getpid));
	EXPECT_BOUNCED(-EBADF, SECCOMP, CALL(fsync, -1));
	EXPECT_TRUE(next_record_has(log, AUDIT_SECCOMP, SYS_fsync, "code=0x7ffc0000"));
}

/* Such a record needs no rule. */
TEST_F(audited, a_message_is_recorded_with_the_present_login)
{
	struct {
		struct nlmsghdr header;
		char text[4];
	} message = { { sizeof(message), AUDIT_USER, NLM_F_REQUEST, 0, 0 }, "hi" };
	int log = listen_to_audit(), audit = MUST(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));
	char login[64];

	write_file("/proc/self/loginuid", "1234");
	snprintf(login, sizeof(login), " auid=1234 ses=%d ",
		 atoi(first_line("/proc/self/sessionid")));
	EXPECT_FORWARDED(sizeof(message), CALL(write, audit, PTR(&message), sizeof(message)));
	EXPECT_TRUE(next_record_has(log, AUDIT_USER, -1, login));
}

RING_FIXTURE(raw)

TEST_F(raw, a_call_that_was_parked_before_the_rule_came_does_not_run_unrecorded)
{
	char byte;
	unsigned int slot = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	ASSERT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	change_rule(AUDIT_ADD_RULE, SYS_fsync);
	EXPECT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(BOUNCED(AUDIT), raw_result(RING, slot));
	change_rule(AUDIT_DEL_RULE, SYS_fsync);
}

TEST_F(raw, a_batch_hides_no_call_inside_its_ioctl)
{
	struct raw batch;
	unsigned int slot;

	raw_open(&batch, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED | MEMSC_RING_BATCH, 64);
	change_rule(AUDIT_ADD_RULE, SYS_fsync);
	slot = raw_post_async(&batch, CALL(write, self->pipe[1], PTR("x"), 1));
	raw_enter(&batch, 0, 0);
	EXPECT_EQ(BOUNCED(AUDIT), raw_result(&batch, slot));
	change_rule(AUDIT_DEL_RULE, SYS_fsync);
}

static void add_rule(void)
{
	change_rule(AUDIT_ADD_RULE, SYS_sendto);
}

static void delete_rule(void)
{
	change_rule(AUDIT_DEL_RULE, SYS_sendto);
}

TEST(a_rule_takes_channels_away)
{
	begin_sends();
	require_channel_lost(add_rule, MEMSC_BOUNCE_AUDIT, delete_rule);
}

int main(int argc, char **argv)
{
	int status;

	/* Only threads born after auditing was first enabled are audited at all. */
	enable_audit(true);
	status = test_harness_run(argc, argv);
	enable_audit(false);
	return status;
}
