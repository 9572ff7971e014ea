#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::config {

enum class device_choice : std::uint8_t { automatic, cpu };

enum class quantize_choice : std::uint8_t { none, int8 };

/// One model, served under one name.
struct endpoint_settings {
  std::string name;
  /// A Hugging Face id with an optional `@revision`, or a folder.
  std::string model;
  std::uint32_t replicas = 1;
  device_choice device = device_choice::automatic;
  quantize_choice quantize = quantize_choice::none;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
  /// Absent: derived from the memory at hand.
  std::optional<std::uint32_t> kv_blocks;
};

/// The last part of the model's path without its revision, with `-` for what a name cannot hold.
std::string default_endpoint_name(std::string_view model);

// Each of these throws `config_error`, with a text that is to follow the name of the flag or key.

/// A name is safe in a URL's path and in a header.
std::string parse_endpoint_name(std::string_view text);
std::uint32_t parse_replicas(std::string_view text);
device_choice parse_device(std::string_view text);
quantize_choice parse_quantize(std::string_view text);
std::uint32_t parse_max_context(std::string_view text);
std::uint32_t parse_kv_blocks(std::string_view text);

} // namespace troupe::config
