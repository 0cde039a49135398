// SPDX-License-Identifier: MIT
/*
 * AddressSanitizer's shared library aborts if another is loaded before it, in
 * case that one replaces malloc(). This one does not.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
