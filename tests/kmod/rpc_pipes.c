// SPDX-License-Identifier: MIT
/* The files of rpc_pipefs have a FIFO's mode, and no pipe behind them. */
#include <sys/mount.h>

#include "raw.h"

TEST(a_fifo_that_is_no_pipe_bounces)
{
	struct raw ring;
	char byte;
	int fifo;

	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("none", "/mnt", "rpc_pipefs", 0, NULL));
	fifo = open("/mnt/gssd/clntXX/gssd", O_RDWR);
	ASSERT_LE(0, fifo);
	raw_open(&ring, MEMSC_RING_UNORDERED, 64);
	EXPECT_EQ(BOUNCED(FILE),
		  raw_result(&ring, raw_post_async(&ring, CALL(read, fifo, PTR(&byte), 1))));
}

TEST_HARNESS_MAIN
