#include "transport/hub/settings.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <initializer_list>
#include <optional>

#include "transport/download/variables.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = first_variable(names).value_or("");
  const auto truths = {"1", "on", "yes", "true"};
  return std::ranges::any_of(
      truths, [&](const char* truth) { return strcasecmp(value.c_str(), truth) == 0; });
}

std::string read_token(const fs::path& hub_home) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) {
    return "";
  }
  std::string token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or("");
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
  const std::string text = first_variable({"HF_HUB_DOWNLOAD_TIMEOUT"}).value_or("");
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return std::chrono::seconds(std::clamp<std::int64_t>(limit, 1, longest));
}

} // namespace

hub_settings hub_settings_from_environment() {
  const fs::path caches = path_variable({"XDG_CACHE_HOME"}, home_folder() / ".cache");
  const fs::path hub_home = path_variable({"HF_HOME"}, caches / "huggingface");
  std::string endpoint = first_variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return {.cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home / "hub"),
          .endpoint = endpoint,
          .token = read_token(hub_home),
          .is_offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .silence_limit = read_silence_limit()};
}

} // namespace troupe::transport
