// SPDX-License-Identifier: MIT
/* Requests through msync() on the trigger pages. sends_requests.c has those through a page fault. */
#include "raw.h"
#include "stream.h"

FIXTURE(trigger)
{
	struct raw ring;
	void *pages;
};

FIXTURE_SETUP(trigger)
{
	raw_open(&self->ring, 0, 1);
	self->pages = mmap(NULL, MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE, PROT_READ,
			   MAP_SHARED, self->ring.fd, 0);
	ASSERT_NE(MAP_FAILED, self->pages);
	close(self->ring.fd);
}

FIXTURE_TEARDOWN(trigger)
{
}

static long request(void *pages, unsigned int command, void *argument)
{
	struct memsc_trigger trigger = { PTR(&trigger), command, MEMSC_TRIGGER_PENDING,
					 PTR(argument) };

	return syscall(SYS_msync, pages, 1, MS_SYNC, &trigger) ? -errno : trigger.result;
}

TEST_F(trigger, the_ioctls_answer_as_on_a_descriptor)
{
	struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION };
	struct memsc_info info;

	ASSERT_EQ(0, request(self->pages, MEMSC_IOC_INFO, &info));
	EXPECT_TRUE(info.features & MEMSC_FEATURE_TRIGGER);
	ASSERT_EQ(0, request(self->pages, MEMSC_IOC_CREATE, &create));
	EXPECT_EQ(create.id, ((struct memsc_control *)create.address)->id);
	EXPECT_EQ(-EFAULT, request(self->pages, MEMSC_IOC_ENTER, NULL));
	EXPECT_EQ(-ENOTTY, request(self->pages, TIOCSTI, NULL));
}

TEST_F(trigger, a_stray_msync_asks_for_nothing)
{
	struct memsc_info info = { 0 };
	struct memsc_trigger elsewhere = { 0, MEMSC_IOC_INFO, MEMSC_TRIGGER_PENDING, PTR(&info) };

	EXPECT_EQ(0, syscall(SYS_msync, self->pages, 1, MS_SYNC, NULL));
	EXPECT_EQ(0, syscall(SYS_msync, self->pages, 1, MS_SYNC, &elsewhere));
	EXPECT_EQ(0, info.features);
}

/* Any other error ends msync() early, and later files are not written. */
TEST_F(trigger, an_msync_of_all_memory_passes_over_the_modules_mappings)
{
	struct memsc_create unordered = { .abi_version = MEMSC_ABI_VERSION,
					  .flags = MEMSC_RING_UNORDERED };
	struct stream stream;

	ASSERT_EQ(0, request(self->pages, MEMSC_IOC_CREATE, &unordered));
	stream_device = open(MEMSC_DEVICE, O_RDWR);
	ASSERT_TRUE(stream_connect(&stream, "127.0.0.1", 0));
	stream_grant(&stream);
	EXPECT_EQ(-1, syscall(SYS_msync, NULL, 1UL << 48, MS_SYNC, NULL));
	EXPECT_EQ(ENOMEM, errno);
}

static void ignore(int signal __attribute__((unused)))
{
}

/* Returns the result of a sleep of 300 ms, during which @signal comes again and again. */
static long sleep_through(void *pages, unsigned int id, int signal)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
	struct itimerspec often = { { 0, 10000000 }, { 0, 10000000 } };
	struct memsc_enter enter = { .id = id,
				     .flags = MEMSC_ENTER_WAIT_DONE | MEMSC_ENTER_DEADLINE };
	struct timespec now;
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &often, NULL))
		err(1, "timer");
	clock_gettime(CLOCK_MONOTONIC, &now);
	enter.deadline = now.tv_sec * 1000000000ULL + now.tv_nsec + 300000000;
	return request(pages, MEMSC_IOC_ENTER, &enter);
}

TEST_F(trigger, a_handler_ends_a_sleep)
{
	signal(SIGUSR1, ignore);
	EXPECT_EQ(-EINTR, sleep_through(self->pages, self->ring.layout.id, SIGUSR1));
}

TEST_F(trigger, a_stop_does_not_end_a_sleep)
{
	pid_t child = fork();
	int status, stops = 0;

	if (!child) {
		struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION };

		_exit(request(self->pages, MEMSC_IOC_CREATE, &create) ||
		      sleep_through(self->pages, create.id, SIGSTOP) != -ETIMEDOUT);
	}
	for (; waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status); stops++)
		kill(child, SIGCONT);
	EXPECT_EQ(0, status);
	EXPECT_GT(stops, 0);
}

TEST_HARNESS_MAIN
