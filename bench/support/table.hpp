#pragma once

#include <string>
#include <string_view>

#include "support/bench.hpp"

namespace gantry::bench {

/// The version of CCCL that the peers were built with, as "3.0.1".
std::string cccl_version();

void print_header(std::string_view card);
void print_copy_rate(double bytes_per_second);
/// One row for each of our contenders, and the same for each figure.
void print_case(std::string_view name, const case_t& result);
void print_failure(std::string_view name, std::string_view message);

}  // namespace gantry::bench
