#include "transport/isolation/worker_environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "config/address.hpp"
#include "transport/isolation/path_shield.hpp"

namespace troupe::transport {
namespace {

constexpr auto allowed_names = std::to_array<std::string_view>({"PATH",
                                                                "HOME",
                                                                "USER",
                                                                "LOGNAME",
                                                                "LANG",
                                                                "LANGUAGE",
                                                                "TZ",
                                                                "TERM",
                                                                "NO_COLOR",
                                                                "LD_LIBRARY_PATH",
                                                                "LD_PRELOAD",
                                                                "GLIBC_TUNABLES",
                                                                "SSL_CERT_FILE",
                                                                "SSL_CERT_DIR",
                                                                "CURL_CA_BUNDLE",
                                                                "REQUESTS_CA_BUNDLE",
                                                                "ASAN_OPTIONS",
                                                                "LSAN_OPTIONS",
                                                                "TSAN_OPTIONS",
                                                                "UBSAN_OPTIONS"});

constexpr auto allowed_prefixes = std::to_array<std::string_view>(
    {"TROUPE_", "LC_", "XDG_", "MALLOC_", "HF_", "CUDA_", "NVIDIA_", "NCCL_", "ROCR_", "HIP_",
     "UCX_", "RDMAV_", "IBV_", "MLX5_", "GGML_", "VLLM_"});

constexpr auto proxy_names =
    std::to_array<std::string_view>({"http_proxy", "https_proxy", "all_proxy", "no_proxy",
                                     "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"});

constexpr auto secret_words = std::to_array<std::string_view>(
    {"_KEY_", "_KEYS_", "_TOKEN_", "_SECRET_", "_PASSWORD_", "_CREDENTIALS_"});

constexpr std::array thread_variables{
    "OMP_NUM_THREADS",     "MKL_NUM_THREADS",   "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "LOKY_MAX_CPU_COUNT"};

bool may_inherit(const std::string& name, std::string_view value, bool is_remote) {
  if (std::ranges::count(proxy_names, name) > 0) {
    const bool has_password = value.find('@') != std::string_view::npos;
    return is_remote || !has_password;
  }
  const std::string words = "_" + name + "_";
  const auto is_in_name = [&](auto word) { return words.find(word) != std::string::npos; };
  const auto begins_name = [&](auto prefix) { return name.starts_with(prefix); };
  return (std::ranges::count(allowed_names, name) > 0 ||
          std::ranges::any_of(allowed_prefixes, begins_name)) &&
         std::ranges::none_of(secret_words, is_in_name);
}

/// Our own engine finds its GPU by UUID, and NCCL is faster if it sees those of the other ranks.
void point_at_gpus(child_command& command, const engine::replica_spec& spec) {
  if (spec.grant.gpus.empty() && !spec.is_cpu_only) {
    return;
  }
  if (spec.runtime.kind != config::runtime_kind::troupe || spec.grant.gpus.empty()) {
    std::string& visible = command.variables["CUDA_VISIBLE_DEVICES"] = "";
    for (const engine::gpu_grant& gpu : spec.grant.gpus) {
      visible += (visible.empty() ? "" : ",") + gpu.uuid;
    }
    return;
  }
  // The node has read any numbers in CUDA_VISIBLE_DEVICES in this order.
  command.variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  // Otherwise NCCL listens on a fixed port for diagnostics, and prefers any device to loopback.
  command.variables.try_emplace("NCCL_RAS_ENABLE", "0");
  if (config::names_loopback(spec.site.host)) {
    command.variables.try_emplace("NCCL_SOCKET_IFNAME", "=lo");
  }
}

std::filesystem::path path_from(const char* variable, std::filesystem::path otherwise = {}) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : std::move(otherwise);
}

} // namespace

void scrub_environment(child_command& command, const engine::replica_spec& spec,
                       const std::map<std::string, std::string>& env) {
  const bool is_remote = spec.runtime.kind == config::runtime_kind::remote;
  command.inherits_environment = false;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string name(assignment.substr(0, assignment.find('=')));
    const std::string_view value = assignment.substr(std::min(name.size() + 1, assignment.size()));
    const bool is_withheld = std::ranges::count(command.withheld_variables, name) > 0;
    if ((is_remote && name == spec.runtime.key_env) ||
        (!is_withheld && may_inherit(name, value, is_remote))) {
      command.variables.try_emplace(name, value);
    }
  }
  if (spec.runtime.kind == config::runtime_kind::media) {
    // Otherwise any client could fill the log with odd files.
    command.variables.try_emplace("VIPS_WARNING", "0");
  }
  for (const char* name : thread_variables) {
    command.variables[name] = std::to_string(spec.grant.threads);
  }
  point_at_gpus(command, spec);
  for (const auto& [name, value] : env) {
    command.variables[name] = value;
  }
}

void withhold_secrets(child_command& command, const engine::replica_spec& spec) {
  const std::filesystem::path home = path_from("HOME", "/nonexistent");
  const std::filesystem::path caches = path_from("XDG_CACHE_HOME", home / ".cache");
  const std::filesystem::path hub = path_from("HF_HOME", caches / "huggingface");
  std::vector<std::filesystem::path>& withheld = command.withheld_paths;
  withheld.insert(withheld.end(),
                  {path_from("XDG_STATE_HOME", home / ".local/state") / "troupe",
                   path_from("HF_TOKEN_PATH", hub / "token"), hub / "stored_tokens",
                   path_from("AWS_SHARED_CREDENTIALS_FILE", home / ".aws"), home / ".aws",
                   home / ".mlflow/credentials", home / ".netrc", home / ".ssh"});

  const engine::model_source& source = spec.source;
  command.granted_paths = {source.folder, source.file.value_or(""), source.adapter.value_or("")};

  // It cannot make these itself where their parents are sealed.
  const std::filesystem::path ours = path_from("TROUPE_CACHE_DIR", caches / "troupe");
  std::error_code ignored;
  std::filesystem::create_directories(ours / "workers", ignored);
  const auto given = command.variables.find("XDG_CACHE_HOME");
  if (path_shield::hinders(withheld,
                           given != command.variables.end() ? given->second : caches.native())) {
    command.variables.try_emplace("TROUPE_CACHE_DIR", ours);
    command.variables.try_emplace("HF_HOME", hub);
    command.variables["XDG_CACHE_HOME"] = ours / "workers";
  }
}

} // namespace troupe::transport
