#include "transport/sources/inventory.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "config/sha256.hpp"
#include "engine/types/model_source.hpp"
#include "transport/formats/file_source.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_word = "entry ";

bool is_sha256(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_program(const fs::path& file) {
  std::string start(4, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), 4);
  return start.starts_with("#!") || start == "\177ELF";
}

void require_well_formed(bool holds) {
  if (!holds) {
    throw engine::model_error("the list of a model's files is garbled, or of a later release");
  }
}

} // namespace

std::string to_text(const inventory& model) {
  std::string text = fmt::format("{}{}\n", entry_word, model.entry);
  for (const inventory_item& item : model.items) {
    text += fmt::format("{} {} {:d} {}\n", item.sha256, item.size, item.is_executable, item.name);
  }
  return text;
}

std::string version_of(const inventory& model) {
  return config::sha256_hex(to_text(model));
}

inventory parse_inventory(std::string_view text) {
  std::istringstream lines{std::string(text)};
  std::string first;
  require_well_formed(std::getline(lines, first) && first.starts_with(entry_word));
  inventory model{.entry = first.substr(entry_word.size())};
  require_well_formed(model.entry.empty() || is_contained_path(model.entry));
  while (lines.peek() != std::istringstream::traits_type::eof()) {
    inventory_item& item = model.items.emplace_back();
    lines >> item.sha256 >> item.size >> item.is_executable;
    require_well_formed(lines.get() == ' ' && std::getline(lines, item.name) &&
                        is_sha256(item.sha256) && is_listable(item.name));
  }
  return model;
}

inventory take_inventory(const model_layout& layout, const std::string& label,
                         const model_store& store, const progress_listener& on_progress) {
  inventory model{.entry = layout.entry};
  for (const auto& [name, path] : layout.files) {
    if (!is_listable(name)) {
      throw engine::model_error(fmt::format(
          "{} holds '{}', which cannot be copied to other nodes; give it a name of up to 240 bytes "
          "without a backslash",
          label, name));
    }
    if (name.ends_with('/')) {
      model.items.push_back({name, config::sha256_hex("")});
      continue;
    }
    // Some file systems call every file executable, so only a program's word is taken.
    const bool is_executable =
        (fs::status(path).permissions() & fs::perms::owner_exec) != fs::perms::none &&
        is_program(path);
    model.items.push_back(
        {name, content_hash(path, label, store, on_progress), fs::file_size(path), is_executable});
  }
  return model;
}

std::map<std::string, fs::path> files_by_hash(const inventory& model, const model_layout& layout) {
  std::map<std::string, fs::path> files;
  for (const inventory_item& item : model.items) {
    if (const auto file = layout.files.find(item.name); file != layout.files.end()) {
      files[item.sha256] = file->second;
    }
  }
  return files;
}

std::string content_hash(const fs::path& file, const std::string& label, const model_store& store,
                         const progress_listener& on_progress) {
  constexpr std::uint64_t least_worth_keeping = 32U << 20U;
  const std::uint64_t size = fs::file_size(file);
  const bool is_large = size >= least_worth_keeping;
  const std::string subject = fmt::format("hash {} {}", stamp_of(file), file.string());
  if (const auto known = is_large ? store.recall(subject) : std::nullopt) {
    return *known;
  }
  std::string hash = hash_of_file(file, [&](std::uint64_t bytes) {
    on_progress({download_progress::phase::verifying, label, file.filename(), bytes, size});
  });
  if (is_large) {
    store.note(subject, hash);
  }
  return hash;
}

std::string stamp_of(const fs::path& file) {
  struct stat facts {};
  if (::stat(file.c_str(), &facts) != 0) {
    return "";
  }
  // Tools that copy files set the time of writing, but cannot set that of the last change.
  return fmt::format("{} {} {}.{} {}.{}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec,
                     facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
}

fs::path assemble_model(const inventory& model, const model_store& store) {
  std::map<std::string, std::string> keys;
  for (const inventory_item& item : model.items) {
    keys[item.name] = item.key();
  }
  const fs::path folder = store.assemble(keys);
  return model.entry.empty() ? folder : folder / model.entry;
}

} // namespace troupe::transport
