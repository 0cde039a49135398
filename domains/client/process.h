/* SPDX-License-Identifier: MIT */
/*
 * The state of a process. A fork or vfork makes a copy for the child, so none of it is global.
 *
 * A session is the process's use of one service, and has a process in the domain that mirrors it: one
 * with the same open files, locks, working directory and identity. A link is its end of a channel.
 */
#ifndef MEMSC_DOMAIN_PROCESS_H
#define MEMSC_DOMAIN_PROCESS_H

#include "list.h"
#include "protocol.h"
#include "services.h"

#define MAX_FILES 65536
#define MAX_WATCHES 65536
#define SCRATCH_SIZE (256 * 1024UL)
#define SCRATCH_BUFFERS 8
#define FDS_PER_SESSION 3

struct remote_link {
	struct domain_channel *channel;
	unsigned int index; /* of the channel */
	int connection, interrupt;
	unsigned int identity; /* the process's, when the server last assumed it */
	unsigned int pauses, calls; /* for how long to spin */
	bool busy;
};

struct remote_session {
	unsigned int mutex;
	unsigned int releases, waiters; /* a futex, for a link to be free */
	struct domain_board *board; /* null while there is no mirror */
	struct memsc_remote_counter *counters; /* mapped with @board */
	int doorbell;
	/*
	 * A connection to the supervisor, or -1. It is that of the first link, but outlives the domain,
	 * since the process may no longer have the right to make another.
	 */
	int supervisor;
	unsigned int epoch; /* counts the mirrors that the session has had */
	bool failed;
	__u64 next_growth; /* after a refusal, when a call that needs no new link may ask for one */
	unsigned int link_count, busy_links;
	struct remote_link links[DOMAIN_SLOTS];
};

enum file_kind {
	FILE_LOCAL,
	FILE_HIDDEN, /* one of the client's own descriptors, or with a service one being opened */
	FILE_REMOTE, /* a stand-in for a domain's file or socket */
	FILE_EPOLL, /* a local epoll set, with a remote one for its remote sockets */
};

/* What a local descriptor stands for. */
struct remote_file {
	unsigned char kind;
	short service;
	unsigned int epoch; /* of the mirror that has @remote; 0 if none ever had */
	int remote;
	unsigned int set; /* the same in its duplicates; 0 for a remote file that has had none */
	unsigned int level; /* see struct path_place */
};

/* A descriptor in a remote epoll set. Entry 0 is never used. */
struct remote_watch {
	__u64 data; /* the program's, which the domain must not choose */
	unsigned int serial; /* 0 while the entry is free */
	unsigned int set, epoch, events;
	unsigned int next; /* of the same descriptor, or the next that is free */
	bool moved; /* from a duplicate that has been closed */
};

/* A thread's state for postpone.h. */
struct postponement {
	unsigned int depth;
	unsigned long signals; /* bit n - 1 is signal n */
	int wake_fd; /* 0, or 1 more than an eventfd that a postponed signal makes readable */
	bool interrupts; /* a handler without SA_RESTART has returned */
	bool has_mask;
	unsigned long mask; /* to be restored after the handlers */
	struct process *child; /* for whose clone the handlers are postponed */
};

/* The locks are taken in this order: @files_lock, a session's mutex, @mutex. */
struct process {
	unsigned int files_lock; /* see files_lock() */
	unsigned int mutex; /* for the entries of @files, @holds, the watches and the directory */
	struct remote_session sessions[MAX_SERVICES];
	unsigned int scratch_in_use;
	int pid;
	bool has_threads; /* or has had */
	struct memsc_list holds; /* see holds.h */
	unsigned int replacements; /* counts the dup2() calls to or from a remote file */
	/* What forks.c knows of the clone that makes the process. */
	struct {
		struct process *outer; /* the parent's vfork_process */
		bool shares_memory, locks_parent;
		/* Its hidden descriptors, which a vfork child may replace in its sessions. */
		int fds[MAX_SERVICES * FDS_PER_SESSION];
		unsigned int fd_count;
	} birth;
	struct postponement postponement; /* while it is a vfork child */
	struct {
		unsigned int identity; /* counts the changes of ids and umask */
		unsigned int umask;
		unsigned int file_limit; /* the files from here on are local */
		unsigned int watch_limit, free_watch, serials;
		int cwd_service;
		unsigned int cwd_level; /* see struct path_place */
		char cwd[PATH_MAX]; /* if that is a service */
	} state;
	struct remote_file files[MAX_FILES];
	unsigned int pins[MAX_FILES]; /* see locals.h */
	unsigned int first_watch[MAX_FILES];
	struct remote_watch watches[MAX_WATCHES];
	char scratch[SCRATCH_BUFFERS][SCRATCH_SIZE] __attribute__((aligned(DOMAIN_PAGE)));
};

extern struct process *main_process;
/* Null, but in the child of a vfork. */
extern __thread struct process *vfork_process;

static inline struct process *this_process(void)
{
	return vfork_process ?: main_process;
}

/* The parent of a vfork returns with its child's vfork_process, and may take a signal at once. */
static inline void process_leave_vfork_child(void)
{
	struct process *process = vfork_process;

	while (process && process->pid != memsc_trap(__NR_getpid))
		process = process->birth.outer;
	vfork_process = process;
}

/* Null when out of memory. */
struct process *process_create(void);

/* Copies all but the sessions. */
void process_inherit(struct process *child, struct process *parent);

/* A number for a watch or a file. It is never 0. */
unsigned int process_new_serial(void);

/* Maps a domain's two files. Returns 0 or -errno. */
long session_map(struct remote_session *session, int memory, int counters);
void session_unmap(struct remote_session *session);

/* Unmaps it and its sessions, and closes nothing. */
void process_destroy(struct process *process);

/* Memory for the length of a call, as the caller's stack may be tiny. Null when out of memory. */
void *scratch_get(size_t size);
void scratch_put(void *memory, size_t size);

#endif
