# SPDX-License-Identifier: MIT

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

ALL += $(BUILD)/musl-copyright

# Copied at build time, because `sudo make install` has another user's cache.
$(BUILD)/musl-copyright:
	$(call step,COPY)
	$(Q)source=$$(scripts/fetch musl) && cp "$$source/COPYRIGHT" $@

.PHONY: install uninstall

install: all

# Through the environment, so that no shell reads the paths.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall:
	$(Q)VERSION=$(VERSION) scripts/install $@

.PHONY: abi-record deb test-packages

abi-record: $(BUILD)/lib/libmemsc.so
	$(Q)scripts/abi-record $< include/public include/uapi >$(BUILD)/abi.txt && cp $(BUILD)/abi.txt tests/install/

deb:
	$(Q)VERSION=$(VERSION) scripts/build-deb

test-packages:
	$(Q)tests/packages/run
