#pragma once

#include <span>
#include <string>

#include "cluster/types/request_record.hpp"
#include "cluster/types/usage.hpp"

namespace troupe::transport::admin {

std::string encode_usage(const cluster::usage_query& query, const cluster::usage_report& report);

std::string encode_request(const cluster::request_record& record, const std::string& node);

/// The first of some results of `encode_request`, with the ids of the others and what is missing.
std::string encode_request_match(std::span<const std::string> latest_first,
                                 std::span<const cluster::missing_part> missing);

} // namespace troupe::transport::admin
