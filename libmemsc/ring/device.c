// SPDX-License-Identifier: MIT
#include "device.h"

#include <errno.h>
#include <linux/fcntl.h>
#include <linux/mman.h>

#define PAGES_SIZE (MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE)
/* Any answer, even a refusal, shows that the module is behind the pages. */
#define NO_COMMAND 0

const char *memsc_device_pages;

static inline void prepare(struct memsc_trigger *trigger, unsigned int command, void *argument)
{
	trigger->self = (unsigned long)trigger;
	trigger->command = command;
	trigger->result = MEMSC_TRIGGER_PENDING;
	trigger->argument = (unsigned long)argument;
}

/* Returns MEMSC_TRIGGER_PENDING if the pages are gone, or are ordinary memory. */
static inline long request(const char *pages, unsigned int command, void *argument)
{
	struct memsc_trigger trigger;
	long error;

	prepare(&trigger, command, argument);
	error = memsc_trap(__NR_msync, pages, MEMSC_TRIGGER_PAGE_SIZE, MS_SYNC, &trigger);
	return error && error != -ENOMEM ? error : trigger.result;
}

static bool filters_refuse_msync(long fd)
{
	struct memsc_question question = { .nr = __NR_msync };

	memsc_trap(__NR_read, fd, &question, sizeof(question));
	return question.verdict == MEMSC_REFUSED;
}

/* Returns the address, or -errno. */
static long map_pages(void)
{
	long fd, address = -EPERM;

	/* It would miss all that a worker writes, and take that memory for uninitialised. */
	if (memsc_under_valgrind())
		return -EOPNOTSUPP;
	fd = memsc_trap(__NR_openat, AT_FDCWD, MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return fd;
	if (!filters_refuse_msync(fd))
		address = memsc_trap(__NR_mmap, 0, PAGES_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	memsc_trap(__NR_close, fd);
	/* The loaded module lacks MEMSC_FEATURE_TRIGGER. */
	return address == -EINVAL ? -ENODEV : address;
}

/* The @old pages stay mapped, since another thread may be using them. Returns 0 or -errno. */
static int replace_pages(const char *old)
{
	long address = map_pages();
	const char *pages = (const char *)address;
	bool answers;

	if (memsc_failed(address))
		return (int)address;
	answers = request(pages, NO_COMMAND, 0) != MEMSC_TRIGGER_PENDING;
	if (!answers || !__atomic_compare_exchange_n(&memsc_device_pages, &old, pages, false,
						     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		memsc_trap(__NR_munmap, pages, PAGES_SIZE);
	return answers ? 0 : -ENODEV;
}

int memsc_device_open(void)
{
	return memsc_device_is_open() ? 0 : replace_pages(0);
}

long memsc_device_ioctl(unsigned int command, void *argument)
{
	for (int tries = 0; tries < 2; tries++) {
		const char *pages = __atomic_load_n(&memsc_device_pages, __ATOMIC_RELAXED);
		long result = pages ? request(pages, command, argument) : MEMSC_TRIGGER_PENDING;

		if (memsc_likely(result != MEMSC_TRIGGER_PENDING))
			return result;
		if (tries || replace_pages(pages))
			break;
	}
	return -ENODEV;
}

int memsc_trigger_grant(const char *pages, unsigned int *position, struct memsc_grant *grant)
{
	struct memsc_trigger trigger;

	prepare(&trigger, MEMSC_IOC_GRANT, grant);
	for (int tries = 0; tries < MEMSC_TRIGGER_PAGES && trigger.result == MEMSC_TRIGGER_PENDING;
	     tries++) {
		unsigned long page =
			__atomic_fetch_add(position, 1, __ATOMIC_RELAXED) % MEMSC_TRIGGER_PAGES;

		memsc_load_with_argument(pages + page * MEMSC_TRIGGER_PAGE_SIZE, &trigger);
	}
	return trigger.result;
}

int memsc_device_grant(struct memsc_grant *grant)
{
	static unsigned int position;
	int result = memsc_trigger_grant(__atomic_load_n(&memsc_device_pages, __ATOMIC_RELAXED),
					 &position, grant);

	if (result != MEMSC_TRIGGER_PENDING)
		return result;
	return (int)memsc_device_ioctl(MEMSC_IOC_GRANT, grant);
}
