# SPDX-License-Identifier: MIT

MAN_STAMP := $(BUILD)/man/stamp

ALL += $(call with,man,$(MAN_STAMP))

# docs/calls.md has a rule, but a build must not write outside $(BUILD). Its source stands for it.
$(MAN_STAMP): man/generate man/pages.toml include/public/memsc.h include/internal/calls.tbl include/internal/memsc_version.h \
		scripts/gen-calls $(filter-out docs/calls.md,$(wildcard docs/*.md))
	$(call step,MAN)
	$(Q)rm -rf $(@D)/man? && man/generate $(VERSION) $(@D) && touch $@
