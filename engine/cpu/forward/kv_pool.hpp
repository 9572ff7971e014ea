#pragma once

#include <algorithm>
#include <cstddef>

#include "engine/cpu/system/mapping.hpp"
#include "engine/cpu/weights/packed_model.hpp"

namespace troupe::engine::cpu {

/// The memory of the KV cache, as [block][layer][KV head] pages. A block is contiguous, and takes
/// up memory from its first write until it is discarded.
class kv_pool {
public:
  static std::size_t block_bytes(const packed_model& model) {
    return model.layers.size() * model.shape.kv_heads * page_elements(model.head_width) *
           sizeof(bf16);
  }

  kv_pool(const packed_model& model, std::size_t blocks)
      : kv_heads_(model.shape.kv_heads),
        page_elements_(page_elements(model.head_width)),
        block_bytes_(block_bytes(model)),
        memory_(mapping::anonymous(blocks * block_bytes_)) {}

  [[nodiscard]] bf16* page(block_id block, std::size_t layer, std::size_t kv_head) const {
    return reinterpret_cast<bf16*>(memory_.data() + offset(block)) +
           (((layer * kv_heads_) + kv_head) * page_elements_);
  }

  [[nodiscard]] std::byte* bytes() const { return memory_.data(); }

  void zero(block_id block) const {
    std::fill_n(memory_.data() + offset(block), block_bytes_, std::byte{});
  }

  void discard(block_id block) const { memory_.release({offset(block), block_bytes_}); }

private:
  [[nodiscard]] std::size_t offset(block_id block) const {
    return static_cast<std::size_t>(block) * block_bytes_;
  }

  std::size_t kv_heads_;
  std::size_t page_elements_;
  std::size_t block_bytes_;
  mapping memory_;
};

} // namespace troupe::engine::cpu
