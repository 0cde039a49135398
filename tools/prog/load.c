// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli.h"
#include "memsc_pass.h"
#include "prog.h"

/* A longer log loses its start. */
#define LOG_SIZE (16 << 20)

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities at_start = { .header.version = _LINUX_CAPABILITY_VERSION_3 };
static struct bpf_object *object;

static bool had(int capability)
{
	return at_start.sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void take(struct capabilities *wanted)
{
	if (syscall(SYS_capset, &wanted->header, wanted->sets))
		die_errno("cannot change my capabilities");
}

/*
 * libbpf has now linked the program, for which finding the module took CAP_SYS_ADMIN. With only
 * CAP_BPF, the verifier offers no powerful helper and guards against speculation.
 */
static int before_verifier(struct bpf_program *program, struct bpf_prog_load_opts *options,
			   long file)
{
	struct capabilities least = at_start;

	check_instructions((const char *)file, program);
	options->prog_flags |= BPF_F_SLEEPABLE;
	for (size_t i = 0; i < ARRAY_SIZE(least.sets); i++)
		least.sets[i].effective = 0;
	least.sets[CAP_TO_INDEX(CAP_BPF)].effective = CAP_TO_MASK(CAP_BPF);
	take(&least);
	return 0;
}

static int show_all(enum libbpf_print_level level __attribute__((unused)), const char *text,
		    va_list arguments)
{
	return vfprintf(stderr, text, arguments);
}

static struct bpf_program *open_program(const char *file)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = (long)file,
		    .prog_prepare_load_fn = before_verifier);
	struct bpf_program *program;

	if (libbpf_register_prog_handler(MEMSC_PROG_SECTION, BPF_PROG_TYPE_SYSCALL, 0, &handler) <
	    0)
		die_errno("cannot set up libbpf");
	if (access(file, R_OK))
		die_errno("cannot read %s", file);
	object = bpf_object__open_file(file, NULL);
	if (!object)
		die("%s is not from 'memsc prog build'; --verbose shows what is wrong", file);
	program = bpf_object__next_program(object, NULL);
	if (!program || bpf_object__next_program(object, program) ||
	    strcmp(bpf_program__section_name(program), MEMSC_PROG_SECTION) != 0)
		die("%s must have one MEMSC_PROGRAM(), and no other program", file);
	return program;
}

/* The kernel's code for programs is a module of its own, so that nobody has it without need. */
static void load_module(void)
{
	if (access("/sys/module/memsc_prog", F_OK) && system("modprobe memsc_prog"))
		die("cannot load the module memsc_prog; if memsc.ko was loaded with insmod, "
		    "load the memsc_prog.ko that lies beside it");
}

int load_program(const char *file, bool verbose)
{
	char *log = allocated(calloc(1, LOG_SIZE));
	struct bpf_program *program;
	int error;

	if (syscall(SYS_capget, &at_start.header, at_start.sets) || !had(CAP_SYS_ADMIN) ||
	    !had(CAP_BPF))
		die("only root can load a program; try sudo");
	libbpf_set_print(verbose ? show_all : NULL);
	program = open_program(file);
	check_object(file, object, program);
	load_module();
	bpf_program__set_log_buf(program, log, LOG_SIZE);
	bpf_program__set_log_level(program, verbose);
	error = bpf_object__load(object);
	take(&at_start);
	if (verbose)
		fputs(log, stderr);
	if (error)
		explain_refusal(file, log, -error);
	free(log);
	return bpf_program__fd(program);
}
