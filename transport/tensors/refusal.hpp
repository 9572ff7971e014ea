#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "config/words.hpp"
#include "engine/types/request_error.hpp"
#include "engine/types/signature.hpp"
#include "transport/tensors/value.hpp"

namespace troupe::transport::tensors {

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw engine::request_error(engine::request_fault::invalid, "",
                              fmt::format(message, std::forward<Arguments>(arguments)...));
}

// These are for messages, so they show only the start of what is long.
std::string shown(std::string_view text);
std::string shown(const value& data);
std::string listed(std::span<const std::string_view> names);
std::string listed(std::span<const engine::field_spec> fields);

using config::counted;

} // namespace troupe::transport::tensors
