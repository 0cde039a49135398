// SPDX-License-Identifier: MIT
/* What no library would do to a ring or to the device. @ring may be another thread's. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz.h"
#include "memsc_meter_abi.h"

#define PAGE 4096

unsigned int newest_ring;

static unsigned int recent_ring(void)
{
	return one_in(8) ? world_edge() :
			   __atomic_load_n(&newest_ring, __ATOMIC_RELAXED) - below(6);
}

static uint64_t rarely(void)
{
	return one_in(16) ? world_edge() : 0;
}

static void *or_bad(void *argument)
{
	return one_in(16) ? (void *)world_edge() : argument;
}

static void create_oddly(void)
{
	struct memsc_create create = {
		.abi_version = MEMSC_ABI_VERSION + rarely(),
		.flags = below(16) | rarely(),
		.slots = below(300) + rarely(),
		.reserved = { rarely() },
	};
	/* A ring that has been mapped, and cannot be reported, must go again. */
	static const struct memsc_create read_only = { .abi_version = MEMSC_ABI_VERSION };

	if (!device_ioctl(MEMSC_IOC_CREATE, one_in(4) ? (void *)&read_only : or_bad(&create)))
		munmap((void *)create.address, create.size);
}

/* A command with the device's own magic, that may not exist, on an argument that is mostly zero. */
static void send_unknown(void)
{
	uint32_t words[256] = { recent_ring(), below(2) };
	unsigned long command =
		_IOC(below(4), MEMSC_IOC_MAGIC, below(32), ONE_OF(0, 16, 24, 64, below(1024)));
	bool hands_over = command == MEMSC_IOC_RELEASE || command == MEMSC_IOC_ACQUIRE;

	if (command != MEMSC_IOC_CREATE && (tally->wild || !hands_over))
		device_ioctl(command, words);
}

/* It acts only near a limit on tasks, at which a tame round could not start its threads. */
static void make_room(void)
{
	struct rlimit tasks;

	getrlimit(RLIMIT_NPROC, &tasks);
	tasks.rlim_cur = tally->wild ? below(32) : tasks.rlim_max;
	setrlimit(RLIMIT_NPROC, &tasks);
	device_ioctl(MEMSC_IOC_MAKE_ROOM, NULL);
	tasks.rlim_cur = tasks.rlim_max;
	setrlimit(RLIMIT_NPROC, &tasks);
}

void abuse_device(void)
{
	struct memsc_enter enter = { recent_ring(), below(64) | rarely(), below(80) + rarely(),
				     rarely(), one_in(8) ? world_edge() : soon() };
	struct memsc_request request = { recent_ring(), below(80) + rarely(), rarely() };
	struct memsc_info info;

	switch (below(23)) {
	case 19 ... 22:
		meter_abuse();
		break;
	case 18:
		/* A tame round's owner must find its ring as it left it. */
		request.value = !tally->wild || one_in(8);
		device_ioctl(ONE_OF(MEMSC_IOC_RELEASE, MEMSC_IOC_ACQUIRE), &request);
		request.value = one_in(8);
		device_ioctl(MEMSC_IOC_COMPARE, &request);
		break;
	case 14 ... 15:
		make_room();
		break;
	case 16 ... 17:
		device_sync_oddly();
		break;
	case 12:
		device_ioctl(MEMSC_IOC_STAT,
			     or_bad(&(struct memsc_stat){ .pid = ONE_OF(0, getpid(), 1),
							  .flags = below(2) | rarely() }));
		break;
	case 13:
		device_ioctl(MEMSC_IOC_ASK, or_bad(&(struct memsc_question){ .nr = below(600),
									     .known = below(80) }));
		break;
	case 11:
		device_ioctl(MEMSC_IOC_LABEL,
			     or_bad(&(struct memsc_label){ .carrier = ONE_OF(0, getpid(), 1, -1),
							   .tid = below(4) | rarely() }));
		break;
	case 0:
		device_ioctl(MEMSC_IOC_INFO, or_bad(&info));
		break;
	case 1:
		create_oddly();
		break;
	case 2:
		device_ioctl(MEMSC_IOC_RETIRE, NULL);
		break;
	case 3:
		send_unknown();
		break;
	case 4 ... 6:
		device_ioctl(MEMSC_IOC_ENTER, or_bad(&enter));
		break;
	case 7:
		enter = (struct memsc_enter){ .id = enter.id, .flags = MEMSC_ENTER_WAKE };
		device_ioctl(MEMSC_IOC_ENTER, &enter);
		break;
	default:
		device_ioctl(ONE_OF(MEMSC_IOC_CANCEL, MEMSC_IOC_GROW, MEMSC_IOC_EVENTFD),
			     or_bad(&request));
	}
}

/* For the ring's owner. None of this may succeed, or harm the ring. */
void abuse_mapping(const struct ring *ring)
{
	char *base = (char *)ring->layout.address;
	size_t size = ring->layout.size;
	bool refused = true;

	switch (below(6)) {
	case 0:
		refused = munmap(base + PAGE, PAGE);
		break;
	case 1:
		refused = mremap(base, size, size + PAGE, MREMAP_MAYMOVE) == MAP_FAILED;
		break;
	case 2:
		refused = mremap(base, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
				 0x3a00000000 + (below(1024) << 24)) == MAP_FAILED;
		break;
	case 3:
		refused = mmap(NULL, size, PROT_READ, MAP_SHARED, DEVICE_FD,
			       (off_t)recent_ring() * PAGE) == MAP_FAILED;
		break;
	case 4:
		refused = madvise(base, size, MADV_DOFORK);
		break;
	default:
		/* This one is allowed: the pages come back as they were. */
		madvise(base, size, MADV_DONTNEED);
	}
	REQUIRE(refused, "a ring's mapping has been split, moved or copied");
}

static void spoil_entry(volatile struct memsc_entry *entry, unsigned int slots)
{
	struct memsc_entry other;

	switch (below(10)) {
	case 0:
		/* Never a state that would count as the kernel's answer. */
		entry->state = ONE_OF(MEMSC_FREE, MEMSC_POSTED, MEMSC_POSTED, MEMSC_STATE_USER);
		break;
	case 1:
		entry->cancel = one_in(2);
		break;
	case 2:
		entry->flags ^= 1 << below(16);
		break;
	case 3:
		entry->next = one_in(4) ? random_bits() : below(slots + 1);
		break;
	case 4:
		entry->args[below(6)] = one_in(2) ? world_edge() : below(MEMSC_MAX_CHAIN + 1);
		break;
	case 5:
		((volatile char *)entry)[2 + below(sizeof(*entry) - 2)] = random_bits();
		break;
	case 6:
		/* The kernel is made to write into the ring on the ring's behalf. */
		entry->args[1] = (uintptr_t)entry->args;
		break;
	case 7:
		calls_make(&other, 1, one_in(2));
		entry->nr = other.nr;
		break;
	default:
		/* A kernel that read the number twice would check one call and run the other. */
		calls_make_forbidden(&other);
		entry->args[0] = other.args[0];
		entry->args[1] = other.args[1];
		for (int i = 0; i < 100; i++)
			entry->nr = i % 2 ? __NR_getpid : other.nr;
	}
}

void abuse_memory(const struct ring *ring)
{
	struct memsc_create layout = ring->layout;
	volatile char *base = (char *)layout.address;

	if (!base || !layout.slots)
		return;
	COUNT(scribbles);
	switch (below(16)) {
	case 0:
		base[below(sizeof(struct memsc_control))] = random_bits();
		break;
	case 1:
		base[layout.boards_offset + below(2 * sizeof(struct memsc_board))] = random_bits();
		break;
	case 2:
		/* Either may lie past the ring's pages, and then faults. */
		base[one_in(2) ? 2 * PAGE + below(64) : below(layout.size)] = 0xff;
		break;
	case 3:
		world_scribble();
		break;
	default:
		spoil_entry((struct memsc_entry *)(base + layout.entries_offset) +
				    below(layout.slots),
			    layout.slots);
	}
}
