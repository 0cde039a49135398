/* SPDX-License-Identifier: MIT */
/* What the manual's fragments of C take for granted. Each is compiled as a function's body. */
#include <fcntl.h>
#include <memsc.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path;
static struct stat status;
static char buffer[64];
static long size;
static struct memsc_completion done[64];
static int count;

static void handle(uint64_t user, long result)
{
}
