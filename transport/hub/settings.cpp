#include "transport/hub/settings.hpp"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <optional>

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

/// The first of these variables that is set and not empty.
std::optional<std::string> variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') {
      return value;
    }
  }
  return std::nullopt;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = variable(names).value_or("");
  const auto truths = {"1", "on", "yes", "true"};
  return std::ranges::any_of(
      truths, [&](const char* truth) { return strcasecmp(value.c_str(), truth) == 0; });
}

fs::path home_folder() {
  if (const auto home = variable({"HOME"})) {
    return *home;
  }
  const passwd* user = getpwuid(getuid());
  return user == nullptr ? "/" : user->pw_dir;
}

/// Files of settings and service units pass a leading "~" on as it is.
fs::path path_variable(std::initializer_list<const char*> names, const fs::path& otherwise) {
  const auto value = variable(names);
  if (value && (*value == "~" || value->starts_with("~/"))) {
    return home_folder().string() + value->substr(1);
  }
  return value ? fs::absolute(*value) : otherwise;
}

std::string read_token(const fs::path& hub_home) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) {
    return "";
  }
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or("");
  if (token.empty()) {
    std::ifstream(path_variable({"HF_TOKEN_PATH"}, hub_home / "token")) >> token;
  }
  // It goes into a header, which a line break would end.
  std::erase_if(token, [](unsigned char byte) { return byte <= ' '; });
  return token;
}

std::chrono::seconds read_silence_limit() {
  constexpr std::int64_t longest = 3600;
  std::int64_t limit = 30;
  const std::string text = variable({"HF_HUB_DOWNLOAD_TIMEOUT"}).value_or("");
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return std::chrono::seconds(std::clamp<std::int64_t>(limit, 1, longest));
}

} // namespace

hub_settings hub_settings_from_environment() {
  const fs::path caches = path_variable({"XDG_CACHE_HOME"}, home_folder() / ".cache");
  const fs::path hub_home = path_variable({"HF_HOME"}, caches / "huggingface");
  std::string endpoint = variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return {.cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home / "hub"),
          .endpoint = endpoint,
          .token = read_token(hub_home),
          .is_offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .silence_limit = read_silence_limit()};
}

} // namespace troupe::transport
