# SPDX-License-Identifier: MIT
# What the tests of service domains run. Those are in the host's suite, as only the domain is a guest.

DOMAIN_TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/domains/*.c))

DOMAIN_STATIC_TEST := $(TEST_OUT)/domains/library-static

.PHONY: domain-test-programs bench-domains

bench-domains: all $(DOMAIN_TEST_PROGRAMS)
	$(Q)tests/domains/bench

domain-test-programs: $(DOMAIN_TEST_PROGRAMS) $(foreach libc,glibc musl-stock musl-static, \
	$(addprefix $(TEST_OUT)/programs/$(libc)/,domain_files domain_sockets diff_random)) \
	$(DOMAIN_STATIC_TEST)

$(DOMAIN_TEST_PROGRAMS): $(BUILD)/%: %.c $(TEST_LIBS_GLIBC) | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -Idomains -Ilibmemsc/ring -o $@ $< $(TEST_LIBS_GLIBC)

$(DOMAIN_STATIC_TEST): tests/domains/library.c $(MEMSC_GCC) $(BUILD)/musl/lib/libmemsc.a | $(PUBLIC_HEADERS)
	$(call step,CC)
	$(Q)$(MEMSC_GCC) -O2 -D_GNU_SOURCE -static-pie -o $@ $< -lmemsc

-include $(DOMAIN_TEST_PROGRAMS:=.d)
