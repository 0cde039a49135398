// SPDX-License-Identifier: MIT
#include "start.h"

#include "directory.h"
#include "dispatch.h"
#include "exec.h"
#include "handover.h"
#include "loaders.h"
#include "postpone.h"
#include "preload/lookup.h"
#include "preload/musl.h"
#include "preload/rewrite.h"
#include "process.h"

#define GLIBC_CANCELED 8

#pragma weak __memsc_diverter
#pragma weak environ

extern char **environ;

static _Noreturn void refuse(const char *problem)
{
	give_up("this program cannot use a domain", problem);
}

static void read_settings(char **envp)
{
	if (!services_read(envp) || !exec_read(envp))
		refuse(MEMSC_DOMAINS_VARIABLE " or " MEMSC_CLIENT_VARIABLE
					      " is not as 'memsc run' sets it");
}

static void make_process(char **envp)
{
	const char *state = find_variable(envp, HANDOVER_VARIABLE "=");

	main_process = process_create();
	if (!main_process)
		refuse("out of memory");
	main_process->pid = memsc_trap(__NR_getpid);
	postpone_init();
	main_process->state.umask = memsc_trap(__NR_umask, 0);
	memsc_trap(__NR_umask, main_process->state.umask);
	if (!state || !handover_read(state))
		directory_note_local();
}

void start_process(char **envp)
{
	read_settings(envp);
	make_process(envp);
}

static void enter_glibc(char **envp)
{
	const char *problem = rewrite_libc(true, find_variable(envp, "MEMSC_PLANS="));

	if (problem)
		refuse(problem);
	dispatch_cancel_bits = GLIBC_CANCELED;
}

static void enter_musl(void)
{
	if (!&__memsc_diverter) {
		musl_switch_loader();
		refuse("its C library is neither glibc nor a musl that memsc's can replace");
	}
	__memsc_diverter = &dispatch_diverter;
}

/* Only glibc passes the arguments. */
__attribute__((constructor)) static void start(int argc __attribute__((unused)),
					       char **argv __attribute__((unused)), char **envp)
{
	bool is_glibc = lookup_self();
	const char *problem;

	envp = is_glibc ? envp : environ;
	read_settings(envp);
	if (is_glibc)
		enter_glibc(envp);
	else
		enter_musl();
	make_process(envp);
	if (!services_have_mount())
		return;
	if (!is_glibc)
		loaders_check_musl();
	else if ((problem = loaders_watch_glibc()))
		refuse(problem);
}
