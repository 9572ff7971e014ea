#include <algorithm>
#include <exception>

#include <fmt/format.h>

#include "config/address.hpp"
#include "tools/doctor/checks.hpp"
#include "transport/kv/ucx_survey.hpp"
#include "transport/process/find_program.hpp"

namespace troupe::tools::doctor {
namespace {

finding check_ucx(const config::node_settings& node) {
  try {
    const std::string host = config::transfer_host(node);
    return {"ucx", fmt::format("at {}, its transports are {}", host,
                               fmt::join(transport::kv::ucx_transports(host), ", "))};
  } catch (const std::exception& error) {
    return {"ucx", error.what(), verdict::warning,
            "until that is mended, KV blocks are computed again and a replica has only one rank"};
  }
}

finding check_program(const std::string& name, const char* folder, verdict without,
                      const char* fix) {
  if (const auto program = transport::find_program(name, folder)) {
    return {name, program->lexically_normal()};
  }
  return {name, "it is neither beside troupe nor on PATH", without, fix};
}

} // namespace

bool runs_etcd(const config::cluster_settings& cluster, const config::node_settings& node) {
  return node.controller && cluster.etcd_urls.empty() &&
         std::ranges::count(cluster.nodes, true, &config::node_settings::controller) > 1;
}

findings check_software(const config::cluster_settings& cluster,
                        const config::node_settings& node) {
  findings all{check_ucx(node), check_program("uv", "uv/bin", verdict::warning,
                                              "MLflow models need it; run `tools/install uv`")};
  if (runs_etcd(cluster, node)) {
    all.push_back(check_program("etcd", ".", verdict::problem,
                                "install etcd 3.4 or later, or set etcd_urls"));
  }
  return all;
}

} // namespace troupe::tools::doctor
