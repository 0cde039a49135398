# SPDX-License-Identifier: MIT
#
# Tests are found by their place in the tree; see docs/development.md.
# tests/run asks for the programs that it is about to run.

TEST_OUT := $(BUILD)/tests
TEST_HARNESS := $(TEST_OUT)/kselftest/kselftest_harness.h
TEST_HEADERS := $(TEST_HARNESS) $(BUILD)/gen/memsc_calls.h $(PUBLIC_HEADERS)
TEST_CFLAGS := $(CFLAGS_COMMON) -pthread -I$(BUILD)/include -Itests/support \
	-isystem $(dir $(TEST_HARNESS))
# The harness converts from void * without a cast, and leaves fields unnamed.
TEST_CXXFLAGS := $(filter-out -std=%,$(TEST_CFLAGS)) -std=gnu++20 -fpermissive \
	-Wno-missing-field-initializers

TEST_SUPPORT := $(patsubst tests/support/%.c,%.o,$(wildcard tests/support/*.c))
TEST_SUPPORT_GLIBC := $(addprefix $(TEST_OUT)/support/glibc/,$(TEST_SUPPORT))
TEST_SUPPORT_MUSL := $(addprefix $(TEST_OUT)/support/musl/,$(TEST_SUPPORT))
TEST_LIBS_GLIBC := $(TEST_OUT)/support/glibc.a $(BUILD)/lib/libmemsc.a

TESTS_C := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/kmod/*.c tests/confine/*.c tests/debug/*.c \
	tests/api/*.c tests/host/*.c))
TESTS_CXX := $(patsubst %.cc,$(BUILD)/%,$(wildcard tests/api/*.cc))
TESTS_LIBC := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/libc/*.c))

# $(call test_programs,FLAVOUR)
test_programs = $(patsubst tests/programs/%.c,$(TEST_OUT)/programs/$(1)/%, \
	$(wildcard tests/programs/*.c))
TEST_HELPERS := $(foreach libc,glibc musl-stock musl-static,$(call test_programs,$(libc)))

.PHONY: test test-all test-cores test-latest test-rt test-debug test-arm64 test-helpers

test:
	$(Q)tests/run

test-all:
	$(Q)tests/run --kernel 6.1 --kernel 6.12

test-cores:
	$(Q)tests/run --kernel 6.12 --lockstep --smp 8 --module-args cpus=1-4 kmod api confine

test-latest:
	$(Q)tests/run --kernel latest --guests-only

# On that kernel, a real-time task that never yields starves RCU and the timers too.
RT_TESTS := $(filter-out kmod/sends_controls kmod/starvation, \
	$(patsubst tests/%.c,%,$(wildcard tests/kmod/*.c)))

test-rt:
	$(Q)tests/run --kernel rt --module-args sends=Y $(RT_TESTS)

test-debug:
	$(Q)tests/run --kernel debug --guests-only

test-arm64:
	$(Q)tests/run --arch arm64

test-helpers: $(TEST_HELPERS)

# Two places in the harness are not valid C++: an initialiser, and a constant without one.
# Its time limits are stretched for the slow guests.
$(TEST_HARNESS):
	$(call step,FETCH)
	$(Q)tools=$$(scripts/fetch linux-tools) && cp "$$tools"/kselftest/kselftest.h $(@D) && \
		sed -e 's/^\t*\.sa_sigaction = __timeout_handler,//' \
		    -e 's/if (sigaction(SIGALRM, &action/action.sa_sigaction = __timeout_handler; &/' \
		    -e 's/\(bool fixture_name##_teardown_parent\);/\1 = false;/' \
		    -e 's/alarm(t->timeout/& * atoi(getenv("MEMSC_TEST_SLOWDOWN") ?: "1")/' \
		    "$$tools"/kselftest/$(@F) >$@

$(TEST_SUPPORT_GLIBC): $(TEST_OUT)/support/glibc/%.o: tests/support/%.c | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -c -o $@ $<

$(TEST_SUPPORT_MUSL): $(TEST_OUT)/support/musl/%.o: tests/support/%.c | $(TEST_HEADERS) $(MEMSC_GCC)
	$(call step,CC)
	$(Q)$(MEMSC_GCC) $(TEST_CFLAGS) -c -o $@ $<

$(TEST_OUT)/support/glibc.a: $(TEST_SUPPORT_GLIBC)
$(TEST_OUT)/support/musl.a: $(TEST_SUPPORT_MUSL)
$(TEST_OUT)/support/glibc.a $(TEST_OUT)/support/musl.a: $(wildcard tests/support)
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

$(TESTS_C): $(BUILD)/%: %.c $(TEST_LIBS_GLIBC) | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -o $@ $< $(TEST_LIBS_GLIBC)

$(TESTS_CXX): $(BUILD)/%: %.cc $(TEST_LIBS_GLIBC) | $(TEST_HEADERS)
	$(call step,CXX)
	$(Q)$(CXX) $(TEST_CXXFLAGS) -o $@ $< $(TEST_LIBS_GLIBC)

$(TESTS_LIBC): $(BUILD)/%: %.c $(TEST_OUT)/support/musl.a $(MEMSC_GCC) | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(MEMSC_GCC) $(TEST_CFLAGS) -Ilibmemsc/ring -Ilibmemsc/route -o $@ $< \
		$(TEST_OUT)/support/musl.a

TEST_PLUGIN := $(TEST_OUT)/libc/counter.so

$(TEST_OUT)/libc/threads: TEST_CFLAGS += -DPLUGIN='"$(abspath $(TEST_PLUGIN))"'
$(TEST_OUT)/libc/threads: $(TEST_PLUGIN)

$(TEST_PLUGIN): tests/libc/plugin/counter.c $(MEMSC_GCC)
	$(call step,CC)
	$(Q)$(MEMSC_GCC) -O2 -Wall -Wextra -Werror -shared -fPIC -o $@ $<

$(call test_programs,glibc): $(TEST_OUT)/programs/glibc/%: tests/programs/%.c | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -o $@ $< -Wl,--as-needed -lm

$(call test_programs,musl-stock): $(TEST_OUT)/programs/musl-stock/%: tests/programs/%.c \
		$(MUSL_STOCK_GCC) | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(MUSL_STOCK_GCC) $(TEST_CFLAGS) -o $@ $<

$(call test_programs,musl-static): $(TEST_OUT)/programs/musl-static/%: tests/programs/%.c \
		$(MEMSC_GCC) | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(MEMSC_GCC) $(TEST_CFLAGS) -static -o $@ $<

-include $(addsuffix .d,$(TESTS_C) $(TESTS_CXX) $(TESTS_LIBC) $(TEST_HELPERS)) \
	$(TEST_SUPPORT_GLIBC:.o=.d) $(TEST_SUPPORT_MUSL:.o=.d)

include tests/api/build.mk tests/prog/build.mk tests/fuzz/build.mk tests/preload/build.mk \
	tests/packages/build.mk tests/real/build.mk tests/soak/build.mk tests/domains/build.mk
