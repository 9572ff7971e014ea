#pragma once

#include <utility>

#include "transport/formats/file_source.hpp"

namespace troupe::transport {

/// It follows links, and does not list what tools leave beside a model, such as `.git`.
class local_folder : public file_source {
public:
  explicit local_folder(std::filesystem::path path) : path_(std::move(path)) {}

  bool has(const std::string& name) override;
  std::vector<std::string> list(std::size_t max_depth) override;
  std::filesystem::path fetch(const std::vector<std::string>& /*names*/) override { return path_; }

private:
  std::filesystem::path path_;
};

} // namespace troupe::transport
