#include "engine/model/files/tensor_stock.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "engine/model/refusal.hpp"

namespace troupe::engine {

tensor_stock::tensor_stock(tensor_archive archive, std::string shapes_from)
    : archive_(std::move(archive)), shapes_from_(std::move(shapes_from)) {}

const stored_tensor& tensor_stock::take(const std::string& name,
                                        const std::vector<std::uint64_t>& shape) {
  const auto found = archive_.tensors.find(name);
  if (found == archive_.tensors.end()) {
    refuse_file(archive_.path, fmt::format("the tensor {} is missing; check that {} belongs to "
                                           "these weights",
                                           name, shapes_from_));
  }
  const stored_tensor& stored = found->second;
  if (!stored.type) {
    refuse_file(stored.file->path(),
                fmt::format("the tensor {} has the type {}, but only BF16, F16 and F32 are "
                            "supported; use the unquantized model",
                            name, abridged(stored.type_name)));
  }
  if (stored.shape != shape) {
    refuse_file(stored.file->path(),
                fmt::format("the tensor {} has the shape [{}], but {} calls for [{}]", name,
                            abridged(fmt::format("{}", fmt::join(stored.shape, ", "))),
                            shapes_from_, fmt::join(shape, ", ")));
  }
  taken_.insert(name);
  return stored;
}

void tensor_stock::leave_out(std::string_view prefix) {
  for (const auto& [name, stored] : archive_.tensors) {
    if (name.starts_with(prefix)) {
      taken_.insert(name);
    }
  }
}

void tensor_stock::refuse_leftovers(const std::vector<std::string_view>& harmless_endings) const {
  for (const auto& entry : archive_.tensors) {
    const std::string& name = entry.first;
    const auto ends_name = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!taken_.contains(name) && std::ranges::none_of(harmless_endings, ends_name)) {
      refuse_file(entry.second.file->path(),
                  fmt::format("the tensor {} has no place in the text generation model that {} "
                              "describes, and leaving it out could change the result",
                              abridged(name), shapes_from_));
    }
  }
}

} // namespace troupe::engine
