#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport::outside {

/// By name. Absent: it is known, but has no value for this replica.
using placeholders = std::map<std::string, std::optional<std::string>, std::less<>>;

/// Replaces each `{name}` of lower-case letters and underscores, once, and turns `{{name}}` into
/// `{name}`. Other braces stay, so JSON needs no care. Absent if one has no value. Throws
/// `engine::model_error` for an unknown one.
std::optional<std::string> fill(std::string_view text, const placeholders& values,
                                const std::function<std::string(std::string_view)>& escape = {});

} // namespace troupe::transport::outside
