/* SPDX-License-Identifier: MIT */
/* What user space can learn of a thread's rights. Landlock's domain is not among that. */
#ifndef MEMSC_RIGHTS_H
#define MEMSC_RIGHTS_H

#include <linux/capability.h>
#include <pthread.h>

#include "arch.h"
#include "memsc_abi.h"

#define MEMSC_LABEL_SIZE 256

struct memsc_ids {
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
	__u32 users[4], groups[4]; /* real, effective, saved, and for the file system */
	int nr_other_groups;
	__u32 other_groups[64];
};

/* The visible rights that one thread had at some time. At first @label_fd is -1. */
struct memsc_rights {
	bool known;
	bool filtered; /* by seccomp filters, to which the thread could not add */
	bool privileged; /* it could change @ids */
	struct memsc_ids ids;
	int label_fd;
	char label[MEMSC_LABEL_SIZE]; /* of SELinux, AppArmor or Smack */
};

/* What decides which of the process's memory the calling thread's calls can reach. */
memsc_hidden unsigned long memsc_memory_rights(void);

/* Whether the call depends on no right but those that memsc_rights_kept() compares. */
memsc_hidden bool memsc_needs_only_visible_rights(const struct memsc_entry *entry);

/* Records the calling thread's IDs, capabilities, seccomp filters and security label. */
memsc_hidden void memsc_rights_record(struct memsc_rights *rights);

/*
 * Whether the calling thread surely still has the @rights that it recorded, and shares its
 * descriptors with @thread. That takes three traps, or up to nine for a privileged thread.
 */
memsc_hidden bool memsc_rights_kept(const struct memsc_rights *rights, pthread_t thread);

/* No thread has @rights after this, until they are recorded again. */
memsc_hidden void memsc_rights_close(struct memsc_rights *rights);

#endif
