#pragma once

#include <string>

#include "engine/cpu/system/thread_pool.hpp"
#include "engine/cpu/weights/packed_model.hpp"
#include "engine/ports/rank_channel.hpp"

// A model's `weights_id` is the same on any device, in any format and for any number of ranks.

namespace troupe::engine::cpu {

/// `matrices` is what packing all of them has returned.
std::string weights_id_of(const packed_model& model, const digest& matrices);

/// For those that pack less than the whole, or for another device. Each rank reads its part of the
/// rows.
std::string read_weights_id(const checkpoint& whole, rank_group& group, thread_pool& threads);

} // namespace troupe::engine::cpu
