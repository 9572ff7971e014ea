#include "tools/sim/fleet/calibration_file.hpp"

#include <cerrno>
#include <cmath>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "tools/flags/usage_error.hpp"
#include "tools/trace/trace.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools::sim {
namespace {

constexpr std::size_t largest_calibration_bytes = 1U << 20U;
/// No engine's steps are outside these, so a file that says so has its units wrong.
constexpr double shortest_step_seconds = 1e-7;
constexpr double longest_step_seconds = 3600;

class calibration_reader {
public:
  explicit calibration_reader(std::filesystem::path file) : file_(std::move(file)) {
    try {
      fields_ = nlohmann::json::parse(text());
    } catch (const nlohmann::json::parse_error& error) {
      reject(fmt::format("is not JSON, from byte {} on", error.byte));
    } catch (const nlohmann::json::out_of_range&) {
      reject("has a number that is too large");
    }
    if (!fields_.is_object()) {
      reject("must be a JSON object, with step_seconds and the other costs at its top level");
    }
  }

  [[noreturn]] void reject(std::string_view fault) const {
    throw usage_error(fmt::format("calibration {} {}", file_.string(), fault));
  }

  [[nodiscard]] double time(const char* key) const {
    const double value = number(key);
    if (std::isnan(value) || value < 0) {
      reject_value(key, "a number of seconds, 0 or more");
    }
    return value;
  }

  [[nodiscard]] std::uint32_t count(const char* key, std::uint32_t lowest) const {
    const double value = number(key);
    if (value != std::floor(value) || value < lowest || value > longest_sequence) {
      reject_value(key, fmt::format("a whole number from {} to {}", lowest, longest_sequence));
    }
    return static_cast<std::uint32_t>(value);
  }

  [[nodiscard]] std::string description() const {
    const auto found = fields_.find("description");
    if (found == fields_.end() || found->is_null()) {
      return file_.filename().string();
    }
    if (!found->is_string()) {
      reject_value("description", "text");
    }
    return found->get<std::string>();
  }

private:
  [[nodiscard]] std::string text() const {
    std::ifstream in(file_, std::ios::binary);
    std::string bytes(largest_calibration_bytes + 1, ' ');
    in.read(bytes.data(), std::ssize(bytes));
    if (!in.is_open() || in.bad()) {
      reject(fmt::format("cannot be read: {}", std::generic_category().message(errno)));
    }
    bytes.resize(static_cast<std::size_t>(in.gcount()));
    if (bytes.size() > largest_calibration_bytes) {
      reject(fmt::format("is larger than the limit of {} bytes", largest_calibration_bytes));
    }
    return bytes;
  }

  /// NaN if it is something else.
  [[nodiscard]] double number(const char* key) const {
    const auto found = fields_.find(key);
    if (found == fields_.end()) {
      reject(fmt::format("lacks {} at its top level", key));
    }
    return found->is_number() ? found->get<double>() : NAN;
  }

  [[noreturn]] void reject_value(const char* key, std::string_view wanted) const {
    const nlohmann::json& value = fields_.at(key);
    // Printing recurses, so a deeply nested value is only named.
    const std::string shown = value.is_structured() ? fmt::format("an {}", value.type_name())
                                                    : transport::printable(value.dump(), 60);
    reject(fmt::format("has {} as {}, which must be {}", shown, key, wanted));
  }

  std::filesystem::path file_;
  nlohmann::json fields_;
};

} // namespace

profile read_calibration(const std::filesystem::path& file) {
  const calibration_reader fields(file);
  profile read{.description = fields.description(),
               .costs = {.step_seconds = fields.time("step_seconds"),
                         .token_seconds = fields.time("token_seconds"),
                         .readout_seconds = fields.time("readout_seconds"),
                         .attended_seconds = fields.time("attended_seconds"),
                         .context_seconds = fields.time("context_seconds"),
                         .step_tokens = fields.count("step_tokens", 2)},
               .kv_blocks = fields.count("kv_blocks", 1),
               .max_context = fields.count("max_context", 2)};

  const std::uint64_t context = read.longest_request();
  const std::uint32_t tokens = read.costs.step_tokens;
  const double shortest =
      read.costs.seconds({.tokens = 1, .context = 1, .attended = 1, .readouts = 1});
  const double longest = read.costs.seconds(
      {.tokens = tokens, .context = context, .attended = tokens * context, .readouts = 1});
  if (shortest < shortest_step_seconds || longest > longest_step_seconds) {
    fields.reject(
        fmt::format("gives steps of {:g} to {:g} s, but they must take from {:g} to {:g} s; give "
                    "costs in seconds",
                    shortest, longest, shortest_step_seconds, longest_step_seconds));
  }
  return read;
}

} // namespace troupe::tools::sim
