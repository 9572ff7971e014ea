#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace troupe::engine::cuda {

/// Owns memory on the current GPU, and pinned memory on the host, until it ends. Neither is
/// cleared. Throws `device_error`.
class allocations {
public:
  /// Gives null for all, so the code that lays a model out also tells what it will take.
  static allocations only_counting() { return allocations(true); }

  allocations() = default;

  template <class Element>
  Element* on_device(std::size_t count) {
    return static_cast<Element*>(take_on_device(count * sizeof(Element)));
  }

  template <class Element>
  std::span<Element> pinned(std::size_t count) {
    auto* first = static_cast<Element*>(take_pinned(count * sizeof(Element)));
    return {first, first != nullptr ? count : 0};
  }

  /// With what the driver rounds up.
  [[nodiscard]] std::size_t device_bytes() const { return device_bytes_; }

private:
  explicit allocations(bool only_counts) : only_counts_(only_counts) {}

  void* take_on_device(std::size_t bytes);
  void* take_pinned(std::size_t bytes);

  bool only_counts_ = false;
  std::size_t device_bytes_ = 0;
  std::vector<std::unique_ptr<void, void (*)(void*)>> owned_;
};

} // namespace troupe::engine::cuda
