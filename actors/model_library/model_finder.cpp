#include "actors/model_library/model_finder.hpp"

#include <fmt/core.h>

#include "actors/model_library/find_model.hpp"
#include "cluster/models/peer_claims.hpp"
#include "config/model_address.hpp"
#include "engine/model/checkpoint.hpp"
#include "transport/console/status_line.hpp"
#include "transport/hub/names.hpp"

namespace troupe::actors {
namespace {

namespace fs = std::filesystem;
using cluster::fetched_model;

std::uint64_t size_of(const engine::weight_tensor& matrix) {
  return std::uint64_t{matrix.rows} * matrix.columns;
}

/// Norms, biases and routers are too small to count.
std::uint64_t count_parameters(const engine::checkpoint& model) {
  std::uint64_t count = size_of(model.token_embedding);
  count += model.output ? size_of(*model.output) : 0;
  for (const engine::layer_weights& layer : model.layers) {
    count += size_of(layer.query.weight) + size_of(layer.key.weight) + size_of(layer.value.weight);
    count += size_of(layer.attention_output.weight);
    for (const engine::feed_forward_weights& block : layer.feed_forward) {
      count += size_of(block.up.weight) + size_of(block.down.weight);
      count += block.gate ? size_of(block.gate->weight) : 0;
    }
  }
  return count;
}

fetched_model measure(const transport::resolved_model& found) {
  fetched_model model{.source = found.source, .file_bytes = found.bytes};
  if (model.source.runtime == config::runtime_kind::troupe) {
    model.parameters = count_parameters(engine::open_checkpoint(model.source));
  }
  return model;
}

fetched_model measure(const engine::model_source& source) {
  const bool is_counted = source.runtime == config::runtime_kind::troupe;
  return measure(
      transport::resolved_model{.source = source, .bytes = is_counted ? 0 : file_bytes_of(source)});
}

} // namespace

class model_finder::job {
public:
  job(const settings& finder, const cluster::fetch_order& order, const std::stop_token& stop)
      : finder_(finder), order_(order), stop_(stop) {}

  fetched_model operator()(cluster::find_any /*task*/) const {
    if (finder_.known && finder_.known->edition == order_.edition) {
      return measure(finder_.known->source);
    }
    try {
      return find_by_name();
    } catch (const transport::model_absent&) {
      const auto copy = finder_.exchange != nullptr ? notes_.recall(subject_) : std::nullopt;
      if (!copy || !fs::exists(*copy)) {
        throw;
      }
      fetched_model model = shelve(open_model(*copy, order_.runtime, {}, stop_), false);
      model.is_remembered = true;
      return model;
    }
  }

  fetched_model operator()(const cluster::find_version& task) const {
    if (transport::is_commit(task.version)) {
      return shelve(open_model(order_.edition.model, order_.runtime, task.version, stop_), false);
    }
    std::string cause;
    try {
      fetched_model own = find_by_name();
      if (own.version == task.version) {
        return own;
      }
      cause = ", since what it finds there itself is different";
    } catch (const transport::model_absent&) {
      // That is what copies are for, and needs no words.
      cause.clear();
    } catch (const engine::model_error& error) {
      cause = fmt::format(", since it cannot use it itself: {}", error.what());
    }
    fetched_model model = copy_from_peer(task);
    model.notice = fmt::format("has copied {} from node {}{}", label_, task.holder, cause);
    return model;
  }

  fetched_model operator()(const cluster::prepare_model& task) const {
    fetched_model model = task.model;
    prepare_source(model.source, task.need, stop_);
    return model;
  }

private:
  [[nodiscard]] fetched_model find_by_name() const {
    return shelve(open_model(order_.edition.model, order_.runtime, {}, stop_),
                  cluster::is_path(order_.edition));
  }

  [[nodiscard]] fetched_model shelve(const transport::resolved_model& found,
                                     bool is_original) const {
    fetched_model model = measure(found);
    if (finder_.exchange == nullptr) {
      return model;
    }
    if (found.commit) {
      model.version = *found.commit;
      return model;
    }
    std::map<fs::path, std::string> stamps;
    for (const auto& [name, file] : found.layout.files) {
      if (is_original && !name.ends_with('/')) {
        stamps[file] = transport::stamp_of(file);
      }
    }
    const transport::inventory inventory =
        take_inventory(found.layout, label_, store_, stoppable_printer(stop_));
    model.version = finder_.exchange->shelve(inventory, found.layout, std::move(stamps));
    model.is_original = is_original;
    return model;
  }

  [[nodiscard]] fetched_model copy_from_peer(const cluster::find_version& task) const {
    const transport::inventory inventory = finder_.exchange->copy(
        {task.version, task.holder, label_}, store_, stoppable_printer(stop_));
    const fs::path copy = assemble_model(inventory, store_);
    fetched_model model = measure(open_model(copy, order_.runtime, {}, stop_));
    transport::model_layout blobs;
    for (const transport::inventory_item& item : inventory.items) {
      blobs.files[item.name] = store_.blob(item.key());
    }
    model.version = finder_.exchange->shelve(inventory, blobs, {});
    notes_.note(subject_, copy);
    return model;
  }

  const settings& finder_;
  const cluster::fetch_order& order_;
  const std::stop_token& stop_;
  std::string label_ = config::shown_model(order_.edition.model);
  std::string subject_ = source_key(order_.edition);
  transport::model_store store_ = transport::model_store::from_environment();
  transport::model_store notes_{finder_.folder};
};

cluster::fetch_result model_finder::run(const cluster::fetch_order& order,
                                        const std::stop_token& stop) const {
  constexpr std::size_t longest_message = 4000;
  try {
    return std::visit(job(settings_, order, stop), order.task);
  } catch (const transport::model_absent& error) {
    return cluster::fetch_failure{error.what(), true};
  } catch (const std::exception& error) {
    return cluster::fetch_failure{transport::printable(error.what(), longest_message)};
  }
}

} // namespace troupe::actors
