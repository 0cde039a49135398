// SPDX-License-Identifier: MIT
#include "servers.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

#include "arch.h"
#include "protocol.h"

#define STACK_SIZE (64 * 1024)
#define INTERRUPT SIGUSR1

static struct server_slot {
	/* The generation that may have a server, and below it that server's process id or 0. */
	__u64 owner;
	bool ending;
} servers[DOMAIN_SLOTS];

static char stacks[DOMAIN_SLOTS][STACK_SIZE] __attribute__((aligned(16)));

static __u64 vacant(unsigned int generation)
{
	return (__u64)generation << 32;
}

static int pid_of(const struct server_slot *server)
{
	return (int)__atomic_load_n(&server->owner, __ATOMIC_SEQ_CST);
}

static bool replace_owner(struct server_slot *server, __u64 old, __u64 new)
{
	return __atomic_compare_exchange_n(&server->owner, &old, new, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

static _Noreturn void run(unsigned int channel, void (*serve)(unsigned int channel))
{
	((struct domain_board *)DOMAIN_ADDRESS)->pids[channel].server = pid_of(&servers[channel]);
	serve(channel);
	for (;;)
		memsc_trap(__NR_exit, 0);
}

/*
 * A client may die while its server is starting, and the channel go to another client. So until the
 * child has made itself the owner, nothing of the channel's may be written, not even its stack. Hence
 * the assembly code: the C library's clone() passes its arguments on that stack.
 */
long server_start(unsigned int channel, unsigned int generation, int flags,
		  void (*serve)(unsigned int channel))
{
	long result = __NR_clone;

	if (!channel || channel >= DOMAIN_SLOTS || servers[channel].owner != vacant(generation))
		return -EINVAL;
	__asm__ __volatile__(
		"	syscall\n"
		"	test %%rax, %%rax\n"
		"	jnz 2f\n"
		"	mov %[getpid], %%eax\n"
		"	syscall\n"
		"	lea (%%rax, %[vacant]), %%rcx\n"
		"	mov %[vacant], %%rax\n"
		"	lock cmpxchg %%rcx, (%[owner])\n"
		"	jne 1f\n"
		"	mov %[channel], %%edi\n"
		"	mov %[serve], %%rsi\n"
		"	call %P[run]\n"
		"1:	mov %[exit], %%eax\n"
		"	xor %%edi, %%edi\n"
		"	syscall\n"
		"2:"
		: "+&a"(result)
		: "D"((long)(CLONE_VM | SIGCHLD | flags)),
		  "S"(stacks[channel] + STACK_SIZE), [vacant] "r"(vacant(generation)),
		  [owner] "b"(&servers[channel].owner), [channel] "d"(channel), [serve] "r"(serve),
		  [run] "i"(run), [getpid] "i"(__NR_getpid), [exit] "i"(__NR_exit)
		: "rcx", "r11", "memory", "cc");
	return result < 0 ? -EAGAIN : 0;
}

bool server_end(unsigned int channel, unsigned int generation)
{
	struct server_slot *server = &servers[channel];

	/* A server that has died by itself has already moved the generation on. */
	if (replace_owner(server, vacant(generation), vacant(generation + 1)) || !pid_of(server))
		return true;
	server->ending = true;
	kill(pid_of(server), SIGKILL);
	return false;
}

unsigned int server_reaped(int pid, bool *asked)
{
	for (unsigned int channel = 1; channel < DOMAIN_SLOTS; channel++) {
		struct server_slot *server = &servers[channel];

		if (pid_of(server) != pid)
			continue;
		__atomic_store_n(&server->owner, vacant((server->owner >> 32) + 1),
				 __ATOMIC_SEQ_CST);
		*asked = server->ending;
		server->ending = false;
		return channel;
	}
	return 0;
}

void server_interrupt(unsigned int channel)
{
	if (pid_of(&servers[channel]))
		kill(pid_of(&servers[channel]), INTERRUPT);
}

static void on_interrupt(int signal __attribute__((unused)))
{
}

void servers_init(void)
{
	sigaction(INTERRUPT, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
	/* The client raises it. */
	signal(SIGPIPE, SIG_IGN);
}
