// SPDX-License-Identifier: MIT
/*
 * Holds a server's start just before its clone, gives the channel to another client, and lets the
 * first go on. Fails unless that one ends without having touched the channel's new server.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-suspicious-include): the test looks at the servers' stacks. */
#include "server/servers.c"

#define CHANNEL 1
/* A flag of no consequence, by which the filter knows the stale clone. */
#define HELD CLONE_SYSVSEM
#define SYSCALL_SIZE 2

static char stack_before[STACK_SIZE];
static _Atomic bool serving;

static void serve_stale(unsigned int channel __attribute__((unused)))
{
	memsc_trap(__NR_exit, 1);
}

static void serve_new(unsigned int channel __attribute__((unused)))
{
	memsc_trap(__NR_prctl, PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		serving = true;
		memsc_trap(__NR_pause);
	}
}

static void reuse_channel(int signal __attribute__((unused)),
			  siginfo_t *info __attribute__((unused)), void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (!server_end(CHANNEL, 0) || server_start(CHANNEL, 1, 0, serve_new))
		errx(1, "the channel cannot be used again");
	while (!serving)
		sched_yield();
	memcpy(stack_before, stacks[CHANNEL], STACK_SIZE);
	registers[REG_RAX] = __NR_clone;
	registers[REG_RDI] &= ~HELD;
	registers[REG_RIP] -= SYSCALL_SIZE;
}

static void hold_marked_clones(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_clone, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, HELD, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	struct sigaction action = { .sa_sigaction = reuse_channel, .sa_flags = SA_SIGINFO };

	if (sigaction(SIGSYS, &action, NULL) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
}

int main(void)
{
	int status;

	if (mmap((void *)DOMAIN_ADDRESS, DOMAIN_SLOT_SIZE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		err(1, "mmap");
	hold_marked_clones();
	if (server_start(CHANNEL, 0, HELD, serve_stale) || !serving)
		errx(1, "the start was not held");
	if (wait(&status) == pid_of(&servers[CHANNEL]) || status)
		errx(1, "a server has ended with status %#x", status);
	if (memcmp(stack_before, stacks[CHANNEL], STACK_SIZE) != 0)
		errx(1, "the stale server has written to the new one's stack");
	return 0;
}
