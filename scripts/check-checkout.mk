# SPDX-License-Identifier: MIT
# Refuses a checkout that would otherwise fail later, with a message that hides the cause.

# make, kbuild and LD_PRELOAD split paths at these, or shells act on them.
AWKWARD := : ; ' " ` \ $$ & | < > ( ) * ? [ ] = % , \#

# $(call check_path,WHAT,PATH)
check_path = $(if $(word 2,x$(2)x),$(error the path of $(1), '$(2)', contains a space; use one without)) \
	$(foreach character,$(AWKWARD),$(if $(findstring $(character),$(2)), \
		$(error the path of $(1), '$(2)', contains '$(character)'; use one without)))

$(call check_path,the checkout,$(CURDIR))
$(call check_path,the build directory,$(BUILD))

CRLF_FILE := $(firstword $(shell grep -rlIs "$$(printf '\r')$$" Makefile scripts libc-patches dist))
ifneq ($(CRLF_FILE),)
$(error $(CRLF_FILE) has CRLF line ends, with which scripts and patches do not work; \
	get memsc with git clone, or convert its files with dos2unix)
endif
