// SPDX-License-Identifier: MIT
/*
 * A perf event on the same tracepoint would need a descriptor for each thread, miss new processes,
 * and give a call's number only in samples. The program is too short to need libbpf or a compiler.
 */
#include "traps.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli.h"

/* Pairs of a process and a call, on the whole machine. The least recently used give way. */
#define MOST_KEYS 65536
/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct trap_count {
	__u64 key; /* the process's id in the high half, and the call's number in the low */
	__u64 calls;
};

static int map = -1;

static int bpf(int command, union bpf_attr *attributes)
{
	return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

/* Returns the program's descriptor, or -1 with errno set. */
static int load_program(int counts)
{
	enum {
		KEY = -8,
		ONE = -16
	};
	/* Each has an operation, a destination, a source, an offset and a constant. */
#define ARGUMENTS_MAP_AND_KEY                                                          \
	{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, counts }, { 0 }, \
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0 },          \
	{                                                                              \
		BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, KEY                              \
	}
	const struct bpf_insn code[] = {
		/* The call's number is the tracepoint's second argument, and replaces the thread's id. */
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_6, BPF_REG_1, sizeof(__u64), 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_current_pid_tgid },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, KEY, 0 },
		{ BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, BPF_REG_6, KEY, 0 },
		/* If the key has a count, add one and return. */
		ARGUMENTS_MAP_AND_KEY,
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem },
		{ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 4, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_1, 0, 0, 1 },
		{ BPF_STX | BPF_XADD | BPF_DW, BPF_REG_0, BPF_REG_1, 0, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
		/* Otherwise give it the count 1. */
		{ BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, ONE, 1 },
		ARGUMENTS_MAP_AND_KEY,
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_3, 0, 0, ONE },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, 0, 0, BPF_NOEXIST },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_update_elem },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	union bpf_attr program;

	memset(&program, 0, sizeof(program));
	program.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	program.insns = (unsigned long)code;
	program.insn_cnt = ARRAY_SIZE(code);
	program.license = (unsigned long)"Dual MIT/GPL";
	strcpy(program.prog_name, "memsc_traps");
	return bpf(BPF_PROG_LOAD, &program);
}

static const char *explain(int error)
{
	if (error == EPERM || error == EACCES)
		return "that needs root, or CAP_BPF and CAP_PERFMON";
	return format("the kernel refuses a BPF program on its tracepoint: %s", strerror(error));
}

const char *traps_start(void)
{
	union bpf_attr request;
	struct stat namespace;
	int counts, program;

	/* The program would see other ids than this process does. */
	if (!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != FIRST_PID_NAMESPACE)
		return "that works only outside a container's PID namespace";

	memset(&request, 0, sizeof(request));
	request.map_type = BPF_MAP_TYPE_LRU_HASH;
	request.key_size = request.value_size = sizeof(__u64);
	request.max_entries = MOST_KEYS;
	counts = bpf(BPF_MAP_CREATE, &request);
	program = counts < 0 ? -1 : load_program(counts);
	if (program < 0)
		return explain(errno);

	memset(&request, 0, sizeof(request));
	request.raw_tracepoint.name = (unsigned long)"sys_enter";
	request.raw_tracepoint.prog_fd = program;
	if (bpf(BPF_RAW_TRACEPOINT_OPEN, &request) < 0)
		return explain(errno);
	map = counts;
	return NULL;
}

static int by_key(const void *left, const void *right)
{
	__u64 a = ((const struct trap_count *)left)->key,
	      b = ((const struct trap_count *)right)->key;

	return (a > b) - (a < b);
}

struct trap_snapshot traps_take(void)
{
	static __u64 keys[MOST_KEYS], values[MOST_KEYS];
	struct trap_snapshot snapshot = { 0 };
	union bpf_attr request;
	__u64 position;

	if (map < 0)
		return snapshot;
	memset(&request, 0, sizeof(request));
	request.batch.map_fd = map;
	request.batch.out_batch = (unsigned long)&position;
	request.batch.keys = (unsigned long)keys;
	request.batch.values = (unsigned long)values;
	request.batch.count = MOST_KEYS;
	/* ENOENT says that the batch has reached the map's end. */
	if (bpf(BPF_MAP_LOOKUP_BATCH, &request) && errno != ENOENT)
		die_errno("cannot read the counts of trapped calls");

	snapshot.count = request.batch.count;
	snapshot.counts = allocated(calloc(snapshot.count + 1, sizeof(*snapshot.counts)));
	for (size_t i = 0; i < snapshot.count; i++)
		snapshot.counts[i] = (struct trap_count){ keys[i], values[i] };
	qsort(snapshot.counts, snapshot.count, sizeof(*snapshot.counts), by_key);
	return snapshot;
}

static __u64 count_of(const struct trap_snapshot *snapshot, pid_t pid, int nr)
{
	const struct trap_count wanted = { .key = (__u64)pid << 32 | nr }, *found = NULL;

	if (snapshot->count)
		found = bsearch(&wanted, snapshot->counts, snapshot->count, sizeof(wanted), by_key);
	return found ? found->calls : 0;
}

struct call_counts traps_between(const struct trap_snapshot *start, const struct trap_snapshot *end,
				 pid_t pid)
{
	struct call_counts counts;

	for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++) {
		__u64 after = count_of(end, pid, nr), before = after ? count_of(start, pid, nr) : 0;

		/* A count starts again if it has had to give way. */
		counts.of[nr] = after >= before ? after - before : after;
	}
	return counts;
}
