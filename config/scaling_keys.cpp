#include "config/scaling_keys.hpp"

#include <functional>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/keys.hpp"
#include "config/replica_counts.hpp"
#include "config/runtime_keys.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

using range_parser = replica_range (*)(std::string_view);

key_rule whole_key(std::string_view name, std::optional<std::uint32_t>& target,
                   std::function<std::uint32_t(std::string_view)> parse) {
  return {name,
          [&target, parse = std::move(parse)](const entry& item) { target = parse(item.digits()); },
          {.type = target ? value::kind::integer : value::kind::null,
           .text = std::to_string(target.value_or(0))}};
}

key_rules range_keys(std::optional<std::uint32_t>& least, std::optional<std::uint32_t>& most,
                     std::uint32_t highest) {
  const auto parse = [highest](std::string_view text) {
    return parse_whole_number(text, 0, highest);
  };
  return {whole_key("min", least, parse), whole_key("max", most, parse)};
}

replica_range read_range(const entry& item, range_parser parse,
                         std::uint32_t highest = max_replicas) {
  if (item.type() == value::kind::integer || item.type() == value::kind::string) {
    return parse(item.scalar());
  }
  if (item.type() != value::kind::table) {
    throw config_error("it must be a whole number or a range; write 2, or { min = 2, max = 8 }");
  }
  std::optional<std::uint32_t> least;
  std::optional<std::uint32_t> most;
  item.read_keys(range_keys(least, most, highest));
  const replica_range range{least.value_or(1), most.value_or(least.value_or(1))};
  if (range.min > range.max) {
    throw config_error(
        fmt::format("min ({}) is above max ({}); lower min, or raise max", range.min, range.max));
  }
  return parse(to_string(range));
}

value written_range(const std::optional<replica_range>& range) {
  if (!range) {
    return {.type = value::kind::null};
  }
  std::optional least = range->min;
  std::optional most = range->max;
  return written_table(range_keys(least, most, 0));
}

key_rule role_key(std::string_view name, std::optional<split_replicas>& split,
                  replica_range split_replicas::*role, range_parser parse) {
  const auto read = [&split, role, parse](const entry& item) {
    split_replicas counts = split.value_or(split_replicas{});
    counts.*role = read_range(item, parse);
    split = counts;
  };
  return {name, read, written_range(split ? std::optional(*split.*role) : std::nullopt)};
}

std::string time_text(const entry& item) {
  const bool is_number = item.type() == value::kind::integer || item.type() == value::kind::real;
  return is_number ? item.number() : item.string();
}

} // namespace

key_rules scaling_keys(endpoint_settings& endpoint) {
  scaling_settings& scaling = endpoint.scaling;
  const bool has_replicas = !endpoint.split && !scaling.concurrency;
  return {
      {"replicas",
       [&endpoint](const entry& item) { endpoint.replicas = read_range(item, parse_replicas); },
       written_range(has_replicas ? std::optional(endpoint.replicas) : std::nullopt)},
      role_key("prefill", endpoint.split, &split_replicas::prefill, parse_prefill_replicas),
      role_key("decode", endpoint.split, &split_replicas::decode, parse_replicas),
      {"concurrency",
       [&scaling](const entry& item) {
         scaling.concurrency = read_range(item, parse_concurrency, max_concurrency);
       },
       written_range(scaling.concurrency)},
      whole_key("concurrency_target", scaling.concurrency_target, parse_concurrency_target),
      {"scale_down_after",
       [&scaling](const entry& item) {
         scaling.scale_down_seconds = parse_scale_down_time(time_text(item));
       },
       {.type = scaling.scale_down_seconds ? value::kind::string : value::kind::null,
        .text = format_seconds(scaling.scale_down_seconds.value_or(1))}},
      whole_key("traffic", scaling.traffic, parse_traffic),
  };
}

key_rule replicas_key(std::optional<replica_range>& replicas) {
  return {"replicas",
          [&replicas](const entry& item) { replicas = read_range(item, parse_replicas); },
          written_range(replicas)};
}

void finish_counts(const entry& table, endpoint_settings& endpoint) {
  const bool has_prefill = table["prefill"].is_present();
  const bool has_decode = table["decode"].is_present();
  const bool has_replicas = table["replicas"].is_present();
  const entry given = table[has_prefill ? "prefill" : "decode"];
  const char* other = has_prefill ? "decode" : "prefill";
  if (table["concurrency"].is_present() && (has_replicas || has_prefill || has_decode)) {
    const char* rival = has_prefill ? "prefill" : "decode";
    table["concurrency"].report(fmt::format("{} is given too; keep only one of the two",
                                            has_replicas ? "replicas" : rival));
  } else if ((has_prefill || has_decode) && has_replicas) {
    given.report("replicas is given too; keep either replicas, or prefill and decode");
  } else if (has_prefill != has_decode && !table[other].is_doubtful()) {
    given.report(fmt::format("{0} is missing, and the two come together; add {0} = 1", other));
  }
  if (endpoint.split) {
    set_split(endpoint, *endpoint.split);
  } else if (endpoint.scaling.concurrency) {
    set_concurrency(endpoint, *endpoint.scaling.concurrency);
  }
}

key_rule machines_key(machine_settings& machines, const std::filesystem::path& folder) {
  const auto read_program = [&machines, folder](const entry& item) {
    machines.command = read_command(item);
    if (machines.command.empty()) {
      return;
    }
    if (std::string& program = machines.command.front(); program.find('/') != std::string::npos) {
      program = path_from(folder, program);
    }
  };
  const auto read_idle_time = [&machines](const entry& item) {
    machines.idle_seconds = parse_scale_down_time(time_text(item));
  };
  const key_rules inner{{"command", read_program}, {"remove_after", read_idle_time}};
  return {"machines", [inner](const entry& table) { table.read_keys(inner); }};
}

std::uint32_t parse_concurrency_target(std::string_view text) {
  return parse_whole_number(text, 1, max_concurrency);
}

double parse_scale_down_time(std::string_view text) {
  constexpr double day = 24 * 3600;
  return parse_seconds(text, 1, day);
}

std::uint32_t parse_traffic(std::string_view text) {
  return parse_whole_number(text, 0, 100);
}

} // namespace troupe::config
