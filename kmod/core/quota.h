/* SPDX-License-Identifier: GPL-2.0 */
/* How much each user has of what the module hands out. */
#ifndef MEMSC_QUOTA_H
#define MEMSC_QUOTA_H

enum memsc_resource {
	MEMSC_QUOTA_RINGS,
	MEMSC_QUOTA_WORKERS,
	MEMSC_QUOTA_KILOBYTES,
	MEMSC_RESOURCES,
};

/* One object's share of a resource. All zero at first, and again after a refund. */
struct memsc_charge {
	struct memsc_account *account;
	enum memsc_resource resource;
	unsigned long amount;
};

int memsc_quota_raise(struct memsc_charge *charge, enum memsc_resource resource,
		      unsigned long amount);
void memsc_quota_refund(struct memsc_charge *charge);

#endif
