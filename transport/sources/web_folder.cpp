#include "transport/sources/web_folder.hpp"

#include <fmt/core.h>

#include <random>
#include <utility>

#include "config/sha256.hpp"
#include "transport/download/side_by_side.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using phase = download_progress::phase;

class web_folder : public file_source {
public:
  web_folder(web_client& web, const fetch_context& context, web_listing files,
             neighbour_finder find_more)
      : web_(web),
        store_(context.store),
        on_progress_(context.on_progress),
        files_(std::move(files)),
        find_more_(std::move(find_more)) {}

  bool has(const std::string& name) override {
    if (find_more_ && !files_.contains(name)) {
      if (auto file = find_more_(name)) {
        files_.emplace(name, std::move(*file));
      }
    }
    return files_.contains(name);
  }

  std::vector<std::string> list(std::size_t max_depth) override {
    std::vector<std::string> names;
    for (const auto& [name, file] : files_) {
      if (depth_of(name) <= max_depth) {
        names.push_back(name);
      }
    }
    return names;
  }

  void require_room(const std::vector<std::string>& names) override {
    double needed = 0;
    for (const std::string& name : names) {
      const web_file& file = files_.at(name);
      needed += static_cast<double>(store_.bytes_missing(key_of(file), file.size.value_or(0)));
    }
    store_.require_room(needed);
  }

  fs::path fetch(const std::vector<std::string>& names) override {
    fs::path folder;
    store_.write_with_room([&] {
      require_room(names);
      download_lacking(names);
      std::map<std::string, std::string> keys;
      for (const std::string& name : names) {
        keys[name] = name.ends_with('/') ? "" : key_of(files_.at(name));
      }
      folder = store_.assemble(keys);
    });
    return folder;
  }

private:
  [[nodiscard]] std::string key_of(const web_file& file) const {
    if (!file.sha256.empty()) {
      return file.sha256;
    }
    return config::sha256_hex(fmt::format("{}\n{}\n{}\n{}\n{}", file.url, file.size.value_or(0),
                                          file.validator, file.origin,
                                          file.is_identified() ? 0 : visit_));
  }

  void download_lacking(std::vector<std::string> names) {
    std::erase_if(names, [&](const std::string& name) {
      return name.ends_with('/') || fs::exists(store_.blob(key_of(files_.at(name))));
    });
    const auto task = [&](std::size_t index, const progress_listener& listener) {
      download(names[index], files_.at(names[index]), listener);
    };
    run_side_by_side(names.size(), files_at_once, task, on_progress_);
  }

  void download(const std::string& name, web_file& file, const progress_listener& listener) const {
    const std::string key = key_of(file);
    std::uint64_t size = file.size.value_or(0);
    const auto report = [&](phase state, std::uint64_t bytes) {
      listener({state, web_.label(), name, bytes, size});
    };
    const auto hash = [&](const fs::path& path) {
      return hash_of_file(path, [&](std::uint64_t bytes) { report(phase::verifying, bytes); });
    };
    const auto complete = [&](const fs::path& partial) {
      web_.download(file, name, partial, listener);
      if (const std::string found = file.sha256.empty() ? "" : hash(partial);
          found != file.sha256) {
        fs::remove(partial);
        throw engine::model_error(
            fmt::format("{} has the SHA-256 {}, and not {} as its address says; check both",
                        web_.label(), found, file.sha256));
      }
    };
    const auto wait = [&](std::uint64_t bytes) { report(phase::waiting, bytes); };
    if (store_.obtain({.key = key,
                       .size = file.size,
                       .is_resumable = file.is_identified(),
                       .complete = complete,
                       .on_wait = wait})) {
      size = fs::file_size(store_.blob(key));
      report(phase::done, size);
    }
    if (!file.is_identified()) {
      // It must be fetched at each start, but need be kept only once.
      file.sha256 = hash(store_.blob(key));
      if (!fs::exists(store_.blob(file.sha256))) {
        fs::rename(store_.blob(key), store_.blob(file.sha256));
      }
      fs::remove(store_.blob(key));
    }
  }

  web_client& web_;
  const model_store& store_;
  const progress_listener& on_progress_;
  web_listing files_;
  neighbour_finder find_more_;
  std::uint32_t visit_ = std::random_device()();
};

void require_listable(const web_client& web, const std::string& name) {
  if (!is_listable(name)) {
    throw engine::model_error(
        fmt::format("{} holds a file named '{}', which is no path of up to 240 bytes inside a "
                    "folder; rename it",
                    web.label(), name));
  }
}

} // namespace

fs::path fetch_web_folder(web_client& web, web_listing files, const fetch_context& context) {
  for (const auto& [name, file] : files) {
    require_listable(web, name);
  }
  web_folder folder(web, context, std::move(files), nullptr);
  return fetch_model_files(folder, web.label(), context.wishes).path;
}

fs::path fetch_web_file(web_client& web, const std::string& name, web_file file,
                        neighbour_finder find_neighbour, const fetch_context& context) {
  require_listable(web, name);
  web_folder folder(web, context, {{name, std::move(file)}}, std::move(find_neighbour));
  if (!is_model_file(name)) {
    return folder.fetch({name}) / name;
  }
  model_wishes wishes = context.wishes;
  wishes.file = name;
  wishes.is_file_alone = true;
  return fetch_model_files(folder, web.label(), wishes).path / name;
}

} // namespace troupe::transport
