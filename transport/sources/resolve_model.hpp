#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/types/model_source.hpp"
#include "transport/download/progress.hpp"
#include "transport/formats/model_files.hpp"
#include "transport/hub/repository.hpp"
#include "transport/sources/inventory.hpp"

namespace troupe::transport {

/// There is nothing at a model's path on this machine.
class model_absent : public engine::model_error {
public:
  using model_error::model_error;
};

struct model_request {
  /// A path, an address, or a Hugging Face id with an optional `:FILE` and `@revision`.
  std::string model;
  /// Its `file` and `quantization` come from `model`.
  model_wishes wishes;
  /// Present: `model` is a Hugging Face id, and means this commit whatever it says.
  std::optional<std::string> commit;
  /// Keeps what the model has in Troupe's cache. Null: that is kept only during the call.
  std::shared_ptr<engine::cache_lease> lease;
  /// May be empty.
  repository_lender lender;
  /// An address means what it meant last time, and is absent if the cache no longer has that.
  bool spares_server = false;
};

/// What a model has of one repository of the hub.
struct repository_share {
  std::string id;
  std::string commit;
  std::vector<std::string> names;
};

struct resolved_model {
  /// Its paths are absolute. An encoder may lack its `file`, and an MLflow model has the runtime
  /// `mlflow`, whatever its flavors.
  engine::model_source source;
  model_layout layout;
  /// Of all its files, those of an adapter's base too.
  std::uint64_t bytes = 0;
  /// Present if it is from the Hugging Face hub.
  std::optional<std::string> commit;
  /// Its own, and that of an adapter's base.
  std::vector<repository_share> repositories;
  /// Resolving it gives this model again. Of an address, it is in the cache.
  std::filesystem::path path;
};

/// Finds a model's files, downloads those that its runtime needs and the caches lack, and unpacks
/// an archive. A PEFT LoRA adapter brings its base model. A Hugging Face id that is wholly cached
/// costs no network request, unless a branch or tag is named: `@main` asks for the newest revision.
///
/// Blocks until done. Throws `engine::model_error`.
resolved_model resolve_model(const model_request& request, const progress_listener& on_progress);

/// Has this path stand in for the address whenever its server is not to be asked, or cannot be.
void note_address(const model_store& store, const std::string& address,
                  std::optional<config::runtime_kind> runtime, const std::filesystem::path& path);

} // namespace troupe::transport
