// SPDX-License-Identifier: MIT
#include "holds.h"

#include <unistd.h>

#include "marshal.h"
#include "session.h"

static void hold_begin(struct file_hold *hold, int fd, bool waits)
{
	struct process *process = this_process();

	*hold = (struct file_hold){ .earlier = thread_holds, .fd = fd, .waits = waits };
	hold->file = file_of(fd);
	if (file_is_mirrored(hold->file)) {
		mutex_lock(&process->mutex);
		hold->file = file_of(fd);
		if (file_is_mirrored(hold->file))
			memsc_list_append(&process->holds, &hold->link);
		mutex_unlock(&process->mutex);
	}
	thread_holds = hold;
}

void holds_begin(struct file_hold holds[HOLDS_PER_CALL], long nr, const long args[6])
{
	unsigned int traits = memsc_traits(nr);
	bool waits;

	if (!this_process()->has_threads)
		return;
	waits = (traits & MEMSC_T_OPENS) || nr == __NR_sendfile || marshal_may_block(nr, args);
	for (int i = 0; i < 3; i++)
		if (traits & (MEMSC_T_FD0 << i))
			hold_begin(holds++, args[i], waits);
	if (nr == __NR_mmap)
		hold_begin(holds, args[4], false);
}

/* A hold on @file, and one that waits if there is any. Needs the process's mutex. */
static struct file_hold *find(struct remote_file file)
{
	struct file_hold *found = NULL;

	for (struct memsc_link *link = this_process()->holds.first; link; link = link->next) {
		struct file_hold *hold = memsc_container(link, struct file_hold, link);

		if (hold->file.service == file.service && hold->file.epoch == file.epoch &&
		    hold->file.remote == file.remote && (!found || hold->waits))
			found = hold;
	}
	return found;
}

enum holders {
	HELD_BY_NONE,
	HELD_BRIEFLY, /* only by calls that wait for nothing but the disk */
	HELD_FOR_LONG,
};

/* With @pass_on, a hold that is for long is given the close. */
static enum holders holders_of(struct remote_file file, bool has_peer, bool pass_on)
{
	struct process *process = this_process();
	enum holders holders = HELD_BY_NONE;
	struct file_hold *hold;

	mutex_lock(&process->mutex);
	hold = find(file);
	if (hold)
		holders = has_peer || hold->waits ? HELD_FOR_LONG : HELD_BRIEFLY;
	if (holders == HELD_FOR_LONG && pass_on)
		hold->closes = true;
	mutex_unlock(&process->mutex);
	return holders;
}

/* Any close drops the process's locks on the file. */
static void drop_locks(struct remote_file file)
{
	long copy = call_on_file(file, __NR_dup, 0, 0);

	file.remote = copy;
	if (copy >= 0)
		call_on_file(file, __NR_close, 0, 0);
}

/* A late close could drop newer locks, so this waits for the holds that are brief. */
long holds_close(struct remote_file file)
{
	bool has_peer = file.service == network_service;
	enum holders holders;
	long result;

	if (!has_peer && holders_of(file, false, false) != HELD_BY_NONE) {
		has_peer = call_on_file(file, __NR_lseek, 0, SEEK_CUR) == -ESPIPE;
		drop_locks(file);
	}
	while ((holders = holders_of(file, has_peer, true)) == HELD_BRIEFLY)
		pause_briefly();
	if (holders == HELD_FOR_LONG)
		return 0;
	result = call_on_file(file, __NR_close, 0, 0);
	/* Only a file's failure is reported, as only there it means that data may be lost. */
	if (file.service == network_service || result == -EINTR)
		return 0;
	return result > 0 ? -EIO : result;
}

static void hold_end(struct file_hold *hold)
{
	struct process *process = this_process();
	struct file_hold *other;

	thread_holds = hold->earlier;
	if (!file_is_mirrored(hold->file))
		return;
	mutex_lock(&process->mutex);
	memsc_list_remove(&process->holds, &hold->link);
	other = hold->closes ? find(hold->file) : NULL;
	if (other)
		other->closes = true;
	mutex_unlock(&process->mutex);
	if (hold->closes && !other)
		call_on_file(hold->file, __NR_close, 0, 0);
}

void holds_end(void)
{
	while (thread_holds)
		hold_end(thread_holds);
}
