// SPDX-License-Identifier: MIT
/*
 * AddressSanitizer's shared library aborts if another is loaded before it, in
 * case that one replaces malloc(). This one does not.
 */
#include "asan.h"

#include "lookup.h"

__attribute__((weak, visibility("default"))) void __asan_init(void);

/*
 * The check skips libraries that have no name. It is part of __asan_init(),
 * which the program's .preinit_array would call just after this constructor.
 */
void asan_start(void)
{
	struct link_map *self;
	char *name;

	if (!__asan_init)
		return;
	self = (struct link_map *)lookup_self();
	name = self->l_name;
	self->l_name = "";
	__asan_init();
	self->l_name = name;
}

/*
 * For when another library's constructor comes first, as libpthread's does
 * before glibc 2.34. A program's own definition takes the place of this one.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
