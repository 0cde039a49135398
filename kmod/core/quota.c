// SPDX-License-Identifier: GPL-2.0
#include "quota.h"

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "settings.h"

struct memsc_account {
	struct hlist_node node;
	kuid_t user;
	unsigned long charges;
	unsigned long used[MEMSC_RESOURCES];
};

static const struct {
	const char *name;
	const unsigned int *value;
} limits[MEMSC_RESOURCES] = {
	[MEMSC_QUOTA_RINGS] = { "user_rings", &memsc_user_rings },
	[MEMSC_QUOTA_WORKERS] = { "user_workers", &memsc_user_workers },
	[MEMSC_QUOTA_KILOBYTES] = { "user_memory_kb", &memsc_user_memory_kb },
};

static DEFINE_HASHTABLE(accounts, 6);
static DEFINE_SPINLOCK(accounts_lock); /* guards the table and all that is in it */

/* A user who makes a user namespace answers for every identity inside it. */
static kuid_t responsible_user(void)
{
	kuid_t user = current_uid();

	for (struct user_namespace *space = current_user_ns(); space->parent; space = space->parent)
		if (!uid_eq(space->owner, GLOBAL_ROOT_UID))
			user = space->owner;
	return user;
}

static int open_account(struct memsc_charge *charge)
{
	struct memsc_account *account, *fresh = kzalloc(sizeof(*fresh), GFP_KERNEL);
	kuid_t user = responsible_user();

	if (!fresh)
		return -ENOMEM;
	spin_lock(&accounts_lock);
	hash_for_each_possible(accounts, account, node, __kuid_val(user))
		if (uid_eq(account->user, user))
			break;
	if (!account) {
		swap(account, fresh);
		account->user = user;
		hash_add(accounts, &account->node, __kuid_val(user));
	}
	account->charges++;
	spin_unlock(&accounts_lock);
	kfree(fresh);
	charge->account = account;
	return 0;
}

static bool take(struct memsc_charge *charge, unsigned long amount, unsigned long limit)
{
	unsigned long *used = &charge->account->used[charge->resource];
	bool fits;

	spin_lock(&accounts_lock);
	fits = *used + amount - charge->amount <= limit;
	if (fits) {
		*used += amount - charge->amount;
		charge->amount = amount;
	}
	spin_unlock(&accounts_lock);
	return fits;
}

/*
 * Raises a charge to @amount. A new one goes to the calling thread's user, and stays there. Returns
 * 0, -EDQUOT or -ENOMEM, and needs a refund in each case.
 */
int memsc_quota_raise(struct memsc_charge *charge, enum memsc_resource resource,
		      unsigned long amount)
{
	unsigned int limit = READ_ONCE(*limits[resource].value);

	if (amount <= charge->amount)
		return 0;
	if (!charge->account && open_account(charge))
		return -ENOMEM;
	charge->resource = resource;
	if (take(charge, amount, limit) || (ns_capable_noaudit(&init_user_ns, CAP_SYS_RESOURCE) &&
					    take(charge, amount, ULONG_MAX)))
		return 0;
	pr_notice_ratelimited("user %u has reached %s=%u, in process %d\n",
			      from_kuid(&init_user_ns, charge->account->user),
			      limits[resource].name, limit, current->tgid);
	return -EDQUOT;
}

/* Does not sleep. Not from interrupts. */
void memsc_quota_refund(struct memsc_charge *charge)
{
	struct memsc_account *account = charge->account;

	if (!account)
		return;
	spin_lock(&accounts_lock);
	account->used[charge->resource] -= charge->amount;
	if (--account->charges)
		account = NULL;
	else
		hash_del(&account->node);
	spin_unlock(&accounts_lock);
	kfree(account);
	*charge = (struct memsc_charge){};
}
