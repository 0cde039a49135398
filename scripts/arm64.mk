# SPDX-License-Identifier: MIT
# Read first, if ARCH=arm64: everything is cross-compiled, into a directory of its own.

ARM64 := yes
BUILD ?= build/arm64
KERNEL_SUFFIX := -arm64

ARM64_SYSTEM := $(shell scripts/install-deps build arm64 && scripts/fetch system-arm64)
ifeq ($(ARM64_SYSTEM),)
$(error cannot get the compiler and the libraries for arm64)
endif

CC := aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSTEM)
CXX := aarch64-linux-gnu-g++ --sysroot=$(ARM64_SYSTEM)
AR := aarch64-linux-gnu-ar
MUSL_CC := aarch64-linux-gnu-gcc
# Debian's libgcc chooses its atomics through a function that only glibc exports.
MUSL_CC_FLAGS := -mno-outline-atomics
