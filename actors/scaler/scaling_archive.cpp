#include "actors/scaler/scaling_archive.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include "transport/files/durable_file.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::actors {
namespace {

namespace fs = std::filesystem;

constexpr const char* extension = ".load";

} // namespace

scaling_archive::scaling_archive(std::optional<fs::path> folder,
                                 const std::optional<std::string>& sole_endpoint)
    : folder_(std::move(folder)) {
  if (!folder_) {
    return;
  }
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator(*folder_, missing)) {
    const std::string name = file.stem();
    if (file.extension() != extension || sole_endpoint.value_or(name) != name) {
      continue;
    }
    filed_.insert(name);
    try {
      const auto bytes = transport::read_file_if_any(file).value_or(std::vector<char>());
      memories_[name] = transport::wire::decode_scaling_memory(bytes);
    } catch (const std::exception& error) {
      spdlog::warn("cannot read {}, so forecasts start anew: {}", file.string(), error.what());
    }
  }
}

scaling_archive::~scaling_archive() {
  writer_.reset();
  write_latest();
}

std::map<std::string, cluster::scaling_memory> scaling_archive::read() const {
  const std::scoped_lock lock(mutex_);
  return memories_;
}

void scaling_archive::keep_only(std::map<std::string, cluster::scaling_memory> memories) {
  const std::scoped_lock lock(mutex_);
  memories_ = std::move(memories);
  if (!folder_ || std::exchange(has_news_, true)) {
    return;
  }
  if (!writer_) {
    writer_ = std::make_unique<work_queue>(work_queue::settings{.thread_name = "troupe-load-log"});
  }
  std::ignore = writer_->try_push(0, [this] { write_latest(); });
}

void scaling_archive::write_latest() {
  std::unique_lock lock(mutex_);
  if (!folder_ || !std::exchange(has_news_, false)) {
    return;
  }
  const std::map<std::string, cluster::scaling_memory> memories = memories_;
  lock.unlock();
  try {
    fs::create_directories(*folder_);
    for (const auto& [name, memory] : memories) {
      transport::replace_file(*folder_ / (name + extension),
                              transport::wire::encode_scaling_memory(memory));
      filed_.insert(name);
    }
    std::erase_if(filed_, [&](const std::string& name) {
      return !memories.contains(name) && fs::remove(*folder_ / (name + extension));
    });
  } catch (const std::exception& error) {
    spdlog::warn("cannot save the endpoints' past load, which forecasts need: {}", error.what());
  }
}

} // namespace troupe::actors
