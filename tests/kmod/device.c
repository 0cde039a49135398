// SPDX-License-Identifier: MIT
/* The ioctls and the mapping, used wrongly and by the wrong party. */
#include <sys/stat.h>

#include "cores.h"
#include "raw.h"

RING_FIXTURE(device)

TEST_F(device, info_names_the_version_and_the_last_core)
{
	struct memsc_info info;

	dedicate_cores("");
	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_INFO, &info));
	dedicate_usual_cores();
	EXPECT_EQ(MEMSC_ABI_VERSION, info.abi_version);
	EXPECT_EQ(1ULL << (sysconf(_SC_NPROCESSORS_ONLN) - 1), info.cpus[0]);
	EXPECT_TRUE(info.features & MEMSC_FEATURE_CHAINS);
	EXPECT_TRUE(info.features & MEMSC_FEATURE_ADAPTIVE);
}

TEST_F(device, others_cannot_open_it)
{
	ASSERT_EQ(0, setgid(65534));
	ASSERT_EQ(0, setuid(65534));
	EXPECT_EQ(-1, open(MEMSC_DEVICE, O_RDWR));
	EXPECT_EQ(EACCES, errno);
}

TEST_F(device, bad_requests_are_refused)
{
	const __u32 version = MEMSC_ABI_VERSION;
	struct memsc_create future = { .abi_version = version + 1 };
	struct memsc_create bad[] = {
		{ .abi_version = version, .flags = 1U << 31 },
		{ .abi_version = version, .slots = MEMSC_MAX_SLOTS + 1 },
		{ .abi_version = version, .reserved[5] = 1 },
	};
	struct memsc_enter stranger = { .id = RING->layout.id + 1 };

	EXPECT_EQ(-EPROTO, raw_ioctl(RING, MEMSC_IOC_CREATE, &future));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, raw_ioctl(RING, MEMSC_IOC_CREATE, &bad[i]));
	EXPECT_EQ(-EFAULT, raw_ioctl(RING, MEMSC_IOC_CREATE, NULL));
	EXPECT_EQ(-ENOENT, raw_ioctl(RING, MEMSC_IOC_ENTER, &stranger));
	EXPECT_EQ(-EINVAL, raw_enter(RING, 1U << 31, 0));
	EXPECT_EQ(-EINVAL, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, RING->layout.slots));
	EXPECT_EQ(-EINVAL, raw_request(RING, MEMSC_IOC_CANCEL, -1));
	EXPECT_EQ(-EINVAL, raw_request(RING, MEMSC_IOC_GROW, MEMSC_MAX_SLOTS + 1));
	EXPECT_EQ(-EINVAL, raw_request(RING, MEMSC_IOC_EVENTFD, self->pipe[0]));
	EXPECT_EQ(-ENOTTY, raw_ioctl(RING, _IO(MEMSC_IOC_MAGIC, 99), NULL));
}

TEST_F(device, a_thread_has_at_most_256_rings)
{
	struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION };
	int rings = 1;

	while (!raw_ioctl(RING, MEMSC_IOC_CREATE, &create))
		rings++;
	EXPECT_EQ(ENOSPC, errno);
	EXPECT_EQ(256, rings);
}

static void *enter_ring(void *ring)
{
	return (void *)raw_enter(ring, 0, 0);
}

TEST_F(device, only_its_owner_can_name_or_map_a_ring)
{
	off_t offset = (off_t)RING->layout.id * 4096;
	pid_t child;

	EXPECT_EQ(-ENOENT, (long)run_thread(enter_ring, RING));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, RING->layout.size, PROT_READ, MAP_SHARED, RING->fd, offset));
	EXPECT_EQ(-1, madvise(RING->control, RING->layout.size, MADV_DOFORK));
	EXPECT_EQ(-1, pwrite(open("/proc/self/mem", O_RDWR), "x", 1, PTR(RING->entries)));

	child = fork();
	if (!child)
		_exit(raw_enter(RING, 0, 0) != -ENOENT || !msync(RING->control, 4096, MS_ASYNC) ||
		      mmap(NULL, 4096, PROT_READ, MAP_SHARED, RING->fd, offset) != MAP_FAILED);
	EXPECT_EQ(0, wait_status(child));
}

TEST_F(device, a_ring_survives_attempts_to_split_or_move_it)
{
	size_t size = RING->layout.size;
	void *elsewhere = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT_EQ(-1, munmap(RING->entries, 4096));
	EXPECT_EQ(MAP_FAILED,
		  mremap(RING->control, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere));
	EXPECT_EQ(-1, mprotect(RING->control, size, PROT_READ | PROT_EXEC));
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(device, a_ring_grows_in_place)
{
	unsigned int slot = 0;

	EXPECT_EQ(-1, write(self->pipe[1], &RING->entries[128], 1));
	ASSERT_EQ(320, raw_request(RING, MEMSC_IOC_GROW, 300));
	RING->layout.slots = 320;
	for (int i = 0; i < 300; i++)
		slot = raw_post(RING, CALL(getpid));
	EXPECT_EQ(300, slot);
	EXPECT_EQ(getpid(), raw_result(RING, slot));
}

/* Only harmless calls are named, but every other shared byte is noise, and keeps changing. */
TEST_F(device, noise_in_shared_memory_harms_nobody_else)
{
	unsigned int seed = 1;
	struct raw noisy;

	raw_open(&noisy, MEMSC_RING_UNORDERED, 64);
	for (int i = 0; i < 64; i++)
		noisy.entries[i].nr = SYS_getppid;
	raw_enter(&noisy, 0, 0);
	for (int i = 0; i < 200000; i++) {
		struct memsc_entry *entry = &noisy.entries[rand_r(&seed) % 64];

		entry->next = rand_r(&seed) % 66;
		entry->flags = rand_r(&seed) & rand_r(&seed) & rand_r(&seed) & 0xfff;
		entry->cancel = !(rand_r(&seed) % 8);
		entry->args[i % 6] = rand_r(&seed) % 4;
		entry->state = rand_r(&seed) % 4 ? MEMSC_POSTED : rand_r(&seed);
		((char *)noisy.control)[rand_r(&seed) % sizeof(*noisy.control)] = rand_r(&seed);
		((char *)noisy.boards)[rand_r(&seed) % sizeof(*noisy.boards)] = rand_r(&seed);
		if (i % 64 == 0)
			raw_enter(&noisy, i % 128 ? MEMSC_ENTER_IF_SPARE : 0, 0);
		if (i % 97 == 0)
			raw_request(&noisy, MEMSC_IOC_CANCEL, rand_r(&seed) % 64);
	}
	raw_unmap(&noisy);
	AWAIT(!count_workers());
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_HARNESS_MAIN
