#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::config {

/// Where a model is, as far as its spelling tells.
enum class model_place : std::uint8_t {
  /// A Hugging Face id, or a relative path that reads like one.
  name,
  path,
  s3,
  https,
  /// MLflow's `models:/`.
  registry,
};

model_place place_of_model(std::string_view model);

/// Whether it starts with `s3://`, `https://` or `models:/`.
bool is_model_address(std::string_view model);

/// Throws `config_error` for another scheme, or an address that lacks a part or holds a password.
void check_model_address(std::string_view model);

/// For logs, events and listings: without a URL's query, which may be a signature.
std::string shown_model(std::string_view model);

/// The part of an address that people call the model by.
std::string name_in_address(std::string_view address);

struct registered_model {
  std::string name;
  /// A number, `latest`, or with `is_alias` an alias.
  std::string version;
  bool is_alias = false;
};

/// Throws `config_error`.
registered_model parse_registered_model(std::string_view address);

} // namespace troupe::config
