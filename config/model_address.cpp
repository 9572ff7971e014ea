#include "config/model_address.hpp"

#include <fmt/core.h>

#include "config/config_error.hpp"

namespace troupe::config {
namespace {

constexpr std::string_view registry_scheme = "models:/";

std::string_view after_scheme(std::string_view url) {
  return url.substr(url.find("://") + 3);
}

std::string_view authority_of(std::string_view url) {
  const std::string_view rest = after_scheme(url);
  return rest.substr(0, rest.find_first_of("/?#"));
}

} // namespace

model_place place_of_model(std::string_view model) {
  if (model.starts_with("s3://")) {
    return model_place::s3;
  }
  if (model.starts_with("https://")) {
    return model_place::https;
  }
  if (model.starts_with(registry_scheme)) {
    return model_place::registry;
  }
  return model.find_first_of("./~") == 0 ? model_place::path : model_place::name;
}

bool is_model_address(std::string_view model) {
  const model_place place = place_of_model(model);
  return place != model_place::name && place != model_place::path;
}

void check_model_address(std::string_view model) {
  const model_place place = place_of_model(model);
  if (place == model_place::registry) {
    parse_registered_model(model);
    return;
  }
  if (place == model_place::path || model.find("://") == std::string_view::npos) {
    return;
  }
  if (authority_of(model).find('@') != std::string_view::npos) {
    throw config_error(
        "its URL holds a user or password, which every operator could read; use a signed URL, or "
        "s3:// with credentials in the environment");
  }
  if (place == model_place::name) {
    throw config_error(
        fmt::format("'{}' is a URL that is not read; use s3://, https://, models:/, a Hugging Face "
                    "id or a path",
                    shown_model(model)));
  }
  if (authority_of(model).empty()) {
    throw config_error(fmt::format("'{}' names no {}", shown_model(model),
                                   place == model_place::s3 ? "bucket" : "host"));
  }
}

std::string shown_model(std::string_view model) {
  const bool may_have_query =
      model.find("://") != std::string_view::npos && place_of_model(model) != model_place::s3;
  return std::string(may_have_query ? model.substr(0, model.find_first_of("?#")) : model);
}

std::string name_in_address(std::string_view address) {
  if (place_of_model(address) == model_place::registry) {
    address.remove_prefix(registry_scheme.size());
    return std::string(address.substr(0, address.find_first_of("/@")));
  }
  std::string path = shown_model(address);
  path.erase(path.find_last_not_of('/') + 1);
  return path.substr(path.rfind('/') + 1);
}

registered_model parse_registered_model(std::string_view address) {
  registered_model model{.name = name_in_address(address)};
  const std::string_view rest = address.substr(registry_scheme.size() + model.name.size());
  model.is_alias = rest.starts_with('@');
  model.version = rest.substr(rest.empty() ? 0 : 1);
  const bool is_number = model.version.find_first_not_of("0123456789") == std::string::npos;
  if (model.name.empty() || model.version.empty() ||
      !(model.is_alias || is_number || model.version == "latest")) {
    throw config_error(
        fmt::format("'{}' names no version of a registered model; use models:/NAME/3, "
                    "models:/NAME/latest or models:/NAME@ALIAS",
                    address));
  }
  return model;
}

} // namespace troupe::config
