// SPDX-License-Identifier: MIT
/* The library's constructor. There is no falling back to traps: it serves, or ends the program. */
#include <dlfcn.h>
#include <link.h>

#include "directory.h"
#include "dispatch.h"
#include "exec.h"
#include "handover.h"
#include "postpone.h"
#include "preload/lookup.h"
#include "preload/musl.h"
#include "preload/rewrite.h"
#include "process.h"
#include "walks.h"

#define GLIBC_CANCELED 8

#pragma weak __memsc_diverter
#pragma weak dl_iterate_phdr
#pragma weak dladdr
#pragma weak environ

extern char **environ;

static _Noreturn void refuse(const char *problem)
{
	give_up("this program cannot use a domain", problem);
}

static void enter_glibc(char **envp)
{
	const char *problem = rewrite_libc(true, find_variable(envp, "MEMSC_PLANS="));

	if (problem)
		refuse(problem);
	exec_library = lookup_self()->l_name;
	dispatch_cancel_bits = GLIBC_CANCELED;
}

/* musl's loader has found the libraries before it could ask the client. The first is the program. */
static int check_library(struct dl_phdr_info *library, size_t size __attribute__((unused)),
			 void *count)
{
	if ((*(int *)count)++)
		walk_check_loaded(library->dlpi_name);
	return 0;
}

static void enter_musl(void)
{
	Dl_info self;

	if (!&__memsc_diverter) {
		musl_switch_loader();
		refuse("its C library is neither glibc nor a musl that memsc's can replace");
	}
	dl_iterate_phdr(check_library, &(int){ 0 });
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
	const char *state;

	envp = is_glibc ? envp : environ;
	if (!services_read(envp))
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
	state = find_variable(envp, HANDOVER_VARIABLE "=");
	if (!state || !handover_read(state))
		directory_note_local();
}
