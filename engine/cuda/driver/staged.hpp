#pragma once

#include <algorithm>
#include <span>

#include "engine/cuda/driver/gpu.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine::cuda {

/// An array at a fixed place on the GPU, which graphs can name, and its pinned twin on the host. It
/// carries one copy between two calls of `gpu::finish`.
template <class Element>
class staged {
public:
  staged(allocations& memory, std::size_t capacity)
      : host_(memory.pinned<Element>(capacity)), device_(memory.on_device<Element>(capacity)) {}

  [[nodiscard]] Element* on_device() const { return device_; }
  [[nodiscard]] std::size_t capacity() const { return host_.size(); }

  void send(const gpu& device, std::span<const Element> values) const {
    invariant(values.size() <= capacity(), "a staged array has room for all that it is sent");
    std::ranges::copy(values, host_.begin());
    send_first(device, values.size());
  }

  /// For values that are made in place.
  [[nodiscard]] std::span<Element> on_host() const { return host_; }

  void send_first(const gpu& device, std::size_t count) const {
    if (count > 0) {
      device.upload(std::as_bytes(host_.first(count)), device_);
    }
  }

  /// The result is filled by the next `gpu::finish`.
  [[nodiscard]] std::span<const Element> fetch(const gpu& device, std::size_t count) const {
    invariant(count <= capacity(), "no more is fetched than a staged array holds");
    device.download(device_, std::as_writable_bytes(host_.first(count)));
    return host_.first(count);
  }

private:
  std::span<Element> host_;
  Element* device_;
};

} // namespace troupe::engine::cuda
