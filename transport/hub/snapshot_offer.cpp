#include "transport/hub/snapshot_offer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <utility>

#include "engine/types/model_source.hpp"
#include "transport/formats/model_files.hpp"

namespace troupe::transport {
namespace {

void require_sound_offer(bool holds) {
  if (!holds) {
    throw engine::model_error("the list of a repository's files is garbled");
  }
}

/// The rest of the line.
std::string read_offered_name(std::istream& line) {
  std::string name;
  require_sound_offer(line.get() == ' ' && std::getline(line, name) && is_contained_path(name));
  return name;
}

} // namespace

std::optional<snapshot_offer> offer_snapshot(const repository_cache& cache,
                                             const std::string& commit,
                                             std::vector<std::string> names) {
  // It may have chosen the runtime without being needed by it.
  if (std::ranges::count(names, model_config_file) == 0 &&
      cache.linked_file(commit, model_config_file)) {
    names.insert(names.begin(), model_config_file);
  }
  snapshot_offer offer{.commit = commit, .absent = cache.absent_names(commit)};
  for (const std::string& name : names) {
    std::optional<remote_file> file = cache.linked_file(commit, name);
    if (!file) {
      return std::nullopt;
    }
    offer.files.push_back(std::move(*file));
  }
  std::ranges::copy_if(cache.listing(commit).value_or(std::set<std::string>()),
                       std::back_inserter(offer.listing), is_contained_path);
  return offer;
}

std::string to_text(const snapshot_offer& offer) {
  std::string text = fmt::format("commit {}\n", offer.commit);
  for (const remote_file& file : offer.files) {
    text += fmt::format("file {} {} {}\n", file.hash, file.size, file.name);
  }
  for (const std::string& name : offer.absent) {
    text += fmt::format("absent {}\n", name);
  }
  for (const std::string& name : offer.listing) {
    text += fmt::format("listed {}\n", name);
  }
  return text;
}

snapshot_offer parse_snapshot_offer(std::string_view text) {
  std::istringstream lines{std::string(text)};
  snapshot_offer offer;
  std::string word;
  lines >> word >> offer.commit;
  require_sound_offer(word == "commit" && is_commit(offer.commit));
  // A later release may add kinds of lines.
  for (std::string each; std::getline(lines >> std::ws, each);) {
    std::istringstream line(each);
    line >> word;
    if (word == "file") {
      remote_file& file = offer.files.emplace_back(remote_file{.commit = offer.commit});
      line >> file.hash >> file.size;
      require_sound_offer(is_blob_hash(file.hash));
      file.name = read_offered_name(line);
    } else if (word == "absent") {
      offer.absent.insert(read_offered_name(line));
    } else if (word == "listed") {
      offer.listing.push_back(read_offered_name(line));
    }
  }
  return offer;
}

void accept_snapshot(const repository_cache& cache, const snapshot_offer& offer,
                     const blob_supply& supply, const progress_listener& on_progress) {
  std::vector<remote_file> lacking = offer.files;
  std::erase_if(lacking, [&](const remote_file& file) {
    return std::filesystem::exists(cache.snapshot(offer.commit) / file.name);
  });
  obtain_files(cache, lacking, supply, on_progress);
  cache.note_absent(offer.commit, offer.absent);
  if (!offer.listing.empty()) {
    cache.note_listing(offer.commit, offer.listing);
  }
}

} // namespace troupe::transport
