#include "actors/membership/node_memory.hpp"

#include <spdlog/spdlog.h>

#include "transport/files/durable_file.hpp"
#include "transport/wire/membership_messages.hpp"

namespace troupe::actors {

node_memory::node_memory(std::optional<std::filesystem::path> file) : file_(std::move(file)) {
  if (!file_) {
    return;
  }
  writer_ = std::make_unique<work_queue>(work_queue::settings{.thread_name = "troupe-order"});
  try {
    if (const auto bytes = transport::read_file_if_any(*file_)) {
      order_ = std::get<cluster::node_order>(transport::wire::decode_membership(*bytes).value());
    }
  } catch (const std::exception& error) {
    spdlog::warn("cannot read {}, so this node waits for a leader: {}", file_->string(),
                 error.what());
  }
}

std::optional<cluster::node_order> node_memory::last_order() const {
  const std::scoped_lock lock(mutex_);
  return order_;
}

void node_memory::remember(const cluster::node_order& order) {
  const std::scoped_lock lock(mutex_);
  order_ = order;
  if (writer_ && !is_write_queued_) {
    is_write_queued_ = writer_->try_push(0, [this] { write_latest(); });
  }
}

void node_memory::write_latest() {
  std::unique_lock lock(mutex_);
  is_write_queued_ = false;
  const cluster::node_order order = order_.value_or(cluster::node_order{});
  lock.unlock();
  try {
    transport::replace_file(file_.value_or(""), transport::wire::encode_membership(order));
  } catch (const std::exception& error) {
    spdlog::warn("cannot save the leader's order, which a restart would need: {}", error.what());
  }
}

} // namespace troupe::actors
