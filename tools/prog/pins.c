// SPDX-License-Identifier: MIT
/* The usual BPF file system is closed to users, so programs are pinned in one of their own. */
#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli.h"
#include "memsc_abi.h"
#include "memsc_pass.h"
#include "prog.h"

#define PARENT "/run/memsc"
#define MAX_NAME 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

char *pin_path(const char *pin)
{
	const char *slash = strrchr(pin, '/'), *name = slash ? slash + 1 : pin;

	if (!*name || strlen(name) > MAX_NAME || name[strspn(name, NAME_CHARACTERS)])
		die("'%s' is no name for a program: use 1 to %d letters, digits, '_' and '-'", name,
		    MAX_NAME);
	return format("%s%s", slash ? "" : MEMSC_PINS "/", pin);
}

static bool is_bpf(const char *path)
{
	struct statfs system;

	return !statfs(path, &system) && system.f_type == BPF_FS_MAGIC;
}

/* The lock keeps two loaders from mounting one file system over the other. */
static void mount_pins(void)
{
	int lock;

	umask(022);
	if ((mkdir(PARENT, 0755) && errno != EEXIST) ||
	    (mkdir(MEMSC_PINS, 0755) && errno != EEXIST))
		die_errno("cannot make " MEMSC_PINS);
	lock = open(PARENT "/lock", O_CREAT | O_RDWR | O_CLOEXEC, 0600);
	if (lock < 0 || flock(lock, LOCK_EX))
		die_errno("cannot lock " PARENT "/lock");
	if (!is_bpf(MEMSC_PINS) &&
	    mount("memsc", MEMSC_PINS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0755"))
		die_errno("cannot mount a BPF file system on " MEMSC_PINS);
	close(lock);
}

/* Returns 0 or an errno. */
static int ask_terms(const char *path, struct memsc_open_program *terms)
{
	int device = open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC), instance, error;

	*terms = (struct memsc_open_program){ .path = (unsigned long)path };
	if (device < 0)
		return errno;
	instance = ioctl(device, MEMSC_IOC_OPEN_PROGRAM, terms);
	error = instance < 0 ? errno : close(instance);
	close(device);
	return error;
}

/* Nobody finds it under its name before it has its permissions. */
void pin_program(int program, const char *path, gid_t group, bool replace)
{
	char *draft = format("%s~%d", path, getpid());
	struct memsc_open_program terms;
	int error;

	if (!strncmp(path, MEMSC_PINS "/", strlen(MEMSC_PINS "/")))
		mount_pins();
	if (bpf_obj_pin(program, draft))
		die_errno("cannot pin %s, which must be in a BPF file system", path);
	if (ask_terms(draft, &terms) == ENOEXEC)
		error = ENOEXEC;
	else if (chown(draft, -1, group) || chmod(draft, 0640) ||
		 renameat2(AT_FDCWD, draft, AT_FDCWD, path, replace ? 0 : RENAME_NOREPLACE))
		error = errno;
	else
		error = 0;
	unlink(draft);
	free(draft);
	if (error == ENOEXEC)
		die("the module refuses the program: .calls may be at most %d, and .cpu_ms %d",
		    MEMSC_PROG_MAX_CALLS, MEMSC_PROG_MAX_CPU_MS);
	if (error == EEXIST)
		die("%s exists; add --replace, or choose another name", path);
	if (error)
		die("cannot pin %s: %s", path, strerror(error));
}

void unpin_program(const char *path)
{
	struct stat status;

	if (lstat(path, &status) && errno == ENOENT)
		die("%s is not loaded; see 'memsc prog list'", path);
	if (!is_bpf(path) || !S_ISREG(status.st_mode))
		die("%s is no pin", path);
	if (unlink(path))
		die_errno("cannot unload %s", path);
}

static void list_pin(const char *name)
{
	char *path = format(MEMSC_PINS "/%s", name);
	struct memsc_open_program terms;
	int error = ask_terms(path, &terms);
	const struct group *group;
	struct stat status;

	if (stat(path, &status))
		goto out;
	group = getgrgid(status.st_gid);
	printf("%-20s ", name);
	if (status.st_mode & S_IROTH)
		printf("%-12s", "(anyone)");
	else if (group)
		printf("%-12s", group->gr_name);
	else
		printf("%-12u", status.st_gid);
	if (error)
		printf(" cannot be opened: %s\n",
		       error == EOPNOTSUPP ? "programs are switched off" : strerror(error));
	else
		printf(" %7u %10zu %8u %6u\n", terms.version,
		       terms.size - sizeof(struct memsc_area_head), terms.calls, terms.cpu_ms);
out:
	free(path);
}

static int is_name(const struct dirent *entry)
{
	return !entry->d_name[strspn(entry->d_name, NAME_CHARACTERS)];
}

void list_pins(void)
{
	struct dirent **entries = NULL;
	int count = scandir(MEMSC_PINS, &entries, is_name, alphasort);

	if (count < 0 && errno != ENOENT)
		die_errno("cannot read " MEMSC_PINS);
	printf("%-20s %-12s %7s %10s %8s %6s\n", "NAME", "GROUP", "VERSION", "AREA", "CALLS",
	       "CPU-MS");
	for (int i = 0; i < count; i++) {
		list_pin(entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}
