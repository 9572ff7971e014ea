#include "tools/cli/doctor_command.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "config/config_file.hpp"
#include "tools/cli/node_command.hpp"
#include "tools/doctor/checks.hpp"
#include "transport/console/one_line.hpp"

namespace troupe::tools {
namespace {

std::string_view name_of(doctor::verdict state) {
  constexpr std::array<std::string_view, 3> names{"ok", "warning", "problem"};
  return names.at(static_cast<std::size_t>(state));
}

void print_as_text(const doctor::findings& all) {
  for (const auto& [topic, found, state, fix] : all) {
    fmt::print("{:<8} {:<10} {}\n", name_of(state), topic, transport::one_line(found));
    if (!fix.empty()) {
      fmt::print("{:<19} {}\n", "", transport::one_line(fix));
    }
  }
}

void print_as_json(const doctor::findings& all) {
  auto list = nlohmann::ordered_json::array();
  for (const auto& [topic, found, state, fix] : all) {
    list.push_back({{"topic", topic},
                    {"state", name_of(state)},
                    {"found", found},
                    {"fix", fix.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(fix)}});
  }
  fmt::print("{}\n", list.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

} // namespace

bool run_doctor(const doctor_command& arguments) {
  config::cluster_settings cluster;
  config::node_settings node;
  if (!arguments.node.file.empty()) {
    cluster = config::load_config_file(arguments.node.file).cluster;
    node = find_own_entry(cluster, arguments.node);
  } else {
    const config::serve_settings usual;
    node.http = {usual.host, usual.port};
  }
  doctor::findings all;
  for (const doctor::findings& part :
       {doctor::check_machine(node), doctor::check_software(cluster, node),
        doctor::check_network(cluster, node)}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  (arguments.wants_json ? print_as_json : print_as_text)(all);
  return std::ranges::count(all, doctor::verdict::problem, &doctor::finding::state) == 0;
}

} // namespace troupe::tools
