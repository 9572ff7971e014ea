#include "actors/model_library/model_exchange.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include <spdlog/spdlog.h>

#include "cluster/models/piece_window.hpp"
#include "config/sha256.hpp"
#include "engine/types/model_source.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::actors {
namespace {

namespace fs = std::filesystem;
namespace wire = transport::wire;
using cluster::piece_window;
using engine::model_error;
using phase = transport::download_progress::phase;

constexpr std::uint32_t largest_piece = 1U << 20U;
constexpr std::uint64_t largest_inventory = 64U << 20U;
constexpr std::size_t most_waiting_pieces = 64;
constexpr std::chrono::milliseconds tick_interval{100};

/// The length of the piece, in a file of the size that it has been given.
std::size_t length_of(const wire::piece_request& request, const wire::model_piece& piece) {
  const std::uint64_t rest = piece.file_size - std::min(request.offset, piece.file_size);
  return std::min<std::uint64_t>({rest, request.length, largest_piece});
}

void read_piece(const fs::path& file, const wire::piece_request& request,
                wire::model_piece& piece) {
  std::error_code failure;
  piece.file_size = fs::file_size(file, failure);
  piece.bytes.resize(failure ? 0 : length_of(request, piece));
  std::ifstream input(file, std::ios::binary);
  input.seekg(static_cast<std::streamoff>(request.offset));
  if (failure || !input.read(piece.bytes.data(), std::ssize(piece.bytes))) {
    piece.bytes.clear();
    piece.refusal = "it can no longer read " + file.string();
  }
}

/// What cannot be read is left for the peer to give.
void copy_own_file(const fs::path& file, const transport::blob_file& output,
                   const std::function<void(std::uint64_t)>& on_copied) {
  std::ifstream input(file, std::ios::binary);
  std::string buffer(largest_piece, '\0');
  for (std::uint64_t offset = 0; input; on_copied(offset)) {
    input.read(buffer.data(), std::ssize(buffer));
    output.write(offset, std::string_view(buffer).substr(0, input.gcount()));
    offset += input.gcount();
  }
}

[[noreturn]] void fail_copy(const model_exchange::copy_order& order, const std::string& cause) {
  throw model_error(fmt::format("cannot copy {} from node {}: {}", order.label, order.holder,
                                transport::printable(cause)));
}

constexpr auto has_changed =
    "its files have changed since they were deployed; restart the endpoint to deploy them anew";

} // namespace

void model_exchange::connect(frame_sender send) {
  const std::scoped_lock lock(mutex_);
  send_ = std::move(send);
}

void model_exchange::receive(const std::string& node, const wire::frame& bytes) {
  std::optional<wire::model_message> message;
  try {
    message = wire::decode_model_message(bytes);
  } catch (const wire::wire_error& error) {
    spdlog::warn("cannot read a piece of a model from node {}: {}", node, error.what());
  }
  if (!message) {
    return;
  }
  if (const auto* request = std::get_if<wire::piece_request>(&*message)) {
    if (!disk_.try_push(1, [this, node, wanted = *request] { answer(node, wanted); })) {
      send(node, wire::model_piece{.ticket = request->ticket, .refusal = "it is too busy"});
    }
    return;
  }
  auto& piece = std::get<wire::model_piece>(*message);
  const std::scoped_lock lock(mutex_);
  const auto place = inboxes_.find(piece.ticket);
  const auto box = place == inboxes_.end() ? nullptr : place->second.lock();
  if (box && box->node == node && box->pieces.size() < most_waiting_pieces) {
    box->pieces.push_back(std::move(piece));
    has_news_.notify_all();
  }
}

void model_exchange::lose(const std::string& node) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [ticket, place] : inboxes_) {
    if (const auto box = place.lock(); box && box->node == node) {
      box->has_lost_link = true;
    }
  }
}

std::string model_exchange::shelve(const transport::inventory& model,
                                   const transport::model_layout& layout,
                                   std::map<fs::path, std::string> stamps) {
  std::string version = version_of(model);
  reshelve(version, [&](shelved_model& entry) {
    entry.lists[version] = to_text(model);
    for (const auto& [hash, file] : files_by_hash(model, layout)) {
      entry.files[hash] = file;
    }
    entry.stamps = std::move(stamps);
  });
  return version;
}

void model_exchange::shelve_list(const std::string& version, const std::string& key,
                                 std::string list, const std::map<std::string, fs::path>& files) {
  reshelve(version, [&](shelved_model& entry) {
    entry.lists[key] = std::move(list);
    entry.files.insert(files.begin(), files.end());
  });
}

void model_exchange::reshelve(const std::string& version,
                              const std::function<void(shelved_model&)>& change) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const shelved_model>& place = shelved_[version];
  shelved_model entry = place ? *place : shelved_model{};
  change(entry);
  place = std::make_shared<shelved_model>(std::move(entry));
}

void model_exchange::offer_only(std::set<std::string> versions) {
  const std::scoped_lock lock(mutex_);
  offered_ = std::move(versions);
}

void model_exchange::keep_only(const std::set<std::string>& versions) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(shelved_, [&](const auto& entry) { return !versions.contains(entry.first); });
}

void model_exchange::check_files(std::function<void(const std::string&)> on_change) {
  std::unique_lock lock(mutex_);
  std::set<std::string> versions = offered_;
  lock.unlock();
  // If the queue is full, a later check will do.
  std::ignore = disk_.try_push(1, [this, versions, on_change = std::move(on_change)] {
    const auto is_stale = [](const auto& file) {
      return transport::stamp_of(file.first) != file.second;
    };
    for (const std::string& version : versions) {
      if (const auto model = find_offered(version);
          model && std::ranges::any_of(model->stamps, is_stale)) {
        on_change(version);
      }
    }
  });
}

transport::inventory model_exchange::copy(const copy_order& order,
                                          const transport::model_store& store,
                                          const transport::progress_listener& on_progress) {
  const std::string text = pull_list(order, order.version, on_progress);
  if (config::sha256_hex(text) != order.version) {
    fail_copy(order, "the list of its files arrived damaged");
  }
  transport::inventory model = transport::parse_inventory(text);
  double needed = 0;
  for (const transport::inventory_item& item : model.items) {
    // Links to one file share its mode.
    if (order.own_files.contains(item.sha256) && !item.is_executable) {
      store.adopt(item.key(), order.own_files.at(item.sha256));
    }
    needed += static_cast<double>(store.bytes_missing(item.key(), item.size));
  }
  store.require_room(needed);
  for (const transport::inventory_item& item : model.items) {
    copy_file(order, item, store, on_progress);
  }
  return model;
}

std::string model_exchange::pull_list(const copy_order& order, const std::string& key,
                                      const transport::progress_listener& on_progress) {
  std::string text;
  const auto take = [&](const wire::model_piece& piece) {
    if (piece.file_size > largest_inventory) {
      fail_copy(order, "the list of its files is too long");
    }
    text.append(piece.bytes.begin(), piece.bytes.end());
  };
  pull(order, key, std::nullopt, 0, take, [&] {
    on_progress({phase::asking, order.label, "its files"});
  });
  return text;
}

void model_exchange::pull_file(const copy_order& order, const transport::inventory_item& item,
                               const transport::blob_file& output,
                               const transport::progress_listener& on_progress) {
  std::uint64_t bytes = std::min(output.size(), item.size);
  const auto take = [&](const wire::model_piece& piece) {
    output.write(piece.offset, {piece.bytes.data(), piece.bytes.size()});
    bytes = piece.offset + piece.bytes.size();
  };
  pull(order, item.sha256, item.size, bytes, take, [&] {
    on_progress({phase::downloading, order.label, item.name, bytes, item.size});
  });
}

void model_exchange::copy_file(const copy_order& order, const transport::inventory_item& item,
                               const transport::model_store& store,
                               const transport::progress_listener& on_progress) {
  const auto report = [&](phase state, std::uint64_t bytes) {
    on_progress({state, order.label, item.name, bytes, item.size});
  };
  const auto completes = [&](const transport::blob_file& output) {
    pull_file(order, item, output, on_progress);
    const bool is_right = item.sha256 == transport::hash_of_file(output.path(), [&](auto read) {
                            report(phase::verifying, read);
                          });
    if (!is_right) {
      output.cut_to(0);
    }
    return is_right;
  };
  const auto complete = [&](const fs::path& partial) {
    const transport::blob_file output(partial);
    if (order.own_files.contains(item.sha256)) {
      copy_own_file(order.own_files.at(item.sha256), output,
                    [&](std::uint64_t bytes) { report(phase::downloading, bytes); });
    }
    // The fault may lie in what an earlier run left, or in a file of its own that has changed.
    const bool was_begun = output.size() > 0;
    if (!completes(output) && !(was_begun && completes(output))) {
      fail_copy(order, has_changed);
    }
  };
  std::ignore = store.obtain({.key = item.key(),
                              .size = item.size,
                              .is_executable = item.is_executable,
                              .complete = complete,
                              .on_wait = [&](auto bytes) { report(phase::waiting, bytes); }});
}

void model_exchange::pull(const copy_order& order, const std::string& sha256,
                          std::optional<std::uint64_t> size, std::uint64_t offset,
                          const piece_sink& take, const std::function<void()>& tick) {
  const auto now = [] { return cluster::time_point(std::chrono::steady_clock::now()); };
  const auto box = std::make_shared<inbox>(inbox{order.holder});
  std::unique_lock lock(mutex_);
  std::erase_if(inboxes_, [](const auto& each) { return each.second.expired(); });
  const std::uint64_t ticket = ++last_ticket_;
  inboxes_[ticket] = box;
  lock.unlock();

  for (piece_window window(size, offset, now()); !window.is_done(); tick()) {
    for (const std::uint64_t start : window.requests(now())) {
      send(order.holder,
           wire::piece_request{ticket, order.version, sha256, start, piece_window::piece_bytes});
    }
    lock.lock();
    has_news_.wait_for(lock, tick_interval, [&] { return !box->pieces.empty(); });
    const inbox news = std::exchange(*box, inbox{order.holder});
    lock.unlock();
    for (const wire::model_piece& piece : news.pieces) {
      if (piece.refusal) {
        fail_copy(order, *piece.refusal);
      }
      const auto verdict = window.accept(piece.offset, piece.bytes.size(), piece.file_size, now());
      if (verdict == piece_window::verdict::wrong) {
        fail_copy(order, has_changed);
      }
      if (verdict == piece_window::verdict::next) {
        take(piece);
      }
    }
    if (news.has_lost_link) {
      window.lose(now());
    }
    if (window.has_stalled(now())) {
      fail_copy(order, fmt::format("nothing has come for {} s; the copy will go on from there",
                                   piece_window::patience.count()));
    }
  }
}

void model_exchange::answer(const std::string& node, const wire::piece_request& request) {
  wire::model_piece piece{request.ticket, request.offset};
  const std::shared_ptr<const shelved_model> model = find_offered(request.version);
  if (model && model->lists.contains(request.sha256)) {
    const std::string& list = model->lists.at(request.sha256);
    piece.file_size = list.size();
    const std::string part =
        list.substr(std::min(request.offset, piece.file_size), length_of(request, piece));
    piece.bytes.assign(part.begin(), part.end());
  } else if (model && model->files.contains(request.sha256)) {
    read_piece(model->files.at(request.sha256), request, piece);
  } else {
    piece.refusal = "no endpoint there has these files now";
  }
  send(node, std::move(piece));
}

std::shared_ptr<const model_exchange::shelved_model> model_exchange::find_offered(
    const std::string& version) {
  const std::scoped_lock lock(mutex_);
  const auto model = shelved_.find(version);
  return model != shelved_.end() && offered_.contains(version) ? model->second : nullptr;
}

void model_exchange::send(const std::string& node, const wire::model_message& message) {
  std::unique_lock lock(mutex_);
  const frame_sender post = send_;
  lock.unlock();
  post(node, wire::encode_model_message(message));
}

} // namespace troupe::actors
