#pragma once

#include <cstdint>

#include "engine/model/checkpoint.hpp"
#include "engine/model/files/settings.hpp"

namespace troupe::engine {

/// Bounds on a config's sizes: far above any real model's, and low enough that the products which
/// count rows fit in 32 bits.
namespace size_limit {
inline constexpr std::uint32_t layers = 1U << 10U;
inline constexpr std::uint32_t heads = 1U << 10U;
inline constexpr std::uint32_t head_size = 1U << 10U;
inline constexpr std::uint32_t experts = 1U << 12U;
inline constexpr std::uint32_t width = 1U << 18U;
inline constexpr std::uint32_t vocabulary = 1U << 24U;
/// A float holds every position up to here exactly.
inline constexpr std::uint32_t context = 1U << 24U;
} // namespace size_limit

/// One line for each `model_type`, with the function that opens it. The list both declares those
/// functions and fills the table in which they are looked up.
#define TROUPE_MODEL_FAMILIES(FAMILY) \
  FAMILY("gpt2", open_gpt2)           \
  FAMILY("idefics3", open_smolvlm)    \
  FAMILY("llama", open_llama)         \
  FAMILY("mistral", open_mistral)     \
  FAMILY("qwen2", open_qwen2)         \
  FAMILY("qwen3", open_qwen3)         \
  FAMILY("qwen3_moe", open_qwen3_moe) \
  FAMILY("smolvlm", open_smolvlm)

/// Fills in all of a checkpoint but its family's name, or throws `model_error`.
using family_opener = checkpoint(const settings& config, const model_source& source);

// NOLINTNEXTLINE(bugprone-macro-parentheses): `opener` is a declarator.
#define TROUPE_DECLARE_FAMILY(model_type, opener) family_opener opener;
TROUPE_MODEL_FAMILIES(TROUPE_DECLARE_FAMILY)
#undef TROUPE_DECLARE_FAMILY

} // namespace troupe::engine
