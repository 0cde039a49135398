// SPDX-License-Identifier: GPL-2.0
#include "rights.h"

#include "context.h"
#include "seccomp.h"

#define same(a, b, field) (!memcmp(&(a)->field, &(b)->field, sizeof((a)->field)))

/* cred->security holds ids and pointers, such as Landlock's domain, which copying leaves equal. */
static bool same_security(const struct cred *a, const struct cred *b)
{
#ifdef CONFIG_SECURITY
	return !a->security || !memcmp(a->security, b->security, memsc_blob_sizes->lbs_cred);
#else
	return true;
#endif
}

static bool same_keyrings(const struct cred *a, const struct cred *b)
{
#ifdef CONFIG_KEYS
	return a->session_keyring == b->session_keyring && a->thread_keyring == b->thread_keyring &&
	       a->process_keyring == b->process_keyring;
#else
	return true;
#endif
}

/* After setuid() and the like, each thread has a copy of its own. */
static bool same_credentials(const struct cred *a, const struct cred *b)
{
	return !cred_fscmp(a, b) && same(a, b, uid) && same(a, b, euid) && same(a, b, suid) &&
	       same(a, b, gid) && same(a, b, egid) && same(a, b, sgid) && same(a, b, user_ns) &&
	       same(a, b, cap_effective) && same(a, b, cap_permitted) && same(a, b, securebits) &&
	       same_keyrings(a, b) && same_security(a, b);
}

/* Whether a call gives the current thread the same files and verdicts as it would @other. Under RCU. */
bool memsc_rights_match(struct task_struct *other)
{
	return READ_ONCE(other->files) == current->files && READ_ONCE(other->fs) == current->fs &&
	       READ_ONCE(other->nsproxy) == current->nsproxy &&
	       memsc_cgroups_of(other) == memsc_cgroups_of(current) &&
	       audit_get_sessionid(other) == audit_get_sessionid(current) &&
	       memsc_context_must_trap(other) == memsc_context_must_trap(current) &&
	       memsc_seccomp_matches(other) && same_credentials(__task_cred(other), current_cred());
}
