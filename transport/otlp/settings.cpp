#include "transport/otlp/settings.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"
#include "config/words.hpp"
#include "transport/curl/url.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::otlp {
namespace {

using config::config_error;
using config::trimmed;

std::map<std::string, std::string> parse_pairs(const std::string& text) {
  std::map<std::string, std::string> pairs;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, ',');) {
    const std::size_t equals = part.find('=');
    const std::string name(trimmed(part.substr(0, equals)));
    if (equals != std::string::npos && !name.empty()) {
      pairs[name] = http::percent_decoded(trimmed(part.substr(equals + 1)));
    } else if (!trimmed(part).empty()) {
      throw config_error("it is not a list of NAME=VALUE, joined by commas");
    }
  }
  return pairs;
}

std::vector<std::string> parse_headers(const std::string& text) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : parse_pairs(text)) {
    lines.push_back(fmt::format("{}: {}", name, value));
    if (std::ranges::any_of(lines.back(), [](unsigned char byte) { return byte < ' '; })) {
      throw config_error("a header holds a control character");
    }
  }
  return lines;
}

std::chrono::milliseconds parse_milliseconds(const std::string& text) {
  constexpr std::uint32_t day = 86'400'000;
  return std::chrono::milliseconds(config::parse_whole_number(text, 1, day));
}

class settings_reader {
public:
  explicit settings_reader(std::function<const char*(const char*)> variable)
      : variable_(std::move(variable)) {}

  settings read() && {
    if (config::lower_case(value_of("OTEL_SDK_DISABLED")) == "true") {
      return {};
    }
    read_.traces = destination_of("TRACES");
    read_.metrics = destination_of("METRICS");
    read_.logs = destination_of("LOGS");
    if (read_.traces || read_.metrics || read_.logs) {
      read_the_rest();
    }
    return std::move(read_);
  }

private:
  [[nodiscard]] std::string value_of(const std::string& name) const {
    const char* value = variable_(name.c_str());
    return std::string(trimmed(value != nullptr ? value : ""));
  }

  /// Calls `use` with the value of a variable that is set. False if that throws.
  bool with(const std::string& name, const std::function<void(const std::string&)>& use) {
    try {
      if (const std::string value = value_of(name); !value.empty()) {
        use(value);
      }
      return true;
    } catch (const config_error& error) {
      const std::string warning = fmt::format("{}: {}", name, error.what());
      if (std::ranges::count(read_.warnings, warning) == 0) {
        read_.warnings.push_back(warning);
      }
      return false;
    }
  }

  std::optional<destination> destination_of(const std::string& signal) {
    const auto name_of = [&](const char* option) {
      const std::string own = fmt::format("OTEL_EXPORTER_OTLP_{}_{}", signal, option);
      return value_of(own).empty() ? fmt::format("OTEL_EXPORTER_OTLP_{}", option) : own;
    };
    const std::string endpoint = name_of("ENDPOINT");
    const std::string chosen = config::lower_case(value_of("OTEL_" + signal + "_EXPORTER"));
    if (value_of(endpoint).empty() ||
        (!chosen.empty() && chosen.find("otlp") == std::string::npos)) {
      return std::nullopt;
    }
    destination found;
    const auto read_url = [&](const std::string& url) {
      if (!parse_http_url(url)) {
        throw config_error("it is no http:// or https:// URL, so nothing is sent there");
      }
      found.url = endpoint.find(signal) != std::string::npos
                      ? url
                      : fmt::format("{}/v1/{}", url.substr(0, url.find_last_not_of('/') + 1),
                                    config::lower_case(signal));
    };
    const auto check_protocol = [](const std::string& name) {
      if (config::lower_case(name) != "http/protobuf") {
        throw config_error("only http/protobuf is built, so nothing is sent");
      }
    };
    const auto read_headers = [&](const std::string& text) { found.headers = parse_headers(text); };
    with(name_of("TIMEOUT"), [&](const auto& text) { found.timeout = parse_milliseconds(text); });
    const bool is_sound = with(endpoint, read_url) && with(name_of("PROTOCOL"), check_protocol) &&
                          with(name_of("HEADERS"), read_headers);
    return is_sound ? std::optional(std::move(found)) : std::nullopt;
  }

  void read_the_rest() {
    with("OTEL_RESOURCE_ATTRIBUTES", [&](const auto& text) { read_.resource = parse_pairs(text); });
    with("OTEL_SERVICE_NAME", [&](const auto& name) { read_.resource["service.name"] = name; });
    with("OTEL_METRIC_EXPORT_INTERVAL",
         [&](const auto& text) { read_.metrics_interval = parse_milliseconds(text); });
    with("OTEL_TRACES_SAMPLER", [&](const auto& name) { read_sampler(config::lower_case(name)); });
  }

  void read_sampler(std::string_view name) {
    constexpr std::string_view prefix = "parentbased_";
    const bool follows_parent = name.starts_with(prefix);
    const std::string_view rule = name.substr(follows_parent ? prefix.size() : 0);
    double ratio = rule == "always_off" ? 0 : 1;
    if (rule == "traceidratio") {
      with("OTEL_TRACES_SAMPLER_ARG",
           [&](const auto& text) { ratio = config::parse_number(text, 0, 1); });
    } else if (rule != "always_on" && rule != "always_off") {
      throw config_error(
          "it is not always_on, always_off or traceidratio, with or without parentbased_");
    }
    read_.sampling = {follows_parent, ratio};
  }

  std::function<const char*(const char*)> variable_;
  settings read_;
};

} // namespace

settings read_settings(const std::function<const char*(const char*)>& variable) {
  return settings_reader(variable).read();
}

} // namespace troupe::transport::otlp
