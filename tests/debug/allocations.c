// SPDX-License-Identifier: MIT
/*
 * Fails each allocation that the module makes, or has the kernel make for it, in turn. The call
 * must report it or do without, the next attempt must work, and nothing may be left behind.
 */
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/uio.h>

#include "../kmod/sends.h"
#include "../prog/script/load.h"
#include "../prog/script/script.h"
#include "guest.h"
#include "memsc_meter_abi.h"
#include "memsc_pass.h"

/* Where the debug kernel puts modules. */
#define MODULES_START "0xffffffffa0000000"
#define MODULES_END "0xffffffffff000000"

#define SHARED (MEMSC_RING_UNORDERED | MEMSC_RING_SHARED)
#define MOST_WORKERS 16
#define PIECES 16 /* more than the kernel keeps on its stack */

static void set_fault(const char *kind, const char *name, const char *value)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/kernel/debug/%s/%s", kind, name);
	write_file(path, value);
}

/* Only an allocation with the module on its stack counts. Copies from user memory never do. */
static void aim_at_the_module(void)
{
	static const char *const kinds[] = { "failslab", "fail_page_alloc" };

	for (unsigned int i = 0; i < ARRAY_SIZE(kinds); i++) {
		set_fault(kinds[i], "require-start", MODULES_START);
		set_fault(kinds[i], "require-end", MODULES_END);
		set_fault(kinds[i], "stacktrace-depth", "32");
		set_fault(kinds[i], "ignore-gfp-wait", "N");
		set_fault(kinds[i], "verbose", "0");
	}
	set_fault("fail_page_alloc", "min-order", "0");
	set_fault("fail_usercopy", "require-start", "1");
	set_fault("fail_usercopy", "require-end", "2");
}

static const char *countdown_of(pid_t thread)
{
	static char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fail-nth", thread);
	return path;
}

static void arm(pid_t thread, unsigned int nth)
{
	write_text(countdown_of(thread), "%u", nth);
}

/* Whether the thread has come as far as the allocation that was to fail. */
static bool disarm(pid_t thread)
{
	bool failed = !read_number(countdown_of(thread), "");

	arm(thread, 0);
	return failed;
}

/* A pinned program holds the module. */
static unsigned int holders;

static bool module_is_idle(void)
{
	return read_number("/sys/module/memsc/refcnt", "") == holders &&
	       (!holders || read_number("/sys/module/memsc_prog/refcnt", "") == holders);
}

/*
 * Runs @attempt for n = 1, 2 and so on, each time in a new process, until it says that there was no
 * nth allocation. Returns how many were failed.
 */
static unsigned int fail_each(bool (*attempt)(unsigned int nth, unsigned int flags),
			      unsigned int flags)
{
	enum {
		FAILED_ONE = 100,
		NONE_LEFT
	};

	aim_at_the_module();
	for (unsigned int nth = 1;; nth++) {
		pid_t child = fork();
		int status;

		if (!child)
			_exit(attempt(nth, flags) ? FAILED_ONE : NONE_LEFT);
		status = wait_status(child);
		if (status != W_EXITCODE(FAILED_ONE, 0) && status != W_EXITCODE(NONE_LEFT, 0))
			errx(1, "allocation %u: status %#x", nth, status);
		if (!access("/sys/module/memsc", F_OK) && !comes_true(module_is_idle))
			errx(1, "allocation %u: the module is still in use", nth);
		if (WEXITSTATUS(status) == NONE_LEFT) {
			printf("# %u allocations failed in turn\n", nth - 1);
			return nth - 1;
		}
	}
}

/* @result must be @wanted, unless an allocation has failed: then it may be @excuse. */
static void expect(const char *what, long result, long wanted, bool failed, long excuse)
{
	if (result != wanted && !(failed && result == excuse))
		errx(1, "%s gave %ld, not %ld", what, result, wanted);
}

static long async(struct raw *ring, struct memsc_entry call)
{
	return raw_result(ring, raw_post_async(ring, call));
}

static bool load(unsigned int nth, unsigned int flags)
{
	int module = open(getenv("MEMSC_KO"), O_RDONLY);
	struct raw ring;
	bool failed;
	long error;

	expect("unloading", syscall(SYS_delete_module, "memsc", 0), 0, false, 0);
	arm(gettid(), nth);
	error = syscall(SYS_finit_module, module, "", 0) ? -errno : 0;
	failed = disarm(gettid());
	expect("loading", error, 0, failed, -ENOMEM);
	/* The kernel's own set-up of a tracepoint or a device may do without a part of it. */
	if (!error)
		expect("unloading", syscall(SYS_delete_module, "memsc", 0), 0, false, 0);
	expect("loading again", syscall(SYS_finit_module, module, "", 0), 0, false, 0);
	raw_open(&ring, flags, 1);
	expect("a call", raw_call(&ring, CALL(getpid)), getpid(), false, 0);
	return failed;
}

FIXTURE(module){};
FIXTURE_SETUP(module)
{
}

FIXTURE_TEARDOWN(module)
{
}

/* Each attempt loads the module twice. */
TEST_F_TIMEOUT(module, loading, 200)
{
	/* The kernel frees an earlier case's program only after a grace period. */
	ASSERT_TRUE(comes_true(module_is_unused));
	EXPECT_GE(fail_each(load, 0), 3);
}

static bool create_and_grow(unsigned int nth, unsigned int flags)
{
	struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION, .flags = flags };
	struct raw ring = { .fd = open(MEMSC_DEVICE, O_RDWR) };
	long result;
	bool failed;

	arm(gettid(), nth);
	raw_ioctl(&ring, MEMSC_IOC_INFO, &(struct memsc_info){ 0 });
	result = raw_ioctl(&ring, MEMSC_IOC_CREATE, &create);
	ring.layout = create;
	result = result ?: raw_request(&ring, MEMSC_IOC_GROW, 576);
	failed = disarm(gettid());
	expect("making a ring", result, 576, failed, -ENOMEM);
	if (create.address)
		expect("growing", raw_request(&ring, MEMSC_IOC_GROW, 576), 576, false, 0);
	raw_open_on(&ring, ring.fd, MEMSC_RING_UNORDERED, 1);
	expect("a call", async(&ring, CALL(getpid)), getpid(), false, 0);
	return failed;
}

static bool start_workers(unsigned int nth, unsigned int flags)
{
	struct raw ring;
	unsigned int slot;
	bool failed;

	raw_open(&ring, flags, 1);
	arm(gettid(), nth);
	slot = raw_post_async(&ring, CALL(getpid));
	failed = disarm(gettid());
	expect("the first call", raw_result(&ring, slot), getpid(), failed, BOUNCED(NO_WORKER));
	expect("the next call", async(&ring, CALL(getpid)), getpid(), false, 0);
	return failed;
}

/* What a batch ring's calls allocate, they allocate in the thread that enters. */
static int list_servers(pid_t *threads, unsigned int flags)
{
	if (!(flags & MEMSC_RING_BATCH))
		return list_workers(threads, MOST_WORKERS);
	*threads = gettid();
	return 1;
}

/* Makes a call while every thread that could serve it has its nth allocation failed. */
static long call_failing(struct raw *ring, struct memsc_entry call, unsigned int nth, bool *failed)
{
	pid_t threads[MOST_WORKERS];
	int count = list_servers(threads, ring->layout.flags);
	long result;

	for (int i = 0; i < count; i++)
		arm(threads[i], nth);
	result = async(ring, call);
	for (int i = 0; i < count; i++)
		*failed |= disarm(threads[i]);
	return result;
}

/* The bytes arrive once if the call says so, and not at all if it does not. */
static bool write_vector(unsigned int nth, unsigned int flags)
{
	struct iovec pieces[PIECES];
	char received[2 * PIECES];
	bool failed = false;
	struct raw ring;
	int ends[2];
	long result;

	for (int i = 0; i < PIECES; i++)
		pieces[i] = (struct iovec){ "x", 1 };
	expect("pipe", pipe(ends), 0, false, 0);
	raw_open(&ring, flags, 1);
	raw_enter(&ring, 0, 0);
	result = call_failing(&ring, CALL(writev, ends[1], PTR(pieces), PIECES), nth, &failed);
	if (result != BOUNCED(NO_WORKER) || !failed)
		expect("writev", result, PIECES, failed, -ENOMEM);
	expect("the next call", async(&ring, CALL(write, ends[1], PTR("x"), 1)), 1, false, 0);
	expect("reading", read(ends[0], received, sizeof(received)), result < 0 ? 1 : PIECES + 1,
	       false, 0);
	return failed;
}

static bool poll_many(unsigned int nth, unsigned int flags)
{
	struct pollfd files[8];
	bool failed = false;
	struct raw ring;
	int ends[2];
	long result;

	expect("pipe", pipe(ends), 0, false, 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(files); i++)
		files[i] = (struct pollfd){ .fd = ends[1], .events = POLLOUT };
	raw_open(&ring, flags, 1);
	raw_enter(&ring, 0, 0);
	result = call_failing(&ring, CALL(poll, PTR(files), ARRAY_SIZE(files), -1), nth, &failed);
	expect("poll", result, ARRAY_SIZE(files), failed, BOUNCED(NO_WORKER));
	return failed;
}

FIXTURE(kind){};
FIXTURE_SETUP(kind)
{
}

FIXTURE_TEARDOWN(kind)
{
}

FIXTURE_VARIANT(kind)
{
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(kind, private){ MEMSC_RING_UNORDERED };
FIXTURE_VARIANT_ADD(kind, shared){ SHARED };
FIXTURE_VARIANT_ADD(kind, batch){ SHARED | MEMSC_RING_BATCH };

TEST_F(kind, making_and_growing_a_ring)
{
	EXPECT_GE(fail_each(create_and_grow, variant->flags), 10);
}

TEST_F(kind, taking_a_call)
{
	EXPECT_GE(fail_each(write_vector, variant->flags), 2);
}

TEST_F(kind, polling_many_files)
{
	EXPECT_GE(fail_each(poll_many, variant->flags), 2);
}

TEST(starting_workers)
{
	EXPECT_GE(fail_each(start_workers, MEMSC_RING_UNORDERED), 10);
}

/* One worker blocks in a call, so the other must start a spare before it takes the next. */
static bool start_spare(unsigned int nth, unsigned int flags)
{
	const struct timespec long_time = { .tv_sec = 1000 };
	bool failed = false;
	struct raw ring;
	long result;

	raw_open(&ring, flags, 1);
	raw_post_async(&ring, CALL(nanosleep, PTR(&long_time)));
	AWAIT(count_blocked_workers("nanosleep"));
	result = call_failing(&ring, CALL(getpid), nth, &failed);
	expect("a call", result, getpid(), failed, BOUNCED(NO_WORKER));
	expect("the next call", async(&ring, CALL(getpid)), getpid(), false, 0);
	return failed;
}

TEST(starting_a_spare)
{
	EXPECT_GE(fail_each(start_spare, MEMSC_RING_UNORDERED), 4);
}

/* Opens a program, and has it allocate, send, wait for, receive and change a packet. */
static bool run_program(unsigned int nth, unsigned int posted)
{
	struct memsc_open_program request = { .path = PTR(MEMSC_PINS "/script") };
	struct sockaddr_in self = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int udp = socket(AF_INET, SOCK_DGRAM, 0), fd;
	struct memsc_area_head *head;
	struct script *area;
	bool failed = false;
	struct raw ring;

	expect("bind", bind(udp, (void *)&self, sizeof(self)), 0, false, 0);
	getsockname(udp, (void *)&self, &(socklen_t){ sizeof(self) });
	raw_open(&ring, MEMSC_RING_UNORDERED, 1);
	raw_enter(&ring, 0, 0);
	arm(gettid(), posted ? 0 : nth);
	fd = raw_ioctl(&ring, MEMSC_IOC_OPEN_PROGRAM, &request);
	if (fd < 0) {
		expect("opening", fd, 0, disarm(gettid()), -ENOMEM);
		return true;
	}
	head = mmap(NULL, request.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	area = (struct script *)(head + 1);
	area->ops[0] = (struct script_op){ .kind = OP_NEW, .args = { 100 } };
	area->ops[1] =
		(struct script_op){ .kind = OP_SEND, .args = { udp, 0, PTR(&self), sizeof(self) } };
	area->ops[2] = (struct script_op){ .kind = OP_RECEIVE, .args = { udp } };
	area->ops[3] = (struct script_op){ .kind = OP_WRITE, .args = { 0, 0, PTR("x"), 1 } };
	area->ops[4] =
		(struct script_op){ .kind = OP_RESTART_ON, .args = { udp, POLLOUT }, .more = 1 };
	/* The second pass has no ops. */
	area->ops[5] =
		(struct script_op){ .kind = OP_COPY, .args = { PTR(head), PTR(area->data), 8 } };
	head->args[0] = 6;
	if (posted) {
		long result = call_failing(
			&ring, (struct memsc_entry){ .nr = MEMSC_NR_RUN, .args = { fd } }, nth,
			&failed);

		if (result != BOUNCED(NO_WORKER) || !failed)
			expect("a posted run", result, 0, failed, -ENOMEM);
	} else {
		long result = ioctl(fd, MEMSC_IOC_RUN) ? -errno : 0;

		failed = disarm(gettid());
		expect("a run", result, 0, failed, -ENOMEM);
	}
	head->args[0] = 1;
	expect("the next run", ioctl(fd, MEMSC_IOC_RUN) ?: head->result, 0, false, 0);
	return failed;
}

TEST(opening_and_running_a_program)
{
	load_script("script");
	holders = 1;
	EXPECT_GE(fail_each(run_program, false), 10);
	EXPECT_GE(fail_each(run_program, true), 4);
}

static bool grant(unsigned int nth, unsigned int by_trigger)
{
	struct memsc_grant request = { .flags = MEMSC_GRANT_ALWAYS, .holder = STREAM_HOLDER };
	unsigned int position = 0;
	const char *pages;
	bool failed;
	long result;

	begin_sends();
	begin_trial(IPV6, 0);
	pages = mmap(NULL, MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE, PROT_READ, MAP_SHARED,
		     stream_device, 0);
	request.fd = STREAM->fd;
	arm(gettid(), nth);
	do
		result = by_trigger ? memsc_trigger_grant(pages, &position, &request) :
				      stream_ask(STREAM);
	while (result == MEMSC_BOUNCE_CROWDED);
	failed = disarm(gettid());
	if (by_trigger)
		stream_outbox = (void *)request.outbox;
	if (result != MEMSC_BOUNCE_NO_WORKER || !failed)
		expect("a request", result, 0, failed, -ENOMEM);
	expect("a send", stream_send(STREAM, SOME), SOME, false, 0);
	AWAIT(sender_transmits(STREAM));
	return failed;
}

static bool grow_channel(unsigned int nth, unsigned int flags)
{
	struct memsc_grant small = { .flags = flags, .holder = STREAM_HOLDER };
	bool failed;
	long result;

	begin_sends();
	begin_trial(IPV4, 0);
	small.fd = STREAM->fd;
	do {
		AWAIT(!ioctl(stream_device, MEMSC_IOC_GRANT, &small));
		stream_outbox = (void *)small.outbox;
	} while (!stream_commit(STREAM, SOME));
	arm(gettid(), nth);
	AWAIT((result = stream_ask(STREAM)) != MEMSC_BOUNCE_CROWDED);
	failed = disarm(gettid());
	if (result != MEMSC_BOUNCE_NO_WORKER || !failed)
		expect("growing", result, 0, failed, -ENOMEM);
	AWAIT(sender_transmits(STREAM));
	return failed;
}

TEST_F_TIMEOUT(module, granting_a_channel, 100)
{
	EXPECT_GE(fail_each(grant, false), 15);
	EXPECT_GE(fail_each(grant, true), 10);
	EXPECT_GE(fail_each(grow_channel, MEMSC_GRANT_ALWAYS), 7);
}

static bool open_meter(unsigned int nth, unsigned int command)
{
	int device = open(MEMSC_DEVICE, O_RDWR), meter;
	bool failed;

	arm(gettid(), nth);
	meter = ioctl(device, command) < 0 ? -errno : 0;
	failed = disarm(gettid());
	expect("opening a meter", meter, 0, failed, -ENOMEM);
	REQUIRE(ioctl(device, command) >= 0);
	return failed;
}

static bool start_meter(unsigned int nth, unsigned int column)
{
	struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY };
	struct memsc_meter_event event = { syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0),
					   column };
	int meter = ioctl(open(MEMSC_DEVICE, O_RDWR), MEMSC_IOC_OPEN_METER), added;
	bool failed;

	arm(gettid(), nth);
	added = ioctl(meter, MEMSC_IOC_METER_ADD, &event) ? -errno : 0;
	failed = disarm(gettid());
	expect("starting a meter", added, 0, failed, -ENOMEM);
	REQUIRE(!ioctl(meter, MEMSC_IOC_METER_ADD, &event));
	return failed;
}

TEST_F_TIMEOUT(module, opening_a_meter, 100)
{
	EXPECT_GE(fail_each(open_meter, MEMSC_IOC_OPEN_METER), 3);
	EXPECT_GE(fail_each(start_meter, MEMSC_METER_FOLLOW), 2);
}

/* The review transmits what has waited too long, and its allocations cannot be failed from here. */
static bool transmit(unsigned int nth, unsigned int by_sender)
{
	pid_t thread = by_sender ? scanner() : gettid();
	bool failed, late;

	begin_sends();
	begin_trial(IPV4, 0);
	REQUIRE(!set_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF, 4 * MEMSC_CHANNEL_BYTES));
	do {
		arm(thread, by_sender ? nth : 0);
		stream_queue(STREAM, MEMSC_CHANNEL_BYTES / 4);
		if (by_sender) {
			stream_announce(STREAM);
		} else {
			arm(thread, nth);
			get_option(STREAM->fd, SOL_TCP, TCP_NODELAY);
		}
		AWAIT(!stream_queued(STREAM));
		late = !stream_is_open(STREAM);
		failed = disarm(thread);
		REQUIRE(stream_arrives(STREAM));
	} while (late && !failed);
	return failed;
}

TEST(transmitting_loses_no_byte)
{
	EXPECT_GE(fail_each(transmit, false), 1);
	EXPECT_GE(fail_each(transmit, true), 1);
}

TEST_HARNESS_MAIN
