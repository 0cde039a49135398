// SPDX-License-Identifier: MIT
/* Runs of the tests' script program, whose ops change while the kernel follows them. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../prog/script/load.h"
#include "../prog/script/script.h"
#include "fuzz.h"
#include "memsc_pass.h"

/* In the round's root. */
#define PIN "/pin"
#define INSTANCES 3
/* Where the module is told that each area is. Nothing is mapped there. */
#define FAKE_ADDRESS 0x4a00000000

static struct instance {
	int fd;
	struct memsc_area_head *head;
} instances[INSTANCES];

static bool loaded;

void program_load(void)
{
	struct memsc_info info = { 0 };
	int device = open(MEMSC_DEVICE, O_RDWR);

	if (ioctl(device, MEMSC_IOC_INFO, &info))
		err(1, MEMSC_DEVICE);
	close(device);
	loaded = info.features & MEMSC_FEATURE_PROGRAMS;
	if (!loaded)
		return;
	load_script("script");
	if (chmod(MEMSC_PINS "/script", 0644))
		err(1, "cannot open the pin to all");
}

/* Between the rounds the pin holds memsc_prog, which holds memsc. */
bool program_alone_holds_module(void)
{
	return read_number("/sys/module/memsc/refcnt", "") == loaded &&
	       (!loaded || read_number("/sys/module/memsc_prog/refcnt", "") == 1);
}

void program_offer(const char *root, bool offered)
{
	char path[64];

	snprintf(path, sizeof(path), "%s" PIN, root);
	if (loaded && (offered ? mknod(path, S_IFREG, 0) ||
					 mount(MEMSC_PINS "/script", path, NULL, MS_BIND, NULL) :
				 umount2(path, MNT_DETACH)))
		err(1, "cannot offer the program at %s", path);
}

/* A forked child keeps its parent's descriptors, which must be of no use to it. */
void program_forget(void)
{
	for (int i = 0; i < INSTANCES; i++)
		instances[i].head = NULL;
}

/* Mappings stay, because other threads may be writing ops. */
static void open_instance(struct instance *instance)
{
	struct memsc_open_program request = { .path = one_in(16) ? world_pick(PATH) :
								   (uintptr_t)PIN };
	long fd;
	void *head;

	request.reserved[3] = one_in(32);
	fd = device_ioctl(MEMSC_IOC_OPEN_PROGRAM, one_in(32) ? (void *)world_edge() : &request);
	if (fd < 0)
		return;
	head = mmap(NULL, request.size, PROT_READ | PROT_WRITE,
		    one_in(16) ? MAP_PRIVATE : MAP_SHARED, fd, 0);
	__atomic_store_n(&instance->fd, fd, __ATOMIC_RELAXED);
	/* A call may have put a file in the descriptor's place. Only an area refuses this advice. */
	if (head != MAP_FAILED && madvise(head, request.size, MADV_DODUMP))
		__atomic_store_n(&instance->head, head, __ATOMIC_RELAXED);
}

static void make_call(struct script_op *op)
{
	struct memsc_entry call;

	calls_make(&call, 1, true);
	op->args[0] = call.nr;
	memcpy(op->args + 1, call.args, sizeof(call.args));
}

static struct script_op make_op(void)
{
	long packet = below(3), offset = below(one_in(8) ? 70000 : 40),
	     size = below(one_in(8) ? 3000 : 40);
	long udp = world_pick(one_in(8) ? ANY_FD : UDP_FD), buffer = world_pick(BUFFER);
	long near =
		FAKE_ADDRESS + sizeof(struct memsc_area_head) + offsetof(struct script, data[1]);

	buffer = one_in(2) ? near + (long)below(sizeof(((struct script *)0)->data)) : buffer;
	struct script_op op = { .kind = one_in(4) ? OP_CALL : below(OP_KINDS) };
	const long args[OP_KINDS][4] = {
		[OP_COPY] = { buffer, world_pick(BUFFER), world_pick(LENGTH) },
		[OP_COUNT] = { below(SCRIPT_COUNTERS + 5) },
		[OP_RESTART_ON] = { world_pick(one_in(4) ? ANY_FD : POLLED_FD),
				    ONE_OF(POLLIN, POLLOUT) },
		[OP_RESTART_TIMES] = { below(4) },
		[OP_RETRY] = { world_pick(POLLED_FD), POLLIN },
		[OP_NEW] = { one_in(16) ? MEMSC_PROG_MAX_PACKET : world_pick(LENGTH) },
		[OP_RECEIVE] = { udp, one_in(2) ? buffer : 0 },
		[OP_SIZE] = { packet },
		[OP_READ] = { packet, offset, buffer, size },
		[OP_WRITE] = { packet, offset, buffer, size },
		[OP_TRIM] = { packet, offset, size },
		[OP_RESIZE] = { packet, world_pick(LENGTH) },
		[OP_SEND] = { udp, packet, world_pick(UDP_ADDRESS), world_pick(ADDRESS_LENGTH) },
		[OP_FREE] = { packet },
	};

	memcpy(op.args, args[op.kind], sizeof(*args));
	if (one_in(32))
		op.args[below(4)] = world_edge();
	if (op.kind == OP_CALL)
		make_call(&op);
	op.more = one_in(32) ? below(80) : 0;
	return op;
}

/* Gives an instance a new script, and returns its descriptor, or perhaps that of something else. */
int program_prepare(void)
{
	struct instance *instance = &ANY_OF(instances);
	struct memsc_area_head *head;
	struct script *area;

	if (!__atomic_load_n(&instance->head, __ATOMIC_RELAXED) || one_in(24))
		open_instance(instance);
	head = __atomic_load_n(&instance->head, __ATOMIC_RELAXED);
	if (!head || one_in(32))
		return world_pick(ANY_FD);
	area = (struct script *)(head + 1);
	/* An op that is half another could aim a call at the fuzzer's own memory. */
	if (tally->wild || !__atomic_exchange_n(&area->data[0], 1, __ATOMIC_ACQUIRE)) {
		for (int i = 0; i < SCRIPT_OPS; i++)
			area->ops[i] = make_op();
		head->address = FAKE_ADDRESS;
		__atomic_store_n(&head->args[0], SCRIPT_OPS, __ATOMIC_RELEASE);
	}
	__atomic_fetch_add(&tally->passes, __atomic_exchange_n(&head->passes, 0, __ATOMIC_RELAXED),
			   __ATOMIC_RELAXED);
	return __atomic_load_n(&instance->fd, __ATOMIC_RELAXED);
}

/* The round's timer ends a run that waits. */
void program_trap(void)
{
	ioctl(program_prepare(), one_in(32) ? MEMSC_IOC_INFO : MEMSC_IOC_RUN, 0);
}
