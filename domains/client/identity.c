// SPDX-License-Identifier: MIT
#include "identity.h"

long identity_send(struct remote_call *call)
{
	const struct process *process = this_process();
	unsigned int identity = __atomic_load_n(&process->state.identity, __ATOMIC_ACQUIRE);
	struct domain_identity *who = call_reserve(call, call_room(call));
	long groups = memsc_trap(__NR_getgroups, NGROUPS_MAX, who->groups);

	memsc_trap(__NR_getresuid, &who->uid, &who->euid, &who->fsuid);
	memsc_trap(__NR_getresgid, &who->gid, &who->egid, &who->fsgid);
	who->fsuid = memsc_trap(__NR_setfsuid, -1);
	who->fsgid = memsc_trap(__NR_setfsgid, -1);
	who->umask = process->state.umask;
	who->group_count = groups < 0 ? 0 : groups;
	call->session->board->pids[call->link->index].client = process->pid;
	if (call_run(call, DOMAIN_ASSUME, call_address(call, who)))
		return service_failure(call->service);
	call->link->identity = identity;
	return 0;
}
