#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "actors/framework/work_queue.hpp"
#include "transport/sources/inventory.hpp"
#include "transport/wire/model_messages.hpp"

namespace troupe::actors {

/// Gives the files of this node's models to its peers, and gets theirs. It reads the disk on a
/// thread of its own, and outlives any one library. Any thread may call it.
class model_exchange {
public:
  using frame_sender = std::function<void(const std::string& node, transport::wire::frame)>;

  void connect(frame_sender send);
  void receive(const std::string& node, const transport::wire::frame& bytes);
  /// Frames to or from that node may have been lost.
  void lose(const std::string& node);

  /// Notes where a model's files are, and returns its version. `stamps` are those of files that may
  /// change, from before they were hashed.
  std::string shelve(const transport::inventory& model, const transport::model_layout& layout,
                     std::map<std::filesystem::path, std::string> stamps);
  /// Adds a list of further files to a version, and those files by their hashes.
  void shelve_list(const std::string& version, const std::string& key, std::string list,
                   const std::map<std::string, std::filesystem::path>& files);
  /// Peers get the files of these versions, and of no other.
  void offer_only(std::set<std::string> versions);
  /// Forgets where the files of all other versions are.
  void keep_only(const std::set<std::string>& versions);
  /// Returns at once, and calls back with each offered version whose stamps are no longer true.
  void check_files(std::function<void(const std::string& version)> on_change);

  struct copy_order {
    std::string version;
    std::string holder;
    /// For messages.
    std::string label;
    /// Files that this node has elsewhere, by their hashes. They need not cross the link.
    std::map<std::string, std::filesystem::path> own_files;
  };

  /// Blocks until the store has all the files of the version, each checked against its hash. What
  /// has come stays there for the next try. Throws `engine::model_error`,
  /// `std::filesystem::filesystem_error`, and whatever `on_progress` throws.
  transport::inventory copy(const copy_order& order, const transport::model_store& store,
                            const transport::progress_listener& on_progress);

  // These throw likewise, and check no hash.

  std::string pull_list(const copy_order& order, const std::string& key,
                        const transport::progress_listener& on_progress);
  /// Goes on from what `output` holds.
  void pull_file(const copy_order& order, const transport::inventory_item& item,
                 const transport::blob_file& output,
                 const transport::progress_listener& on_progress);

private:
  struct shelved_model {
    /// By key. That of its inventory is the version itself.
    std::map<std::string, std::string> lists;
    /// By hash.
    std::map<std::string, std::filesystem::path> files;
    std::map<std::filesystem::path, std::string> stamps;
  };

  /// What has come for one file that is being copied.
  struct inbox {
    std::string node;
    std::deque<transport::wire::model_piece> pieces;
    bool has_lost_link = false;
  };

  using piece_sink = std::function<void(const transport::wire::model_piece&)>;

  void send(const std::string& node, const transport::wire::model_message& message);
  [[nodiscard]] std::shared_ptr<const shelved_model> find_offered(const std::string& version);
  /// Readers keep the entry that they have found, so a change makes a new one.
  void reshelve(const std::string& version, const std::function<void(shelved_model&)>& change);
  void answer(const std::string& node, const transport::wire::piece_request& request);
  void pull(const copy_order& order, const std::string& sha256, std::optional<std::uint64_t> size,
            std::uint64_t offset, const piece_sink& take, const std::function<void()>& tick);
  void copy_file(const copy_order& order, const transport::inventory_item& item,
                 const transport::model_store& store,
                 const transport::progress_listener& on_progress);

  std::mutex mutex_;
  std::condition_variable has_news_;
  frame_sender send_;
  std::map<std::string, std::shared_ptr<const shelved_model>> shelved_;
  std::set<std::string> offered_;
  std::uint64_t last_ticket_ = 0;
  std::map<std::uint64_t, std::weak_ptr<inbox>> inboxes_;
  /// Last, so that its thread ends first. A request that waits holds no bytes, and counts as one.
  work_queue disk_{{.thread_name = "model-exchange", .capacity_bytes = 4096, .niceness = 5}};
};

} // namespace troupe::actors
