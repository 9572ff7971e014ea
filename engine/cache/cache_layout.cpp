#include "engine/cache/cache_layout.hpp"

#include <array>
#include <chrono>
#include <optional>

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

/// Of a draft whose writer takes no lock, so that only time tells that it has gone.
constexpr std::chrono::days draft_life{1};
/// Of a download that nobody has gone on with.
constexpr std::chrono::days download_life{7};

/// Something named by a hash and an ending.
struct found_name {
  fs::path path;
  std::string hash;
  std::string ending;

  [[nodiscard]] fs::path sibling(const std::string& name) const {
    return path.parent_path() / name;
  }

  [[nodiscard]] bool is_older_than(std::chrono::days age) const {
    std::error_code gone;
    const auto written = fs::last_write_time(path, gone);
    return !gone && written < fs::file_time_type::clock::now() - age;
  }
};

using entry_if_any = std::optional<cache_entry>;

entry_if_any abandoned_draft(const found_name& found) {
  const bool is_draft = found.ending.ends_with(".tmp") || found.ending.ends_with(".partial");
  return is_draft && found.is_older_than(draft_life)
             ? entry_if_any(cache_entry{.path = found.path, .is_leftover = true})
             : std::nullopt;
}

entry_if_any blob_entry(const found_name& found) {
  const bool is_partial =
      found.ending.ends_with(".incomplete") || found.ending.ends_with(".chunks");
  const std::string key = is_partial ? found.path.stem() : found.path.filename();
  return cache_entry{.path = found.path,
                     .lease = "models/blobs/" + key,
                     .writer_lock = found.path.parent_path().parent_path() / "locks" / key,
                     .is_leftover = is_partial && found.is_older_than(download_life)};
}

entry_if_any folder_entry(const found_name& found) {
  if (!found.ending.empty() && !found.ending.ends_with(".draft")) {
    return abandoned_draft(found);
  }
  return cache_entry{.path = found.path,
                     .lease = "models/folders/" + found.hash + found.ending,
                     .is_leftover = !found.ending.empty()};
}

entry_if_any export_entry(const found_name& found) {
  const fs::path lock = found.sibling(found.hash + ".lock");
  if (found.ending == ".partial") {
    return cache_entry{.path = found.path, .writer_lock = lock, .is_leftover = true};
  }
  return found.ending.empty() ? entry_if_any(cache_entry{found.path, "exports/" + found.hash, lock})
                              : std::nullopt;
}

entry_if_any environment_entry(const found_name& found) {
  if (!found.ending.empty()) {
    return std::nullopt;
  }
  std::error_code ignored;
  const bool is_finished = fs::exists(found.path / finished_mark, ignored);
  return cache_entry{.path = found.path,
                     .lease = is_finished ? "python/" + found.hash : "",
                     .writer_lock = found.sibling(found.hash + ".lock"),
                     .is_leftover = !is_finished,
                     .is_environment = true};
}

/// HASH.FORMAT-CONTENTS.packed, where one lease covers all formats of a model.
entry_if_any weights_entry(const found_name& found) {
  const std::size_t dash = found.ending.find('-');
  if (dash == std::string::npos) {
    return abandoned_draft(found);
  }
  const fs::path lock = found.sibling(found.hash + found.ending.substr(0, dash) + ".lock");
  if (found.ending.ends_with(".partial")) {
    return cache_entry{.path = found.path, .writer_lock = lock, .is_leftover = true};
  }
  return found.ending.ends_with(".packed")
             ? entry_if_any(cache_entry{found.path, "weights/" + found.hash, lock})
             : std::nullopt;
}

struct cache_section {
  const char* folder;
  std::size_t hash_digits;
  entry_if_any (*read)(const found_name&);
};

constexpr std::array cache_sections{
    cache_section{"models/blobs", 64, blob_entry},
    cache_section{"models/folders", 64, folder_entry},
    cache_section{"models/notes", 64, abandoned_draft},
    cache_section{"exports", 64, export_entry},
    cache_section{"python", 24, environment_entry},
    cache_section{"weights", 16, weights_entry},
};

entry_if_any entry_at(const fs::path& path, const cache_section& section) {
  const std::string name = path.filename();
  const std::string hash = name.substr(0, name.find('.'));
  if (hash.size() != section.hash_digits ||
      hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return std::nullopt;
  }
  if (name.ends_with(evicted_ending)) {
    return cache_entry{.path = path, .is_leftover = true};
  }
  return section.read({path, hash, name.substr(hash.size())});
}

} // namespace

std::vector<cache_entry> list_cache(const fs::path& root) {
  std::vector<cache_entry> entries;
  for (const cache_section& section : cache_sections) {
    std::error_code failure;
    for (fs::directory_iterator each(root / section.folder, failure); each != end(each);
         each.increment(failure)) {
      if (entry_if_any entry = entry_at(each->path(), section)) {
        entries.push_back(std::move(*entry));
      }
    }
  }
  return entries;
}

} // namespace troupe::engine
