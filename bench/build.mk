# SPDX-License-Identifier: MIT
#
# Every C file here is linked into memsc-bench, and registers its benchmarks
# itself. Those in programs/ are ordinary programs for benchmarks to run.
# The threaded ones need stock musl, so only the goals that run them build them.

BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard bench/*.c bench/harness/*.c))
BENCH_TOOLS := $(patsubst %,$(BUILD)/obj/command/tools/%.o, \
	cli layout module program counts supervise) \
	$(patsubst %,$(BUILD)/obj/command/libmemsc/route/%.o,binary status)
BENCH_PROGRAMS := $(patsubst bench/programs/%.c,$(BUILD)/libexec/memsc-bench-%, \
	$(wildcard bench/programs/*.c))
BENCH_THREADED := $(patsubst bench/programs/threaded/%.c,$(BUILD)/bench/%, \
	$(wildcard bench/programs/threaded/*.c))
# Tables leave out what does not apply, and variants share one signature.
BENCH_CFLAGS := $(CFLAGS_COMMON) -Ibench -I$(BUILD)/include $(TOOLS_INCLUDES) -pthread \
	-Wno-missing-field-initializers -Wno-unused-parameter

ALL += $(call with,bench,$(BUILD)/libexec/memsc-bench $(BENCH_PROGRAMS))
TIDY_CFLAGS += -Ibench

$(BENCH_OBJECTS): $(BUILD)/obj/%.o: %.c | $(CALLS_HEADER) $(BUILD)/include/memsc_typed.h
	$(call step,CC)
	$(Q)$(CC) $(BENCH_CFLAGS) -c -o $@ $<

# The directory is listed so that removing a file also counts as a change.
$(BUILD)/libexec/memsc-bench: $(BENCH_OBJECTS) $(BENCH_TOOLS) $(BUILD)/lib/libmemsc.a bench/.
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) -pthread -o $@ $(filter %.o %.a,$^) -ljansson -luring

BENCH_PROGRAM_HEADERS := bench/scoreboard.h bench/programs/calls.h bench/programs/threaded/common.h
BENCH_PROGRAM_CFLAGS := $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -Ibench \
	-Wno-missing-field-initializers

$(BENCH_PROGRAMS): $(BUILD)/libexec/memsc-bench-%: bench/programs/%.c $(BENCH_PROGRAM_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(BENCH_PROGRAM_CFLAGS) $(LDFLAGS) -pthread -o $@ $<

$(BENCH_THREADED): $(BUILD)/bench/%: bench/programs/threaded/%.c
$(BUILD)/bench/calls: bench/programs/calls.c
$(BENCH_THREADED) $(BUILD)/bench/calls: $(BENCH_PROGRAM_HEADERS) $(MUSL_STOCK_GCC)
	$(call step,CC)
	$(Q)$(MUSL_STOCK_GCC) $(BENCH_PROGRAM_CFLAGS) -o $@ $(filter %.c,$^)

BENCH_SERVERS := $(BUILD)/bench/civetweb $(BUILD)/bench/memcached

$(BENCH_SERVERS): $(BUILD)/bench/%: scripts/build-server $(MUSL_STOCK_GCC)
	$(call step,SERVER)
	$(Q)scripts/build-server $* $(MUSL_STOCK_GCC) $@ $(JOBS)

# Debian's servers, which the harness lays over /usr.
BENCH_PACKAGES := $(addprefix $(BUILD)/bench/packages/,redis servers nodejs)

$(BENCH_PACKAGES): $(BUILD)/bench/packages/%:
	$(call step,FETCH)
	$(Q)packages=$$(scripts/fetch $*) && ln -sfn "$$packages" $@

# The arguments of `memsc bench`, and the guest's kernel and number of CPUs.
BENCH ?=
BENCH_KERNEL ?= 6.12
BENCH_SMP ?= 4

# The arguments of scripts/report.
REPORT ?=

.PHONY: bench bench-programs bench-workloads demo report targets

bench-workloads: $(BUSYBOX) $(BENCH_THREADED) $(BUILD)/bench/calls $(BUILD)/bench/packages/redis
bench-programs: bench-workloads $(BENCH_SERVERS) $(BENCH_PACKAGES)

bench: all bench-programs
	$(Q)scripts/vm --lockstep --kernel $(BENCH_KERNEL) --smp $(BENCH_SMP) --timeout 3600 -- \
		memsc-ext4 memsc bench $(BENCH) </dev/null

report: all bench-programs
	$(Q)scripts/report $(REPORT)

targets: all bench-programs
	$(Q)scripts/report --targets $(REPORT)

demo:
	$(Q)scripts/demo </dev/null

-include $(BENCH_OBJECTS:.o=.d)
