#include "transport/store/etcd_log.hpp"

#include <nlohmann/json.hpp>

namespace troupe::transport::store {
namespace {

/// It warns every few seconds for as long as another member is away.
constexpr std::size_t max_etcd_log_bytes = 4U << 20U;

} // namespace

void etcd_log::append(std::string_view output) {
  if (bytes_ == 0 || bytes_ > max_etcd_log_bytes) {
    std::error_code ignored;
    std::filesystem::rename(file_, file_.string() + ".old", ignored);
    stream_ = std::ofstream(file_);
    bytes_ = 0;
  }
  stream_ << output << std::flush;
  bytes_ += output.size();
}

std::optional<std::string> etcd_log::last_words() const {
  std::optional<std::string> words;
  std::ifstream lines(file_);
  for (std::string line; bytes_ > 0 && std::getline(lines, line);) {
    auto entry = nlohmann::json::parse(line, nullptr, false);
    if (entry.is_object() && (entry["level"] == "fatal" || entry["level"] == "panic")) {
      words = entry[entry.contains("error") ? "error" : "msg"].dump();
    } else if (!words && (line.starts_with("panic: ") || line.starts_with("flag provided"))) {
      words = line;
    }
  }
  return words;
}

} // namespace troupe::transport::store
