# SPDX-License-Identifier: MIT

# For cli/test_containers: a link to Docker, and memsc as its packages lay it out.
CONTAINER_OUT := $(TEST_OUT)/containers

.PHONY: test-container-files
test-container-files: all $(BUSYBOX) $(BUILD)/bench/packages/redis
	$(Q)mkdir -p $(CONTAINER_OUT) && docker=$$(scripts/fetch docker) && \
		ln -sfn $$docker $(CONTAINER_OUT)/docker
	$(Q)VERSION=$(VERSION) PREFIX=/usr LIBDIR=/usr/lib DESTDIR=$(CONTAINER_OUT)/installed \
		scripts/install install
