#pragma once

#include <memory>
#include <string>

#include "transport/tensors/value.hpp"

namespace troupe::transport::tensors {

/// A JSON object or array. Unlike `json::document` it takes all that Python's `json` writes: `NaN`,
/// `Infinity`, and integers of any length.
class json_tree {
public:
  /// Skips a byte order mark. Throws `engine::request_error`.
  explicit json_tree(std::string body);
  json_tree(const json_tree&) = delete;
  json_tree& operator=(const json_tree&) = delete;
  ~json_tree();

  /// It and all within it live as long as the tree.
  [[nodiscard]] const value& root() const { return root_; }

private:
  class builder;
  /// Each thread keeps one, so that a small body is read without a large allocation.
  static std::unique_ptr<builder>& spare_builder();

  std::string body_;
  std::unique_ptr<builder> builder_;
  value root_;
};

} // namespace troupe::transport::tensors
