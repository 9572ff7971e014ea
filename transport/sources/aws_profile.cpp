#include "transport/sources/aws_profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "config/words.hpp"
#include "engine/types/model_source.hpp"
#include "transport/download/variables.hpp"

namespace troupe::transport {
namespace {

using config::trimmed;
using ini_section = std::map<std::string, std::string>;

/// Adds the keys that `values` lacks. False if the file has no such section.
bool read_section(const std::filesystem::path& file, const std::string& name, ini_section& values) {
  std::ifstream input(file);
  bool is_inside = false;
  bool is_found = false;
  bool is_nested = false;
  for (std::string line; std::getline(input, line);) {
    const std::string_view text = trimmed(line);
    const auto equals = text.find('=');
    if (text.starts_with('[')) {
      is_inside = trimmed(text.substr(1, text.find(']') - 1)) == name;
      is_found = is_found || is_inside;
      is_nested = false;
    } else if (is_inside && equals != std::string::npos &&
               (!is_nested || line.find_first_of(" \t") != 0)) {
      // A key without a value opens a block of indented ones, which are for one service.
      is_nested = equals + 1 == text.size();
      values.emplace(trimmed(text.substr(0, equals)), trimmed(text.substr(equals + 1)));
    }
  }
  return is_found;
}

ini_section read_profile() {
  const auto chosen = first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  const std::string name = chosen.value_or("default");
  const auto folder = home_folder() / ".aws";
  const auto credentials = path_variable({"AWS_SHARED_CREDENTIALS_FILE"}, folder / "credentials");
  const auto settings = path_variable({"AWS_CONFIG_FILE"}, folder / "config");
  ini_section values;
  const bool has_credentials = read_section(credentials, name, values);
  const bool has_settings = read_section(settings, "profile " + name, values) ||
                            (name == "default" && read_section(settings, name, values));
  if (chosen && !has_credentials && !has_settings) {
    throw engine::model_error(fmt::format("AWS_PROFILE is '{}', but neither {} nor {} has that one",
                                          name, credentials.string(), settings.string()));
  }
  return values;
}

} // namespace

aws_profile aws_profile_from_environment() {
  ini_section file = read_profile();
  const auto setting = [&](std::initializer_list<const char*> names, const char* key) {
    return std::string(trimmed(first_variable(names).value_or(file[key])));
  };
  // The three must be of one identity.
  if (first_variable({"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"})) {
    std::erase_if(file, [](const auto& entry) { return entry.first.starts_with("aws_"); });
  }
  aws_profile profile{
      .access_key = setting({"AWS_ACCESS_KEY_ID"}, "aws_access_key_id"),
      .secret_key = setting({"AWS_SECRET_ACCESS_KEY"}, "aws_secret_access_key"),
      .session_token = setting({"AWS_SESSION_TOKEN"}, "aws_session_token"),
      .region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region"),
      .endpoint = setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url"),
      .authorities = setting({"AWS_CA_BUNDLE"}, "ca_bundle")};
  if (profile.access_key.empty() != profile.secret_key.empty()) {
    throw engine::model_error(
        "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set, in the environment or the "
        "profile; set both, or neither for a public bucket");
  }
  if (std::ranges::any_of(profile.access_key + profile.session_token,
                          [](unsigned char byte) { return byte < ' '; })) {
    throw engine::model_error(
        "AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN holds a line break; copy it again as one line");
  }
  return profile;
}

} // namespace troupe::transport
