#include "engine/model/lora_adapter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <utility>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "engine/model/files/row_readers.hpp"

namespace troupe::engine {
namespace {

constexpr std::uint32_t max_rank = 1U << 16U;

std::string saved_name(const std::string& name) {
  return "base_model.model." + name;
}

/// The fields that are handled, that matter in training only, or whose effect shows in which
/// tensors were saved. PEFT adds a field for each new variant, so any other must be unset.
constexpr auto understood_fields = std::to_array<std::string_view>({
    "alpha_pattern",
    "auto_mapping",
    "base_model_name_or_path",
    "bias",
    "eva_config",
    "exclude_modules",
    "fan_in_fan_out",
    "inference_mode",
    "init_lora_weights",
    "layers_pattern",
    "layers_to_transform",
    "lora_alpha",
    "lora_dropout",
    "megatron_core",
    "modules_to_save",
    "peft_type",
    "peft_version",
    "qalora_group_size",
    "r",
    "rank_pattern",
    "revision",
    "runtime_config",
    "target_modules",
    "task_type",
    "use_rslora",
});

settings checked_config(const std::filesystem::path& file) {
  settings config(file);
  if (config.text("peft_type") != "LORA") {
    config.refuse("peft_type", "only LORA adapters are supported");
  }
  if (config.text("task_type").value_or("CAUSAL_LM") != "CAUSAL_LM") {
    config.refuse("task_type", "only CAUSAL_LM adapters are supported");
  }
  config.refuse_if_null({"lora_alpha"});
  constexpr std::string_view way_out =
      "that is not supported; merge the adapter with PEFT's merge_and_unload and serve the result";
  for (const std::string& key : config.keys()) {
    if (config.is_set(key) && std::ranges::count(understood_fields, key) == 0) {
      config.refuse(key, way_out);
    }
  }
  // Other initializations, such as PiSSA, also rewrite the base weights.
  if (config.is_text("init_lora_weights")) {
    const auto kind = config.text("init_lora_weights");
    if (kind != "gaussian" && kind != "eva" && kind != "orthogonal") {
      config.refuse("init_lora_weights", way_out);
    }
  }
  return config;
}

/// The first key that, as a regular expression, matches the last parts of the module's name.
std::optional<std::string> matching_key(const settings& patterns, const std::string& module) {
  for (const std::string& key : patterns.keys()) {
    const std::string pattern = "^(.*\\.)?(" + key + ")$";
    int error = 0;
    PCRE2_SIZE error_offset = 0;
    const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), 0, &error,
                      &error_offset, nullptr),
        pcre2_code_free);
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    const int outcome = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(module.data()),
                                    module.size(), 0, 0, match.get(), nullptr);
    if (outcome >= 0) {
      return key;
    }
    if (outcome != PCRE2_ERROR_NOMATCH) {
      patterns.refuse(key, "its key is not a usable regular expression");
    }
  }
  return std::nullopt;
}

std::uint32_t rank_of(const settings& config, const std::string& module) {
  const std::uint32_t usual = config.whole("r", 1, max_rank).value_or(8);
  const settings patterns = config.section("rank_pattern");
  const auto key = matching_key(patterns, module);
  return key ? patterns.whole(*key, 1, max_rank).value_or(usual) : usual;
}

float scale_of(const settings& config, const std::string& module, std::uint32_t rank) {
  const double usual = config.number("lora_alpha").value_or(8);
  const settings patterns = config.section("alpha_pattern");
  const auto key = matching_key(patterns, module);
  const double alpha = key ? patterns.number(*key).value_or(usual) : usual;
  const bool stabilized = config.flag("use_rslora").value_or(false);
  return static_cast<float>(alpha / (stabilized ? std::sqrt(rank) : rank));
}

/// In two loops, since -O2 vectorizes only one that leaves no remainder.
[[gnu::noinline]] void add_scaled(float* __restrict sum, const float* __restrict values,
                                  float factor, std::size_t count) {
  const std::size_t in_runs = count / 16 * 16;
  for (std::size_t index = 0; index < in_runs; ++index) {
    sum[index] += factor * values[index];
  }
  for (std::size_t index = in_runs; index < count; ++index) {
    sum[index] += factor * values[index];
  }
}

/// scale * left right, of [rows][rank] and [rank][columns]. The factors are read at first use.
class low_rank_update {
public:
  low_rank_update(weight_tensor left, weight_tensor right, float scale)
      : left_(std::move(left)), right_(std::move(right)), scale_(scale) {}

  void add_to_row(std::size_t row, std::span<float> out) {
    std::call_once(loaded_, [this] {
      left_values_ = read_all_rows(left_);
      right_values_ = read_all_rows(right_);
    });
    const std::size_t rank = right_.rows;
    for (std::size_t term = 0; term < rank; ++term) {
      add_scaled(out.data(), &right_values_[term * out.size()],
                 scale_ * left_values_[row * rank + term], out.size());
    }
  }

private:
  weight_tensor left_;
  weight_tensor right_;
  float scale_;
  std::once_flag loaded_;
  std::vector<float> left_values_;
  std::vector<float> right_values_;
};

} // namespace

lora_adapter::lora_adapter(const std::filesystem::path& folder)
    : config_(checked_config(folder / "adapter_config.json")),
      tensors_(open_safetensors(folder, "adapter_model"),
               "adapter_config.json with its base model") {}

bool lora_adapter::changes(const std::string& module) const {
  return std::ranges::any_of(
      std::array{".weight", ".base_layer.weight", ".lora_A.weight", ".lora_embedding_A"},
      [&](const char* part) { return tensors_.has(saved_name(module + part)); });
}

const stored_tensor* lora_adapter::take_if_present(const std::string& name,
                                                   const std::vector<std::uint64_t>& shape) {
  return tensors_.has(saved_name(name)) ? &tensors_.take(saved_name(name), shape) : nullptr;
}

const stored_tensor* lora_adapter::take_replacement(const std::string& name,
                                                    const std::vector<std::uint64_t>& shape) {
  if (const stored_tensor* copy = take_if_present(name, shape)) {
    return copy;
  }
  return take_if_present(std::string(name).insert(name.rfind('.'), ".base_layer"), shape);
}

const stored_tensor* lora_adapter::take_base_layer(const std::string& module,
                                                   const std::vector<std::uint64_t>& shape) {
  return take_if_present(module + ".base_layer.weight", shape);
}

weight_tensor lora_adapter::merge(const std::string& module, weight_tensor weight) {
  const std::string stem = saved_name(module);
  const bool is_embedding = tensors_.has(stem + ".lora_embedding_A");
  if (!is_embedding && !tensors_.has(stem + ".lora_A.weight")) {
    return weight;
  }
  const std::uint32_t rows = weight.rows;
  const std::uint32_t columns = weight.columns;
  const std::uint32_t rank = rank_of(config_, module);
  weight_tensor left;
  weight_tensor right;
  if (is_embedding) {
    // An embedding has a row for each input, so its update is the transpose of B A.
    left = read_transposed(tensors_.take(stem + ".lora_embedding_A", {rank, rows}), rows, rank);
    right =
        read_transposed(tensors_.take(stem + ".lora_embedding_B", {columns, rank}), rank, columns);
  } else {
    // fan_in_fan_out tells how the base weight is stored, which `weight` has undone already.
    left = read_as_stored(tensors_.take(stem + ".lora_B.weight", {rows, rank}), rows, rank);
    right = read_as_stored(tensors_.take(stem + ".lora_A.weight", {rank, columns}), rank, columns);
  }
  const auto update = std::make_shared<low_rank_update>(std::move(left), std::move(right),
                                                        scale_of(config_, module, rank));
  return {
      rows, columns,
      [update, read_base = std::move(weight.read_row)](std::uint32_t row, std::span<float> out) {
        read_base(row, out);
        update->add_to_row(row, out);
      }};
}

} // namespace troupe::engine
