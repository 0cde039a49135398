// SPDX-License-Identifier: MIT
/* Opening and closing programs. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "device.h"
#include "divert.h"
#include "epoch.h"
#include "memsc_abi.h"
#include "prog.h"
#include "settings.h"

/* In the order of the words of MEMSC_PROGRAMS. */
enum place {
	ANYWHERE,
	KERNEL,
	USER
};

static const char *explain(int error)
{
	switch (-error) {
	case ENODEV:
		return "the module is not loaded, or /dev/memsc is not open to this user";
	case EOPNOTSUPP:
		return "the module runs no programs; memsc doctor says why";
	case ENOENT:
		return "the program has not been loaded";
	case EACCES:
		return "the program has not been loaded for this user";
	case ENOEXEC:
		return "what is pinned under its name is not a program of memsc's";
	case ESTALE:
		return "another version of the program has been loaded";
	case EPERM:
		return "the process is traced, audited or filtered, or forwarding is off";
	case EDQUOT:
		return "the user has reached the module's limit on memory";
	default:
		return "the module could not open the program";
	}
}

static int map_instance(struct memsc_prog *prog, int fd, const struct memsc_open_program *terms)
{
	long address;

	if (prog->fallback.pass &&
	    (terms->version != prog->fallback.version ||
	     terms->size != sizeof(struct memsc_area_head) + prog->fallback.size))
		return -ESTALE;
	address = memsc_trap(__NR_mmap, 0, terms->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memsc_failed(address))
		return (int)address;
	prog->fd = fd;
	prog->head = (struct memsc_area_head *)address;
	prog->size = terms->size;
	return 0;
}

static int open_in_kernel(struct memsc_prog *prog, const char *pin)
{
	char path[PATH_MAX];
	struct memsc_open_program request = { .path = (uintptr_t)path };
	int fd, error;

	if (snprintf(path, sizeof(path), "%s%s", strchr(pin, '/') ? "" : MEMSC_PINS "/", pin) >=
	    (int)sizeof(path))
		return -ENAMETOOLONG;
	/* The local kernel would take a service domain's files for its own. */
	if (memsc_in_domain())
		return -EOPNOTSUPP;
	if (memsc_device_open())
		return -ENODEV;
	fd = (int)memsc_device_ioctl(MEMSC_IOC_OPEN_PROGRAM, &request);
	if (fd < 0)
		return fd;
	error = map_instance(prog, fd, &request);
	if (error)
		memsc_trap(__NR_close, fd);
	return error;
}

/* From the heap, where the sanitizers see its end. */
static int open_in_user_space(struct memsc_prog *prog)
{
	void *head;

	prog->size = sizeof(*prog->head) + prog->fallback.size;
	if (posix_memalign(&head, sizeof(*prog->head), prog->size))
		return -ENOMEM;
	prog->head = memset(head, 0, prog->size);
	return 0;
}

static int set_up(struct memsc_prog *prog, const char *pin, enum place place)
{
	int error = -ENOENT;

	prog->fallback_reason = pin ? "MEMSC_PROGRAMS says so" : "no pin was named";
	if (pin && place != USER) {
		error = open_in_kernel(prog, pin);
		prog->fallback_reason = error ? explain(error) : NULL;
	}
	if (place == KERNEL)
		prog->fallback.pass = NULL;
	return error && prog->fallback.pass ? open_in_user_space(prog) : error;
}

static bool is_valid(const struct memsc_program *program)
{
	return program->pass && program->size <= MEMSC_PROG_MAX_AREA &&
	       program->calls <= MEMSC_PROG_MAX_CALLS && program->cpu_ms <= MEMSC_PROG_MAX_CPU_MS;
}

int memsc_prog_open(struct memsc_prog **prog, const char *pin, const struct memsc_program *fallback)
{
	int place = memsc_setting_get(MEMSC_SET_PROGRAMS, secure_getenv);
	int saved_errno = errno, error = -ENOMEM;
	struct memsc_prog *made;

	if (prog)
		*prog = NULL;
	if (!prog || place < 0 || (fallback ? !is_valid(fallback) : !pin))
		return -EINVAL;
	made = calloc(1, sizeof(*made));
	if (made) {
		made->fd = -1;
		made->epoch = memsc_epoch_begin();
		if (fallback)
			made->fallback = *fallback;
		error = made->epoch ? set_up(made, pin, place) : -ENOMEM;
	}
	if (error)
		free(made);
	else
		*prog = made;
	errno = saved_errno;
	return error;
}

int memsc_prog_close(struct memsc_prog *prog)
{
	int saved_errno = errno;
	bool inherited;

	if (!prog)
		return 0;
	/* A forked child has no mapping, and may have used the descriptor's number again. */
	inherited = prog->epoch != memsc_epoch();
	if (!inherited && __atomic_exchange_n(&prog->busy, true, __ATOMIC_ACQUIRE))
		return -EBUSY;
	if (prog->fd < 0) {
		free(prog->head);
	} else if (!inherited) {
		memsc_trap(__NR_munmap, prog->head, prog->size);
		memsc_trap(__NR_close, prog->fd);
	}
	for (int i = 0; i < MEMSC_PROG_MAX_PACKETS; i++)
		free(prog->packets[i].buffer);
	free(prog);
	errno = saved_errno;
	return 0;
}

void *memsc_prog_area(struct memsc_prog *prog)
{
	return prog && prog->epoch == memsc_epoch() ? prog->head + 1 : NULL;
}

const char *memsc_prog_fallback_reason(struct memsc_prog *prog)
{
	return prog ? prog->fallback_reason : "there is no handle";
}

int memsc_prog_get_counters(struct memsc_prog *prog, struct memsc_prog_counters *counters)
{
	if (!prog || !counters)
		return -EINVAL;
	counters->kernel_passes = __atomic_load_n(&prog->kernel_passes, __ATOMIC_RELAXED);
	counters->user_passes = __atomic_load_n(&prog->user_passes, __ATOMIC_RELAXED);
	return 0;
}
