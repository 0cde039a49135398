# SPDX-License-Identifier: MIT

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

ALL += $(call with,musl,$(BUILD)/musl-copyright)

$(BUILD)/musl-copyright: $(MUSL_SOURCE).origin
	$(call step,COPY)
	$(Q)cp $(MUSL_SOURCE)/COPYRIGHT $@

.PHONY: install uninstall

install: all

# Through the environment, so that no shell reads the paths.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall:
	$(Q)VERSION=$(VERSION) LEFT_OUT='$(strip $(LEFT_OUT))' scripts/install $@

.PHONY: abi-record deb test-packages

abi-record: $(BUILD)/lib/libmemsc.so
	$(Q)scripts/abi-record $< include/public include/uapi >$(BUILD)/abi.txt && cp $(BUILD)/abi.txt tests/install/

deb:
	$(Q)VERSION=$(VERSION) scripts/build-deb

test-packages:
	$(Q)tests/packages/run
