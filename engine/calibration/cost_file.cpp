#include "engine/calibration/cost_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <xxhash.h>
#include <nlohmann/json.hpp>

namespace troupe::engine {
namespace {

/// Raise it when the benchmark changes, so that its earlier results are not used.
constexpr int benchmark_version = 1;

constexpr std::array<std::pair<const char*, double step_costs::*>, 5> cost_keys{{
    {"step_seconds", &step_costs::step_seconds},
    {"token_seconds", &step_costs::token_seconds},
    {"readout_seconds", &step_costs::readout_seconds},
    {"attended_seconds", &step_costs::attended_seconds},
    {"context_seconds", &step_costs::context_seconds},
}};

} // namespace

cost_file::cost_file(calibration_site site, replica_facts facts, const benchmark_room& room)
    : site_(std::move(site)),
      facts_(std::move(facts)),
      step_tokens_(room.step_tokens),
      subject_(fmt::format("benchmark {}; weights {}; {}; {}; threads {}; step {}; context {}",
                           benchmark_version, facts_.weights_id, facts_.numerics_id, site_.hardware,
                           facts_.threads, room.step_tokens,
                           std::min(room.max_context, room.blocks * block_tokens))) {
  if (site_.folder) {
    path_ = *site_.folder /
            fmt::format("{:016x}.costs.json", XXH64(subject_.data(), subject_.size(), 0));
  }
}

std::optional<step_costs> cost_file::read() const {
  constexpr std::uintmax_t most_bytes = 16 << 10;
  constexpr double most_seconds = 3600;
  std::error_code unreadable;
  if (!path_ || std::filesystem::file_size(*path_, unreadable) > most_bytes) {
    return std::nullopt;
  }
  try {
    const nlohmann::json stored = nlohmann::json::parse(std::ifstream(*path_));
    step_costs costs{.step_tokens = step_tokens_};
    bool is_sound = stored.at("subject").get<std::string>() == subject_;
    for (const auto& [key, cost] : cost_keys) {
      costs.*cost = stored.at(key).get<double>();
      is_sound = is_sound && costs.*cost >= 0 && costs.*cost < most_seconds;
    }
    return is_sound && costs.token_seconds > 0 ? std::optional(costs) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void cost_file::write(const step_costs& costs) const {
  if (!path_) {
    return;
  }
  nlohmann::ordered_json stored;
  stored["description"] =
      fmt::format("{}, measured on {} with {} and {} thread{}", site_.model, site_.hardware,
                  facts_.numerics_id, facts_.threads, facts_.threads == 1 ? "" : "s");
  for (const auto& [key, cost] : cost_keys) {
    stored[key] = costs.*cost;
  }
  stored["step_tokens"] = costs.step_tokens;
  stored["kv_blocks"] = facts_.kv_blocks;
  stored["max_context"] = facts_.max_context;
  stored["subject"] = subject_;

  // Replicas that start together finish their benchmarks together.
  const std::filesystem::path partial = fmt::format("{}.{}.partial", path_->string(), gettid());
  std::error_code failure;
  std::filesystem::create_directories(path_->parent_path(), failure);
  std::ofstream file(partial);
  file << stored.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
  file.close();
  if (file) {
    std::filesystem::rename(partial, *path_, failure);
  } else {
    failure.assign(errno, std::generic_category());
  }
  if (failure) {
    spdlog::warn("the next start will measure its step costs again ({}: {})", path_->string(),
                 failure.message());
    std::filesystem::remove(partial, failure);
  }
}

} // namespace troupe::engine
