#include "transport/kv/ucx_context.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace troupe::transport::kv {
namespace {

/// UCX's settings: those of the environment, and ours.
class ucx_settings {
public:
  ucx_settings() {
    check(ucx().config_read(nullptr, nullptr, &handle_), "cannot read the UCX_* variables");
  }
  ucx_settings(const ucx_settings&) = delete;
  ucx_settings& operator=(const ucx_settings&) = delete;
  ~ucx_settings() { ucx().config_release(handle_); }

  [[nodiscard]] const ucp_config_t* handle() const { return handle_; }

  void insist(const std::string& name, const std::string& value) {
    check(ucx().config_modify(handle_, name.c_str(), value.c_str()),
          fmt::format("cannot set UCX_{} to {}", name, value));
  }

  /// The variable UCX_`scope``name` wins. UCX 1.13 knows a transport's setting only without its
  /// scope, and later ones only with it. Each may refuse the other spelling.
  void prefer(const std::string& scope, const std::string& name, const std::string& value) {
    if (std::getenv(("UCX_" + scope + name).c_str()) != nullptr) {
      return;
    }
    ucx().config_modify(handle_, (scope + name).c_str(), value.c_str());
    if (!scope.empty()) {
      ucx().config_modify(handle_, name.c_str(), value.c_str());
    }
  }

private:
  ucp_config_t* handle_ = nullptr;
};

ucp_context_h start_ucx(const host_network& network, std::optional<std::uint16_t> port,
                        std::uint64_t features, bool has_gpu) {
  ucx_settings settings;
  // The receiver reads, or copies what it is sent. A sender's write could not be revoked.
  settings.insist("RNDV_SCHEME", "get_zcopy");
  settings.insist("PROTO_ENABLE", "n");

  settings.prefer("", "NET_DEVICES", network.devices);
  // A POSIX segment is named by a descriptor's number, so a stale address would open another file.
  // Whoever reaches a TCP port can write to this process, and on loopback that is every user.
  const std::string nearby = has_gpu ? "sysv,cma,cuda_copy,cuda_ipc" : "sysv,cma";
  settings.prefer("", "TLS", network.is_loopback() && !port ? nearby : "^posix");
  // Without these, an endpoint that survives its peer uses neither shared memory nor CMA.
  settings.prefer("", "MM_ERROR_HANDLING", "y");
  settings.prefer("CMA_", "MEMORY_INVALIDATE", "y");
  // The pool is registered once. A cache of registrations would need hooks in mmap and madvise.
  settings.prefer("", "RCACHE_ENABLE", "n");
  settings.prefer("IB_", "REG_METHODS", "direct");
  // Otherwise UCX's own thread has to wake a transport before its first message.
  settings.prefer("", "ADAPTIVE_PROGRESS", "n");

  // A peer that does not answer must not hold up the others.
  settings.prefer("TCP_", "CONN_NB", "y");
  // Each segment costs system calls on both sides. At 64K, TCP is a third slower.
  settings.prefer("TCP_", "TX_SEG_SIZE", "512K");
  settings.prefer("TCP_", "RX_SEG_SIZE", "512K");
  if (network.address.ss_family == AF_INET6) {
    settings.prefer("TCP_", "AF_PRIO", "inet6");
  }
  if (port) {
    settings.prefer("TCP_", "PORT_RANGE", std::to_string(*port));
  }

  const ucp_params_t parameters{.field_mask = UCP_PARAM_FIELD_FEATURES,
                                .features = features | UCP_FEATURE_WAKEUP};
  ucp_context_h context = nullptr;
  check(ucx().init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, settings.handle(), &context),
        "cannot start UCX; check UCX_TLS and UCX_NET_DEVICES against `ucx_info -d`");
  return context;
}

} // namespace

ucx_context::ucx_context(const host_network& network, std::optional<std::uint16_t> port,
                         engine::pool_memory pool)
    : pool_(pool), handle_(nullptr, ucx().cleanup) {
  handle_.reset(start_ucx(network, port, is_for_ranks() ? UCP_FEATURE_TAG : UCP_FEATURE_AM,
                          pool_.gpu.has_value()));
  ucp_context_attr_t supported{.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
  check(ucx().context_query(handle(), &supported), "cannot ask UCX for its memory types");
  const bool is_beyond_ucx =
      pool_.gpu && (supported.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) == 0;
  is_staged_ = is_beyond_ucx || pool_.start == nullptr;
  if (is_beyond_ucx && pool_.access == nullptr) {
    throw link_error(
        fmt::format("the KV pool is on GPU {}, and this UCX cannot reach GPU memory; "
                    "install one that was built with CUDA",
                    *pool_.gpu));
  }
}

ucx_context::~ucx_context() {
  if (registration_ != nullptr) {
    ucx().mem_unmap(handle(), registration_);
  }
}

std::set<std::string> ucx_context::transports() const {
  std::set<std::string> names;
  for (const std::string& line :
       printed_lines([&](std::FILE* stream) { ucx().context_print_info(handle(), stream); })) {
    if (line.find(" resource ") != std::string::npos) {
      names.insert(transport_in(line));
    }
  }
  return names;
}

bool ucx_context::has_pinning_device() const {
  static constexpr std::array<std::string_view, 7> harmless{"self", "tcp",       "sysv",    "posix",
                                                            "cma",  "cuda_copy", "cuda_ipc"};
  const std::set<std::string> opened = transports();
  // A list that we cannot read could hold anything.
  return opened.empty() || std::ranges::any_of(opened, [](const std::string& name) {
           return std::ranges::find(harmless, name) == harmless.end();
         });
}

void ucx_context::register_pool() {
  if (registration_ != nullptr || is_staged_) {
    return;
  }
  const ucp_mem_map_params_t memory{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                  UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                  UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                    .address = pool_.start,
                                    .length = pool_.block_bytes * pool_.blocks,
                                    .memory_type = memory_type()};
  ucp_mem_h registration = nullptr;
  check(ucx().mem_map(handle(), &memory, &registration),
        fmt::format("cannot register the KV pool's {} bytes with UCX; for RDMA, `ulimit -l` must "
                    "allow that much",
                    memory.length));
  registration_ = registration;
}

ucp_request_param_t ucx_context::block_request(void* user_data) const {
  ucp_request_param_t request{};
  request.op_attr_mask =
      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  if (!is_staged_) {
    request.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
  }
  request.user_data = user_data;
  request.memory_type = memory_type();
  request.memh = registration_;
  return request;
}

ucs_memory_type_t ucx_context::memory_type() const {
  return pool_.gpu && !is_staged_ ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
}

} // namespace troupe::transport::kv
