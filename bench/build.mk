# SPDX-License-Identifier: MIT
#
# Every C file here is linked into memsc-bench, and registers its benchmarks
# itself. Those in programs/ are ordinary programs for benchmarks to run.
# The threaded ones need stock musl, so only the goals that run them build them.

BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard bench/*.c bench/harness/*.c))
BENCH_TOOLS := $(patsubst %,$(BUILD)/obj/command/tools/%.o, \
	binary cli layout module program statsfile supervise) \
	$(BUILD)/obj/command/libmemsc/route/cpulist.o
BENCH_PROGRAMS := $(patsubst bench/programs/%.c,$(BUILD)/libexec/memsc-bench-%, \
	$(wildcard bench/programs/*.c))
BENCH_THREADED := $(patsubst bench/programs/threaded/%.c,$(BUILD)/bench/%, \
	$(wildcard bench/programs/threaded/*.c))
# Tables leave out what does not apply, and variants share one signature.
BENCH_CFLAGS := $(CFLAGS_COMMON) -Ibench $(TOOLS_INCLUDES) -pthread \
	-Wno-missing-field-initializers -Wno-unused-parameter

ALL += $(BUILD)/libexec/memsc-bench $(BENCH_PROGRAMS)
TIDY_CFLAGS += -Ibench

$(BENCH_OBJECTS): $(BUILD)/obj/%.o: %.c | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(BENCH_CFLAGS) -c -o $@ $<

# The directory is listed so that removing a file also counts as a change.
$(BUILD)/libexec/memsc-bench: $(BENCH_OBJECTS) $(BENCH_TOOLS) $(BUILD)/lib/libmemsc.a bench/.
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) -pthread -o $@ $(filter %.o %.a,$^) -lelf -ljansson -luring

$(BENCH_PROGRAMS): $(BUILD)/libexec/memsc-bench-%: bench/programs/%.c
	$(call step,CC)
	$(Q)$(CC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) $(LDFLAGS) -o $@ $<

$(BENCH_THREADED): $(BUILD)/bench/%: bench/programs/threaded/%.c \
		bench/programs/threaded/common.h bench/scoreboard.h $(MUSL_STOCK_GCC)
	$(call step,CC)
	$(Q)$(MUSL_STOCK_GCC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -Ibench \
		-Wno-missing-field-initializers -o $@ $<

BENCH_SERVERS := $(BUILD)/bench/civetweb $(BUILD)/bench/memcached

$(BENCH_SERVERS): $(BUILD)/bench/%: scripts/build-server $(MUSL_STOCK_GCC)
	$(call step,SERVER)
	$(Q)scripts/build-server $* $(MUSL_STOCK_GCC) $@ $(JOBS)

$(BUILD)/bench/bench-tools:
	$(call step,FETCH)
	$(Q)tools=$$(scripts/fetch bench-tools) && ln -sfn "$$tools" $@

# The arguments of `memsc bench`, and the guests' kernel and numbers of CPUs.
BENCH ?=
BENCH_KERNEL ?= 6.12
BENCH_SMP ?= 2 1

# The arguments of scripts/report.
REPORT ?=

.PHONY: bench bench-programs bench-workloads demo report

bench-workloads: $(BUSYBOX) $(BENCH_THREADED)
bench-programs: bench-workloads $(BENCH_SERVERS) $(BUILD)/bench/bench-tools

bench: all bench-programs
	$(Q)for cpus in $(BENCH_SMP); do \
		scripts/vm --kernel $(BENCH_KERNEL) --smp $$cpus --timeout 3600 -- \
			memsc-ext4 memsc bench $(BENCH) </dev/null || exit; \
		echo; \
	done

report: all bench-programs
	$(Q)scripts/report $(REPORT)

demo: all $(BUSYBOX)
	$(Q)scripts/vm --timeout 600 -- bench/demo </dev/null

-include $(BENCH_OBJECTS:.o=.d)
