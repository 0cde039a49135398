// SPDX-License-Identifier: MIT
/* Offers the library's calls to the client of a service domain. Those that it declines really trap. */
#undef MEMSC_DIVERTIBLE
#include "calls.h"
#include "divert.h"

memsc_hidden long memsc_trap_diverted(long a0, long a1, long a2, long a3, long a4, long a5, long nr)
{
	const long args[6] = { a0, a1, a2, a3, a4, a5 };
	long result;

	if (memsc_domain_client->call(nr, args, 0, 0, &result))
		return result;
	return memsc_trap_array(nr, args);
}
