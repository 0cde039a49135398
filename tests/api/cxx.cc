// SPDX-License-Identifier: MIT
/* The header from C++. */
#include <array>
#include <future>
#include <memory>
#include <string>

#include "conformance.h"

using Ring = std::unique_ptr<memsc_ring, decltype(&memsc_ring_destroy)>;

static std::string read_file(const std::string &path)
{
	std::string text(64, '\0');
	const std::array<memsc_step, 3> steps{ {
		{ SYS_openat,
		  0,
		  { AT_FDCWD, reinterpret_cast<long>(path.c_str()), O_RDONLY },
		  nullptr },
		{ SYS_read,
		  MEMSC_STEP_REF(0),
		  { 0, reinterpret_cast<long>(text.data()), 64 },
		  nullptr },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 0 }, nullptr },
	} };
	memsc_ring *made;

	MUST(memsc_ring_create(&made, 0, MEMSC_BACKEND_AUTO));
	Ring ring(made, memsc_ring_destroy);
	memsc_idx chain = memsc_ring_add_chain(made, steps.data(), steps.size(), MEMSC_FOREVER);

	text.resize(MUST(memsc_ring_retval(made, chain)));
	return text;
}

TEST_F(api, calls_chains_and_rings_work_from_cxx)
{
	const std::string text = "from C++";

	EXPECT_EQ(8, CALL(write, make_file("file", ""), text.data(), text.size()));
	EXPECT_TRUE(std::async(std::launch::async, read_file, "file").get() == text);
}

TEST_HARNESS_MAIN
