#include "config/endpoint_settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <system_error>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/model_address.hpp"
#include "config/replica_counts.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

constexpr std::size_t max_name_length = 128;
constexpr std::uint32_t max_count = 1U << 24U;
constexpr std::uint32_t max_ranks = 128;
constexpr std::array<std::string_view, 3> device_names{"auto", "cpu", "cuda"};

bool is_name_character(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') ||
         std::string_view("-._~:").find(letter) != std::string_view::npos;
}

/// A URL's path would take dots alone for a step between folders.
bool says_something(std::string_view name) {
  return name.find_first_not_of(".-") != std::string_view::npos;
}

std::string last_part(std::string_view model) {
  if (is_model_address(model)) {
    return name_in_address(model);
  }
  std::error_code failure;
  std::filesystem::path path = model.substr(0, model.find('@'));
  if (std::filesystem::exists(model, failure)) {
    path = std::filesystem::absolute(model, failure).lexically_normal();
  }
  return (path.has_filename() ? path : path.parent_path()).filename();
}

} // namespace

endpoint_settings with_live_keys(endpoint_settings workers, const endpoint_settings& live) {
  const std::optional<replica_range> concurrency = workers.scaling.concurrency;
  workers.targets = live.targets;
  workers.scaling = live.scaling;
  workers.guards = live.guards;
  workers.request_log = live.request_log;
  workers.media.replicas = live.media.replicas;
  workers.media.hosts = live.media.hosts;
  if (workers.split.has_value() == live.split.has_value()) {
    workers.replicas = live.replicas;
    workers.split = live.split;
  } else {
    workers.scaling.concurrency = concurrency;
  }
  return workers;
}

std::string_view to_string(device_choice device) {
  return device_names.at(static_cast<std::size_t>(device));
}

std::string default_endpoint_name(std::string_view model) {
  std::string name;
  for (const char letter : last_part(model)) {
    if (is_name_character(letter)) {
      name += letter;
    } else if (!name.ends_with('-')) {
      name += '-';
    }
  }
  name.resize(std::min(name.size(), max_name_length));
  return says_something(name) ? name : "model";
}

std::string parse_endpoint_name(std::string_view text) {
  if (!says_something(text) || text.size() > max_name_length ||
      !std::ranges::all_of(text, is_name_character)) {
    throw config_error(fmt::format(
        "'{}' is not a URL-safe name; use up to {} letters, digits and any of - . _ ~ :", text,
        max_name_length));
  }
  return std::string(text);
}

replica_range parse_replicas(std::string_view text) {
  return parse_serving_range(text, max_replicas);
}

device_choice parse_device(std::string_view text) {
  const auto* name = std::ranges::find(device_names, text);
  if (name == device_names.end()) {
    throw config_error(fmt::format("'{}' is not a device; use auto, cpu or cuda", text));
  }
  return static_cast<device_choice>(name - device_names.begin());
}

double parse_gpus(std::string_view text) {
  constexpr double least_share = 0.01;
  const double gpus = parse_number(text, 0, max_ranks);
  if ((gpus > 0 && gpus < least_share) || (gpus > 1 && gpus != std::floor(gpus))) {
    throw config_error(
        fmt::format("'{}' is neither a whole number of GPUs nor a share of one, from {} up", text,
                    least_share));
  }
  return gpus;
}

std::uint32_t parse_tensor_parallel(std::string_view text) {
  return parse_whole_number(text, 1, max_ranks);
}

quantize_choice parse_quantize(std::string_view text) {
  if (text == "none") {
    return quantize_choice::none;
  }
  if (text == "int8") {
    return quantize_choice::int8;
  }
  throw config_error(fmt::format("'{}' is not supported; use int8 or none", text));
}

std::uint32_t parse_max_context(std::string_view text) {
  // One token of prompt and one of output.
  return parse_whole_number(text, 2, max_count);
}

std::uint32_t parse_kv_blocks(std::string_view text) {
  return parse_whole_number(text, 1, max_count);
}

} // namespace troupe::config
