#include "transport/outside/engine_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "config/sha256.hpp"
#include "transport/curl/url.hpp"
#include "transport/json/json_text.hpp"
#include "transport/outside/gguf_shape.hpp"
#include "transport/outside/placeholders.hpp"

namespace troupe::transport::outside {
namespace {

using config::runtime_kind;

struct engine_size {
  std::uint32_t slots = 0;
  /// Of each slot. Absent: as the engine sees fit.
  std::optional<std::uint64_t> context;
  std::uint64_t weight_bytes = 0;
};

std::uint64_t bytes_beyond(std::uint64_t total, std::uint64_t part) {
  return total - std::min(total, part);
}

/// llama.cpp takes the memory for all its slots at the start, and would take the model's whole
/// context whatever the grant. Slots are given up before a useful context is.
engine_size size_llama_cpp(const engine::replica_spec& spec, std::uint32_t slots) {
  constexpr std::uint64_t working_bytes = std::uint64_t{192} << 20U;
  constexpr std::uint64_t context_step = 256;
  constexpr std::uint64_t useful_context = 4096;
  constexpr std::uint64_t longest_unasked = 32'768;
  if (!spec.source.file) {
    throw engine::model_error(fmt::format(
        "llama.cpp runs GGUF files, and {} has none; convert it, or name another runtime",
        spec.model));
  }
  const gguf_shape shape = read_gguf_shape(*spec.source.file);
  const std::uint64_t trained = shape.context_tokens > 0 ? shape.context_tokens : useful_context;
  if (spec.max_context > trained && shape.context_tokens > 0) {
    throw engine::model_error(fmt::format("max_context is {}, but the model has {}; lower it",
                                          *spec.max_context, trained));
  }
  const std::uint64_t wanted = spec.max_context.value_or(std::min(trained, longest_unasked));
  const std::uint64_t room =
      bytes_beyond(spec.grant.memory_bytes, shape.weight_bytes + working_bytes);
  const std::uint64_t tokens = room / std::max<std::uint64_t>(shape.kv_bytes_per_token, 1);
  if (!spec.runtime.slots) {
    const std::uint64_t each = spec.max_context ? wanted : std::min(wanted, useful_context);
    slots = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(tokens / each, 2, slots));
  }
  const std::uint64_t context = std::min(wanted, tokens / slots / context_step * context_step);
  if (const std::uint64_t least = spec.max_context ? wanted : std::min(wanted, context_step);
      context < least) {
    const std::uint64_t rounded = (least + context_step - 1) / context_step * context_step;
    const std::uint64_t needed =
        shape.weight_bytes + working_bytes + (rounded * slots * shape.kv_bytes_per_token);
    throw engine::model_error(fmt::format(
        "llama.cpp needs {} MiB for this model with {} slots of {} tokens, but the grant is {} "
        "MiB; raise resources.memory, or lower max_context or slots",
        (needed >> 20U) + 1, slots, least, spec.grant.memory_bytes >> 20U));
  }
  return {slots, context, shape.weight_bytes};
}

std::uint64_t bytes_of_files(const std::filesystem::path& path) {
  std::error_code error;
  const auto size_of = [](const std::filesystem::path& file) {
    std::error_code no_file;
    const std::uint64_t size = std::filesystem::file_size(file, no_file);
    return no_file ? 0 : size;
  };
  std::uint64_t total = size_of(path);
  for (std::filesystem::recursive_directory_iterator entry(path, error), end;
       !error && entry != end; entry.increment(error)) {
    total += size_of(entry->path());
  }
  return total;
}

std::filesystem::path files_of(const engine::replica_spec& spec) {
  return spec.source.file.value_or(spec.source.folder);
}

engine_size size_engine(const engine::replica_spec& spec, const preset& kind) {
  const std::uint32_t slots = std::max(spec.runtime.slots.value_or(kind.slots), 1U);
  if (spec.runtime.kind == runtime_kind::llama_cpp) {
    return size_llama_cpp(spec, slots);
  }
  return {slots, spec.max_context, bytes_of_files(files_of(spec))};
}

/// Triton knows a model by its folder, which its own config may name too.
std::string name_at_engine(const engine::replica_spec& spec) {
  if (spec.runtime.kind == runtime_kind::triton) {
    return (std::filesystem::path(spec.model) / "").lexically_normal().parent_path().filename();
  }
  return files_of(spec).empty() ? spec.model : spec.endpoint;
}

std::optional<std::string> value_if(bool has_value, std::string value) {
  return has_value ? std::optional(std::move(value)) : std::nullopt;
}

std::optional<std::string> cache_folder() {
  if (const char* caches = std::getenv("XDG_CACHE_HOME")) {
    return caches;
  }
  if (const char* home = std::getenv("HOME")) {
    return fmt::format("{}/.cache", home);
  }
  return std::nullopt;
}

/// Those that an endpoint may use.
placeholders public_values(const engine::replica_spec& spec, const server_site& site,
                           const engine_size& size) {
  return {{"port", std::to_string(site.port)},
          {"key", site.key},
          {"model", files_of(spec).empty() ? spec.model : files_of(spec).string()},
          {"name", name_at_engine(spec)},
          {"threads", std::to_string(spec.grant.threads)},
          {"memory_mib", std::to_string(spec.grant.memory_bytes >> 20U)},
          {"slots", std::to_string(size.slots)}};
}

placeholders preset_values(const engine::replica_spec& spec, const server_site& site,
                           const engine_size& size) {
  const auto& adapter = spec.source.adapter;
  const std::uint64_t context = size.context.value_or(0);
  const std::uint64_t room = bytes_beyond(spec.grant.memory_bytes, size.weight_bytes);
  placeholders values = public_values(spec, site, size);
  values.insert({{"context", value_if(context > 0, std::to_string(context))},
                 {"context_of_all_slots", std::to_string(context * size.slots)},
                 {"kv_gib", std::to_string(std::max<std::uint64_t>((room / 2) >> 30U, 1))},
                 {"no_device", value_if(spec.is_cpu_only, "none")},
                 {"adapter", value_if(adapter.has_value(), adapter.value_or(""))},
                 {"base_name", name_at_engine(spec) + (adapter ? "-base" : "")},
                 {"repository", site.repository.string()},
                 {"cache", cache_folder()}});
  return values;
}

void plan_command(engine_plan& plan, const engine::replica_spec& spec, const placeholders& ours,
                  const placeholders& theirs) {
  if (!plan.kind.program.empty()) {
    plan.arguments.push_back(plan.kind.program);
  }
  for (const std::vector<std::string>& group : plan.kind.arguments) {
    const auto has_value = [&](const std::string& each) { return fill(each, ours).has_value(); };
    if (std::ranges::all_of(group, has_value)) {
      for (const std::string& each : group) {
        plan.arguments.push_back(*fill(each, ours));
      }
    }
  }
  for (const std::string& each : spec.runtime.command) {
    plan.arguments.push_back(*fill(each, theirs));
  }
  for (const auto& [name, text] : plan.kind.variables) {
    if (auto value = fill(text, ours); value && std::getenv(name.c_str()) == nullptr) {
      plan.variables[name] = std::move(*value);
    }
  }
  if (!plan.kind.key_variable.empty()) {
    plan.variables[plan.kind.key_variable] = plan.address.key;
  }
  if (spec.is_cpu_only) {
    plan.variables["CUDA_VISIBLE_DEVICES"] = "";
  }
}

std::string remote_key(const std::string& variable) {
  try {
    if (variable.empty()) {
      return {};
    }
    if (std::optional<std::string> key = config::secret_from_environment(variable.c_str())) {
      return std::move(*key);
    }
  } catch (const config::config_error& error) {
    throw engine::model_error(error.what());
  }
  throw engine::model_error(fmt::format(
      "key_env names {}, which is not set for this node; set it, and start the node again",
      variable));
}

std::string within_json_string(std::string_view text) {
  const std::string quoted = json::quote(text);
  return quoted.substr(1, quoted.size() - 2);
}

} // namespace

engine_plan plan_engine(const engine::replica_spec& spec, const server_site& site) {
  const config::runtime_settings& runtime = spec.runtime;
  engine_plan plan{.kind = preset_for(runtime)};
  const engine_size size = size_engine(spec, plan.kind);
  const placeholders values = public_values(spec, site, size);
  const std::string name = name_at_engine(spec);
  const bool counts_rows = plan.kind.protocol == config::outside_protocol::open_inference;

  std::string root;
  if (runtime.kind == runtime_kind::remote) {
    root = runtime.url.substr(0, runtime.url.find_last_not_of('/') + 1);
    plan.address = {root, remote_key(runtime.key_env), name, true};
  } else {
    root = fmt::format("http://127.0.0.1:{}", site.port);
    plan.address = {root + (counts_rows ? "/v2/models/" + url_encode(name) : "/v1"), site.key,
                    name};
    plan_command(plan, spec, preset_values(spec, site, size), values);
  }

  const config::probe_settings probe = runtime.probe.value_or(plan.kind.probe);
  plan.probe_url = root + *fill(probe.path, values, [](auto text) { return url_encode(text); });
  plan.probe_body = *fill(probe.body, values, within_json_string);
  plan.has_probe_slot = size.slots > 1;
  // With a probe of its own, it may not be one that completes text.
  plan.kind.is_calibrated = plan.kind.is_calibrated && !runtime.probe;

  const std::string_view runtime_name = to_string(*runtime.kind);
  plan.facts = {.numerics_id = std::string(runtime_name),
                .max_context = static_cast<std::uint32_t>(size.context.value_or(0)),
                .weight_bytes = size.weight_bytes,
                .threads = spec.grant.threads,
                .weights_id = config::sha256_hex(fmt::format(
                    "{}\n{}\n{}\n{}", runtime_name, runtime.url, spec.model, size.weight_bytes)),
                .runtime = *runtime.kind,
                .slots = std::max(size.slots - 1, 1U),
                .counts_rows = counts_rows};
  return plan;
}

} // namespace troupe::transport::outside
