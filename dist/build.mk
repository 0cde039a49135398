# SPDX-License-Identifier: MIT

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

.PHONY: install uninstall

install: all

# Through the environment, so that no shell reads the paths.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall:
	$(Q)VERSION=$(VERSION) scripts/install $@
