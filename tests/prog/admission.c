// SPDX-License-Identifier: MIT
/* The module's own rules, for programs that are loaded by something other than `memsc prog`. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/capability.h>
#include <sys/mount.h>

#include "../api/support.h"
#include "memsc_abi.h"
#include "memsc_rules.h"

#define INSN(op, to, from, jump, value)                                                         \
	{                                                                                       \
		.code = (op), .dst_reg = (to), .src_reg = (from), .off = (jump), .imm = (value) \
	}
#define SET(reg, value) INSN(BPF_ALU64 | BPF_MOV | BPF_K, reg, 0, 0, value)
#define KFUNC(name) INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 1, id_of(#name))
#define HELPER(name) INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##name)
#define IF_ZERO(jump) INSN(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, jump, 0)
#define MAY_GOTO(jump) INSN(MEMSC_MAY_GOTO, 0, 0, jump, 0)
#define GOTO(jump) INSN(BPF_JMP | BPF_JA, 0, 0, jump, 0)
#define BEGIN SET(1, 256), SET(2, 0), SET(3, 0), SET(4, 0), KFUNC(memsc_pass_begin)
#define END SET(0, 0), INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

#define ONLY_BPF (1ULL << CAP_BPF)
#define PINS "/tmp"

static struct btf *module_btf;
static int btf_fds[2];

static __attribute__((constructor)) void find_module(void)
{
	if (access("/sys/module/memsc_prog", F_OK) && system("modprobe memsc_prog"))
		errx(1, "cannot load memsc_prog");
	module_btf = btf__parse_split("/sys/kernel/btf/memsc_prog", btf__load_vmlinux_btf());
	for (__u32 id = 0; module_btf && !btf_fds[1] && !bpf_btf_get_next_id(id, &id);) {
		char name[64] = "";
		struct bpf_btf_info info = { .name = (__u64)name, .name_len = sizeof(name) };
		int fd = MUST(bpf_btf_get_fd_by_id(id));

		MUST(bpf_obj_get_info_by_fd(fd, &info, &(__u32){ sizeof(info) }));
		if (!strcmp(name, "memsc_prog"))
			btf_fds[1] = fd;
	}
	if (!btf_fds[1])
		errx(1, "the module has no BTF");
}

static int id_of(const char *name)
{
	return MUST(btf__find_by_name_kind(module_btf, name, BTF_KIND_FUNC));
}

/* A descriptor, or -errno. The module's refusal is -EACCES, and the log tells it from others. */
static int load(const char *name, __u64 capabilities, const struct bpf_insn *insns, size_t count)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct all[2], few[2];
	static char log[1 << 16];
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE, .fd_array = btf_fds,
		    .log_buf = log, .log_size = sizeof(log));
	int fd;

	MUST(syscall(SYS_capget, &header, all));
	memcpy(few, all, sizeof(few));
	few[0].effective = (__u32)capabilities;
	few[1].effective = capabilities >> 32;
	MUST(syscall(SYS_capset, &header, few));
	fd = bpf_prog_load(BPF_PROG_TYPE_SYSCALL, name, "GPL", insns, count, &options);
	MUST(syscall(SYS_capset, &header, all));
	if (fd < 0 && !strstr(log, "memsc_pass_begin is not allowed"))
		errx(1, "the verifier itself has refused it:\n%s", log);
	return fd;
}

#define LOAD_AS(name, capabilities, ...)                              \
	({                                                            \
		const struct bpf_insn insns[] = { __VA_ARGS__, END }; \
                                                                      \
		load(name, capabilities, insns, ARRAY_SIZE(insns));   \
	})
#define LOAD(...) LOAD_AS("memsc_test", ONLY_BPF, BEGIN, __VA_ARGS__)

static int open_program(int program)
{
	struct memsc_prog *prog;

	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("bpf", PINS, "bpf", 0, NULL));
	MUST(bpf_obj_pin(MUST(program), PINS "/test"));
	return memsc_prog_open(&prog, PINS "/test", NULL);
}

TEST(the_loader_must_have_no_more_than_cap_bpf)
{
	EXPECT_EQ(0, open_program(LOAD_AS("memsc_test", ONLY_BPF, BEGIN)));
	EXPECT_EQ(-EACCES, LOAD_AS("memsc_test", ONLY_BPF | 1ULL << CAP_PERFMON, BEGIN));
	EXPECT_EQ(-EACCES, LOAD_AS("memsc_test", 1ULL << CAP_SYS_ADMIN, BEGIN));
}

TEST(only_listed_helpers_and_the_modules_kfuncs_may_be_called)
{
	EXPECT_LE(0, LOAD(HELPER(ktime_get_ns), HELPER(get_prandom_u32)));
	EXPECT_EQ(-EACCES, LOAD(HELPER(get_current_pid_tgid)));
	EXPECT_EQ(-EACCES, LOAD(INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0,
				     id_of("bpf_rcu_read_lock"))));
}

TEST(a_loop_must_ask_the_module_each_time_round)
{
	EXPECT_LE(0, LOAD(SET(1, 0), KFUNC(memsc_pass_loop), IF_ZERO(2), MAY_GOTO(1), GOTO(-5)));
	EXPECT_EQ(-EACCES, LOAD(SET(0, 0), MAY_GOTO(1), GOTO(-2)));
	EXPECT_EQ(-EACCES,
		  LOAD(SET(1, 1), KFUNC(memsc_pass_opaque), IF_ZERO(2), MAY_GOTO(1), GOTO(-5)));
	EXPECT_EQ(-EACCES,
		  LOAD(SET(1, 0), KFUNC(memsc_pass_loop), IF_ZERO(2), MAY_GOTO(1), GOTO(-2)));
	EXPECT_EQ(-EACCES,
		  LOAD(SET(1, 0), KFUNC(memsc_pass_loop), IF_ZERO(2), MAY_GOTO(1), GOTO(-3)));
	EXPECT_EQ(-EACCES,
		  LOAD(SET(1, 0), KFUNC(memsc_pass_loop), IF_ZERO(0), MAY_GOTO(1), GOTO(-5)));
}

TEST(atomic_operations_are_refused)
{
	EXPECT_EQ(-EACCES, LOAD(SET(1, 0), INSN(BPF_STX | BPF_DW | BPF_MEM, 10, 1, -8, 0),
				INSN(BPF_STX | BPF_DW | BPF_ATOMIC, 10, 1, -8, BPF_ADD)));
}

#define MAP_VALUE(fd)                                                    \
	INSN(BPF_LD | BPF_DW | BPF_IMM, 1, BPF_PSEUDO_MAP_VALUE, 0, fd), \
	{                                                                \
		0                                                        \
	}

TEST(a_program_with_variables_is_not_opened)
{
	LIBBPF_OPTS(bpf_map_create_opts, read_only, .map_flags = BPF_F_RDONLY_PROG);
	int variables = MUST(bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 8, 1, NULL));
	int constants = MUST(bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 8, 1, &read_only));

	EXPECT_EQ(-ENOEXEC, open_program(LOAD(MAP_VALUE(variables))));
	EXPECT_EQ(-ENOEXEC, open_program(LOAD(MAP_VALUE(constants))));
	MUST(bpf_map_freeze(constants));
	EXPECT_EQ(0, open_program(LOAD(MAP_VALUE(constants))));
}

TEST(a_program_that_is_not_for_memsc_is_not_opened)
{
	EXPECT_EQ(-ENOEXEC, open_program(LOAD_AS("other", ONLY_BPF, BEGIN)));
	EXPECT_EQ(-ENOEXEC, open_program(LOAD_AS("memsc_test", ONLY_BPF, SET(0, 0))));
}

TEST(nothing_is_loaded_while_programs_are_switched_off)
{
	int parameter = MUST(open("/sys/module/memsc/parameters/programs", O_WRONLY));

	put(parameter, "N");
	EXPECT_EQ(-EACCES, LOAD(SET(0, 0)));
	put(parameter, "Y");
	EXPECT_LE(0, LOAD(SET(0, 0)));
}

TEST_HARNESS_MAIN
