// SPDX-License-Identifier: MIT
/*
 * Starts and stops the counting of scripts/vm --lockstep --profile. In any
 * other guest it does nothing. The other end is scripts/lockstep/qemu.patch.
 */
#include <cpuid.h>
#include <stdio.h>
#include <string.h>

#define PROFILE_LEAF 0x4c535046

int main(int argc, char **argv)
{
	/* The next start discards what a provisional one has counted. */
	static const char *const commands[] = { "stop", "start", "start-provisionally" };
	unsigned int eax, ebx, ecx, edx;

	for (size_t i = 0; argc == 2 && i < sizeof(commands) / sizeof(*commands); i++) {
		if (!strcmp(argv[1], commands[i])) {
			__cpuid_count(PROFILE_LEAF, i, eax, ebx, ecx, edx);
			return 0;
		}
	}
	fputs("usage: vm-profile start|stop\n", stderr);
	return 2;
}
