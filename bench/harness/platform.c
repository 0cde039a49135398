// SPDX-License-Identifier: MIT
#include "platform.h"

#include <string.h>

#include "cli.h"

#ifdef __x86_64__

#include <cpuid.h>

#define CPUID_HYPERVISOR_BIT (1U << 31)
#define CPUID_HYPERVISOR_LEAF 0x40000000
#define CPUID_BRAND_LEAF 0x80000002
#define LOCK_STEP_BRAND "QEMU lock-step CPU"

static bool is_lock_step(void)
{
	json_t *brand = allocated(platform_processor());
	bool found = !strcmp(json_string_value(brand), LOCK_STEP_BRAND);

	json_decref(brand);
	return found;
}

const char *platform_kind(void)
{
	unsigned int eax, ebx, ecx, edx, name[4] = { 0 };

	if (is_lock_step())
		return "simulated";
	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & CPUID_HYPERVISOR_BIT))
		return "bare metal";
	__cpuid(CPUID_HYPERVISOR_LEAF, eax, name[0], name[1], name[2]);
	if (!strcmp((char *)name, "TCGTCGTCGTCG"))
		return "emulated";
	return !strcmp((char *)name, "KVMKVMKVM") ? "KVM" : "virtual";
}

json_t *platform_processor(void)
{
	unsigned int words[13] = { 0 };
	char *name = (char *)words;
	size_t length;

	for (unsigned int i = 0; i < 12; i += 4)
		__get_cpuid(CPUID_BRAND_LEAF + i / 4, &words[i], &words[i + 1], &words[i + 2],
			    &words[i + 3]);
	name += strspn(name, " ");
	for (length = strlen(name); length && name[length - 1] == ' ';)
		length--;
	return json_stringn(name, length) ?: json_string("unknown");
}

#else

/* Reads the processor's ID register. Linux emulates this instruction for user space. */
static unsigned int identity(void)
{
	unsigned long value;

	__asm__("mrs %0, midr_el1" : "=r"(value));
	return value;
}

/* Only QEMU's own processor has implementer 0. A hypervisor cannot be detected. */
const char *platform_kind(void)
{
	return identity() >> 24 ? "hardware" : "emulated";
}

json_t *platform_processor(void)
{
	return json_sprintf("arm64, MIDR %#010x", identity());
}

#endif
