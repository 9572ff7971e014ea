#include "transport/sources/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <clocale>
#include <memory>
#include <vector>

#include "engine/types/model_source.hpp"
#include "transport/formats/local_folder.hpp"
#include "transport/sources/inventory.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

/// libarchive converts names to the thread's locale, and loses those that it cannot hold.
class names_in_utf8 {
public:
  names_in_utf8() = default;
  names_in_utf8(const names_in_utf8&) = delete;
  names_in_utf8& operator=(const names_in_utf8&) = delete;
  ~names_in_utf8() {
    uselocale(before_);
    if (locale_ != nullptr) {
      freelocale(locale_);
    }
  }

private:
  locale_t locale_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = uselocale(locale_);
};

using archive_handle = std::unique_ptr<archive, decltype(&archive_read_free)>;

/// Only what the library reads by itself: for other filters it would start programs.
archive_handle open_archive(const fs::path& file) {
  archive_handle reader(archive_read_new(), archive_read_free);
  for (const auto support : {archive_read_support_format_tar, archive_read_support_format_zip,
                             archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
    support(reader.get());
  }
  if (archive_read_open_filename(reader.get(), file.c_str(), 1U << 20U) != ARCHIVE_OK) {
    reader.reset();
  }
  return reader;
}

class unpacker {
public:
  unpacker(const fs::path& file, const std::string& label, const model_store& store,
           const progress_listener& on_progress)
      : reader_(open_archive(file)),
        store_(store),
        on_progress_(on_progress),
        progress_{download_progress::phase::unpacking, label, file.filename(), 0,
                  fs::file_size(file)} {}

  void unpack_into(const fs::path& folder) {
    archive_entry* entry = nullptr;
    for (std::size_t count = 1;; ++count) {
      const int result = reader_ ? archive_read_next_header(reader_.get(), &entry) : ARCHIVE_FATAL;
      if (result == ARCHIVE_EOF) {
        return;
      }
      require_intact(result == ARCHIVE_OK || result == ARCHIVE_WARN);
      if (count > most_model_files) {
        refuse(fmt::format("holds more than {} files; pack the model alone", most_model_files));
      }
      unpack_entry(entry, folder);
    }
  }

private:
  /// No link is ever made but a hard one between two of its files, so no name can lead outside.
  void unpack_entry(archive_entry* entry, const fs::path& folder) {
    const std::string name = checked_name(archive_entry_pathname(entry));
    const fs::path place = folder / name;
    if (archive_entry_filetype(entry) == AE_IFDIR) {
      fs::create_directories(place);
      return;
    }
    const char* twin = archive_entry_hardlink(entry);
    if (twin == nullptr && archive_entry_filetype(entry) != AE_IFREG) {
      refuse(
          fmt::format("holds {}, which is a link or a device; pack the files themselves, as "
                      "`tar --dereference` does",
                      name));
    }
    fs::create_directories(place.parent_path());
    // A name that comes again replaces the earlier file, as it does for tar.
    fs::remove(place);
    if (twin != nullptr) {
      fs::create_hard_link(folder / checked_name(twin), place);
      return;
    }
    store_.require_room(static_cast<double>(archive_entry_size(entry)));
    write_data(blob_file(place));
    if ((archive_entry_perm(entry) & S_IXUSR) != 0) {
      fs::permissions(place, fs::perms::owner_exec, fs::perm_options::add);
    }
  }

  void write_data(const blob_file& output) {
    std::uint64_t offset = 0;
    while (const auto count = archive_read_data(reader_.get(), buffer_.data(), buffer_.size())) {
      require_intact(count > 0);
      output.write(offset, {buffer_.data(), static_cast<std::size_t>(count)});
      offset += count;
      progress_.bytes_done = archive_filter_bytes(reader_.get(), -1);
      on_progress_(progress_);
    }
    output.sync();
  }

  /// Empty for the archive's own folder.
  std::string checked_name(const char* given) const {
    std::string name = given == nullptr ? "" : given;
    while (name.starts_with("./")) {
      name.erase(0, 2);
    }
    if (given != nullptr && (name.empty() || name == ".")) {
      return "";
    }
    if (!is_listable(name)) {
      refuse(
          fmt::format("holds '{}', which is no path of up to 240 bytes inside it; pack it again "
                      "from within the model's folder",
                      name));
    }
    return name;
  }

  void require_intact(bool is_intact) const {
    if (!is_intact) {
      const char* cause = reader_ ? archive_error_string(reader_.get()) : nullptr;
      refuse(
          fmt::format("is damaged ({}); pack it again", cause == nullptr ? "unreadable" : cause));
    }
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    throw engine::model_error(fmt::format("the archive {} {}", progress_.repository, problem));
  }

  names_in_utf8 locale_;
  archive_handle reader_;
  const model_store& store_;
  const progress_listener& on_progress_;
  download_progress progress_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{1} << 20U);
};

/// The subfolder that holds every file, if there is one.
std::optional<std::string> only_subfolder(const fs::path& folder) {
  const std::vector<std::string> names = local_folder(folder).list(deepest_model_file);
  const std::string first =
      names.empty() ? "" : names.front().substr(0, names.front().find('/') + 1);
  return !first.empty() && names.back().starts_with(first) ? std::optional(first) : std::nullopt;
}

} // namespace

bool is_archive(const fs::path& file) {
  const archive_handle reader = open_archive(file);
  archive_entry* entry = nullptr;
  const int result = reader ? archive_read_next_header(reader.get(), &entry) : ARCHIVE_FATAL;
  return result == ARCHIVE_OK || result == ARCHIVE_WARN;
}

fs::path unpack_archive(const fs::path& file, const std::string& label, const model_store& store,
                        const progress_listener& on_progress) {
  const std::string hash = content_hash(file, label, store, on_progress);
  const auto unpack = [&](const fs::path& place) {
    unpacker(file, label, store, on_progress).unpack_into(place);
  };
  fs::path folder;
  store.write_with_room([&] { folder = store.folder("archive " + hash, unpack); });
  return folder / only_subfolder(folder).value_or("");
}

} // namespace troupe::transport
