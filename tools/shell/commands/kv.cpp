#include <algorithm>
#include <array>
#include <stdexcept>
#include <tuple>

#include <fmt/core.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

std::string in_binary_units(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) {
    bytes /= 1024;
  }
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, units.at(unit));
}

column bytes_column(std::string title, std::string_view key, const std::string& suffix = "") {
  const auto cell = [=](const json& entry) {
    const json& bytes = at(entry, key);
    return fragment{bytes.is_number() ? in_binary_units(bytes.get<double>()) + suffix : ""};
  };
  return {std::move(title), cell, alignment::right};
}

column error_below() {
  const auto cell = [](const json& entry) { return fragment{text_at(entry, "error"), tone::bad}; };
  return {"", cell, alignment::below};
}

bool is_under_way(const json& transfer) {
  const std::string state = text_at(transfer, "state");
  return state != "done" && state != "failed" && state != "cancelled";
}

fragment transfer_ends(const json& transfer) {
  return {fmt::format("{} → {}", text_at(transfer, "sender"), text_at(transfer, "receiver"))};
}

fragment transfer_state(const json& transfer) {
  const std::string state = text_at(transfer, "state");
  if (state == "failed" || state == "revoking") {
    return {state, tone::bad};
  }
  return {state, is_under_way(transfer) ? tone::good : tone::faint};
}

fragment transfer_progress(const json& transfer) {
  return {fmt::format("{}/{}", number_at(transfer, "blocks_moved"), number_at(transfer, "blocks"))};
}

std::vector<column> pool_columns() {
  return {text_column("POOL", "replica"),      text_column("NODE", "node"),
          text_column("ROLE", "role"),         number_column("BLOCKS", "blocks"),
          bytes_column("EACH", "block_bytes"), number_column("REQUESTS", "requests"),
          number_column("IN", "inbound"),      number_column("OUT", "outbound"),
          number_column("CACHE", "cache"),     number_column("FREE", "free")};
}

std::vector<column> link_columns() {
  return {text_column("LINK OF", "replica"),
          text_column("PEER", "peer"),
          text_column("TRANSPORT", "transport"),
          bytes_column("SENT", "bytes_sent"),
          bytes_column("RECEIVED", "bytes_received"),
          bytes_column("SPEED", "bytes_per_second", "/s"),
          error_below()};
}

std::vector<column> transfer_columns() {
  return {text_column("TRANSFER", "id"),
          {"SENDER → RECEIVER", transfer_ends},
          text_column("PURPOSE", "purpose"),
          {"STATE", transfer_state},
          {"BLOCKS", transfer_progress, alignment::right},
          error_below()};
}

/// `part` of a replica's entry, as a row that also says whose it is.
json row_of(const json& replica, const json& part) {
  json row = part.is_object() ? part : json::object();
  for (const char* key : {"replica", "node", "role"}) {
    row[key] = at(replica, key);
  }
  return row;
}

json pool_rows(const json& replicas) {
  json rows = json::array();
  for (const json& replica : replicas) {
    rows.push_back(row_of(replica, at(replica, "pool")));
  }
  return rows;
}

json rows_at(const json& replicas, std::string_view key) {
  json rows = json::array();
  for (const json& replica : replicas) {
    for (const json& part : at(replica, key)) {
      rows.push_back(row_of(replica, part));
    }
  }
  return rows;
}

/// One row for each transfer, those under way first. Where its two sides differ, the row is that of
/// the side that still holds blocks, or else knows of an error, or else receives.
json transfer_rows(const json& replicas) {
  const auto weight = [](const json& side) {
    return std::tuple(is_under_way(side), !at(side, "error").is_null(),
                      at(side, "direction") == "inbound");
  };
  json::array_t rows;
  for (json& side : rows_at(replicas, "transfers")) {
    const auto row = std::ranges::find_if(
        rows, [&](const json& other) { return at(other, "id") == at(side, "id"); });
    if (row == rows.end()) {
      rows.push_back(side);
      continue;
    }
    if (weight(side) > weight(*row)) {
      row->swap(side);
    }
    if (at(*row, "error").is_null()) {
      (*row)["error"] = at(side, "error");
    }
  }
  std::ranges::stable_partition(rows, is_under_way);
  return rows;
}

word_list pool_owner_names(const name_query& query) {
  word_list names = names_of<all_endpoints>(query);
  const word_list replicas = names_of<all_replicas>(query);
  names.insert(names.end(), replicas.begin(), replicas.end());
  return names;
}

json pools_of(const session& shell, const arguments& given) {
  json replicas = shell.api.get("/kv");
  const std::optional<std::string> name = given.find("ENDPOINT|REPLICA");
  if (!name) {
    return replicas;
  }
  json named = json::array();
  for (const json& replica : replicas) {
    if (text_at(replica, "endpoint") == *name || text_at(replica, "replica") == *name) {
      named.push_back(replica);
    }
  }
  if (named.empty()) {
    const word_list known = pool_owner_names({shell, given, ""});
    if (std::ranges::find(known, *name) == known.end()) {
      throw std::runtime_error(fmt::format("there is no endpoint or replica '{}'{}", *name,
                                           suggest(*name, known, "; `replicas` lists them")));
    }
  }
  return named;
}

void show_kv(session& shell, const arguments& given) {
  const json replicas = pools_of(shell, given);
  if (shell.wants_json) {
    print_json(replicas);
    return;
  }
  print_list(shell, pool_rows(replicas), pool_columns(), "replicas with a worker");
  print_section(rows_at(replicas, "links"), link_columns());
  print_section(transfer_rows(replicas), transfer_columns());
}

} // namespace

std::vector<command> kv_commands() {
  return {{"kv",
           "Show the KV pools, their blocks' owners, links and transfers",
           show_kv,
           {{"[ENDPOINT|REPLICA]", "Only those of this endpoint or replica", pool_owner_names}}}};
}

} // namespace troupe::tools::shell
