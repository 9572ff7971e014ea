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

/// Each fills in all of a checkpoint but its family's name, or throws `model_error`.
checkpoint open_llama(const settings& config, const model_source& source);
checkpoint open_mistral(const settings& config, const model_source& source);
checkpoint open_qwen2(const settings& config, const model_source& source);
checkpoint open_qwen3(const settings& config, const model_source& source);
checkpoint open_qwen3_moe(const settings& config, const model_source& source);
checkpoint open_gpt2(const settings& config, const model_source& source);
checkpoint open_smolvlm(const settings& config, const model_source& source);

} // namespace troupe::engine
