#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/runtime_settings.hpp"

namespace troupe::transport::outside {

/// How to run one kind of server. Any string may hold placeholders.
struct preset {
  /// Empty if the endpoint names it, or there is none.
  std::string program;
  /// Where `tools/install` puts it, relative to our own program.
  std::string installed;
  std::string_view how_to_get;
  /// A group is left out if one of its placeholders has no value.
  std::vector<std::vector<std::string>> arguments;
  /// Those that are set already stay as they are, but for the key.
  std::map<std::string, std::string> variables;
  std::string key_variable;
  /// With the one for probes.
  std::uint32_t slots = 0;
  config::outside_protocol protocol = config::outside_protocol::openai;
  config::probe_settings probe;
  /// How the messages begin with which it answers 500 to a request that is at fault.
  std::vector<std::string_view> complaints;
  /// It keeps the cached prefixes of requests apart by their `cache_salt`.
  bool takes_cache_salt = false;
  /// Without a salt: the field that, set to false, keeps a request from reading its cache.
  std::string_view cache_switch;
  /// Its costs can be measured with made-up prompts, at no price.
  bool is_calibrated = false;
};

preset preset_for(const config::runtime_settings& runtime);

/// Finds the program `name` of that kind. Throws `engine::model_error`, which says how to get it,
/// and `why_needed` unless that is empty.
std::filesystem::path require_program(const preset& kind, const std::string& name,
                                      const std::string& why_needed);

} // namespace troupe::transport::outside
