#include "transport/store/etcd_server.hpp"

#include <netdb.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <fmt/core.h>

#include "transport/process/find_program.hpp"
#include "transport/store/etcd_members.hpp"
#include "transport/store/record_store.hpp"

namespace troupe::transport::store {
namespace {

/// Silence is counted in probes, not by the clock, so that a pause of this process blames nobody.
constexpr std::uint32_t max_silent_probes = 5;
/// It answers only once it has replayed its log.
constexpr std::uint32_t max_silent_probes_at_start = 60;
constexpr std::chrono::seconds etcd_exit_time{2};

std::filesystem::path find_etcd() {
  if (const auto found = find_program("etcd", ".")) {
    return found->lexically_normal();
  }
  throw store_error(fmt::format(
      "several controllers need the program `etcd`, and it is neither in {} nor on PATH; "
      "`tools/run` installs it, or set `etcd_urls`",
      std::filesystem::read_symlink("/proc/self/exe").parent_path().string()));
}

/// etcd binds no name.
config::host_port numeric_address(const config::host_port& address) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  std::array<char, NI_MAXHOST> host{};
  int error = ::getaddrinfo(address.host.c_str(), nullptr, &hints, &found);
  if (error == 0) {
    error = ::getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
                          NI_NUMERICHOST);
    ::freeaddrinfo(found);
  }
  if (error != 0) {
    throw store_error(fmt::format("cannot resolve {}: {}", address.host, ::gai_strerror(error)));
  }
  return {host.data(), address.port};
}

std::vector<std::string> etcd_arguments(const store_site& site, etcd_entry entry) {
  const config::host_port bound = numeric_address(site.self.listen.value_or(site.self.address));
  std::vector<std::string> arguments{
      "etcd", "--name=" + site.self.name, "--data-dir=" + site.etcd_folder().string(),
      "--listen-client-urls=" + site.client_url(bound),
      "--listen-peer-urls=" + site.peer_url(bound),
      "--advertise-client-urls=" + site.client_url(site.self.address),
      "--initial-advertise-peer-urls=" + site.peer_url(site.self.address),
      "--initial-cluster=" + member_list(site), "--initial-cluster-token=" + site.cluster.name,
      entry == etcd_entry::found_cluster ? "--initial-cluster-state=new"
                                         : "--initial-cluster-state=existing",
      // A lost leader of etcd adds up to three of these to the wait for a lease to run out.
      "--election-timeout=700", "--pre-vote", "--auto-compaction-mode=revision",
      "--auto-compaction-retention=1000", "--snapshot-count=10000", "--logger=zap",
      "--log-level=warn"};
  if (const auto tls = site.access().tls) {
    for (const std::string side : {"--", "--peer-"}) {
      arguments.push_back(side + "client-cert-auth");
      arguments.push_back(side + "trusted-ca-file=" + tls->authority.string());
      arguments.push_back(side + "cert-file=" + tls->own.certificate.string());
      arguments.push_back(side + "key-file=" + tls->own.key.string());
    }
    // A machine may dial from another address than the one that its certificate names.
    arguments.emplace_back("--experimental-peer-skip-client-san-verification");
  }
  return arguments;
}

/// Any `ETCD_` variable would be a setting, a proxy variable would divert its links, and others may
/// hold secrets.
std::vector<std::string> variables_withheld_from_etcd() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (!assignment.starts_with("ETCD_UNSUPPORTED_ARCH=")) {
      names.emplace_back(assignment.substr(0, assignment.find('=')));
    }
  }
  return names;
}

} // namespace

etcd_server::etcd_server(const store_site& site)
    : client_(site.access()),
      probe_url_(site.peer_url(site.self.address) + "/version"),
      log_(site.state_dir / "etcd.log") {
  const std::filesystem::path program = find_etcd();
  const etcd_entry entry = prepare_member(site, client_);
  process_.emplace(
      child_command{.program = program,
                    .arguments = etcd_arguments(site, entry),
                    .withheld_variables = variables_withheld_from_etcd()},
      make_socket_pair().far, [this](std::string_view output) { log_.append(output); },
      [this](const process_end& end) {
        const std::optional<std::string> words = log_.last_words();
        exit_promise_.set_value(end.is_own_doing && words ? end.how + ": " + *words : end.how);
      });
}

etcd_server::~etcd_server() {
  ::kill(process_->pid(), SIGTERM);
  exit_.wait_for(etcd_exit_time);
}

std::optional<std::string> etcd_server::check() {
  if (exit_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    return exit_.get();
  }
  // The peer port answers without a quorum, whose loss no restart would mend.
  const etcd_client::reply reply = client_.get(probe_url_);
  has_answered_ = has_answered_ || reply.status.has_value();
  silent_probes_ = reply.has_timed_out ? silent_probes_ + 1 : 0;
  if (silent_probes_ < (has_answered_ ? max_silent_probes : max_silent_probes_at_start)) {
    return std::nullopt;
  }
  process_->kill();
  return fmt::format("was killed after it had answered none of {} probes", silent_probes_);
}

} // namespace troupe::transport::store
