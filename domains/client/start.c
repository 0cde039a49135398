// SPDX-License-Identifier: MIT
/* The library's constructor. There is no falling back to traps: it serves, or ends the program. */
#include <dlfcn.h>

#include "directory.h"
#include "dispatch.h"
#include "exec.h"
#include "handover.h"
#include "postpone.h"
#include "preload/lookup.h"
#include "preload/musl.h"
#include "preload/rewrite.h"
#include "process.h"

#define EXIT_TROUBLE 125
#define GLIBC_CANCELED 8

#pragma weak __memsc_diverter
#pragma weak dladdr
#pragma weak environ

extern char **environ;

static _Noreturn void refuse(const char *problem)
{
	complain("this program cannot use a domain", problem);
	for (;;)
		memsc_trap(__NR_exit_group, EXIT_TROUBLE);
}

static char **find_variable(char **envp, const char *start)
{
	while (*envp && !memsc_after(*envp, start))
		envp++;
	return *envp ? envp : NULL;
}

static void enter_glibc(char **envp)
{
	char **plans = find_variable(envp, "MEMSC_PLANS=");
	const char *problem =
		rewrite_libc(true, plans ? memsc_after(*plans, "MEMSC_PLANS=") : NULL);

	if (problem)
		refuse(problem);
	exec_library = lookup_self()->l_name;
	dispatch_cancel_bits = GLIBC_CANCELED;
}

static void enter_musl(void)
{
	Dl_info self;

	if (!&__memsc_diverter) {
		musl_switch_loader();
		refuse("its C library is neither glibc nor a musl that memsc's can replace");
	}
	dladdr(&exec_library, &self);
	exec_library = self.dli_fname;
	dispatch_cancel_bits = ~0;
	__memsc_diverter = &dispatch_diverter;
}

/* Only glibc passes the arguments. */
__attribute__((constructor)) static void start(int argc __attribute__((unused)),
					       char **argv __attribute__((unused)), char **envp)
{
	bool is_glibc = lookup_self();
	char **variable;

	envp = is_glibc ? envp : environ;
	variable = find_variable(envp, MEMSC_DOMAINS_VARIABLE "=");
	if (!variable || !services_read(*variable))
		refuse(MEMSC_DOMAINS_VARIABLE " is not as 'memsc run' sets it");
	main_process = process_create();
	if (!main_process)
		refuse("out of memory");
	main_process->pid = memsc_trap(__NR_getpid);
	postpone_init();
	if (is_glibc)
		enter_glibc(envp);
	else
		enter_musl();

	main_process->state.umask = memsc_trap(__NR_umask, 0);
	memsc_trap(__NR_umask, main_process->state.umask);
	variable = find_variable(envp, HANDOVER_VARIABLE "=");
	if (!variable || !handover_read(memsc_after(*variable, HANDOVER_VARIABLE "=")))
		directory_note_local();
}
