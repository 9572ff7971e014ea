#include "transport/python/requirements.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include <fmt/core.h>

#include "config/sha256.hpp"
#include "config/words.hpp"
#include "engine/types/model_source.hpp"
#include "transport/console/one_line.hpp"
#include "transport/curl/url.hpp"
#include "transport/files/durable_file.hpp"
#include "transport/python/content_hash.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

using config::trimmed;

std::string_view without_comment(std::string_view line) {
  const std::size_t comment = std::min(line.find(" #"), line.find("\t#"));
  return line.starts_with('#') ? "" : trimmed(line.substr(0, comment));
}

/// Without comments and empty lines, and with continued lines joined.
std::vector<std::string> logical_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  std::istringstream stream(std::string(text) + "\n\n");
  std::vector<std::string> lines;
  std::string joined;
  for (std::string line; std::getline(stream, line);) {
    joined += without_comment(line);
    if (joined.ends_with('\\')) {
      joined.back() = ' ';
    } else if (!joined.empty()) {
      lines.emplace_back(trimmed(std::exchange(joined, {})));
    }
  }
  return lines;
}

std::optional<std::string_view> option_value(std::string_view line,
                                             std::initializer_list<std::string_view> spellings) {
  for (const std::string_view spelling : spellings) {
    if (line.starts_with(spelling)) {
      line.remove_prefix(spelling.size());
      return trimmed(line.substr(line.starts_with('=') ? 1 : 0));
    }
  }
  return std::nullopt;
}

bool is_url(std::string_view text) {
  return text.find("://") != std::string_view::npos;
}

bool is_path(std::string_view text) {
  constexpr std::array archives{".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"};
  return !is_url(text) &&
         (text.starts_with('.') || text.find('/') != std::string_view::npos ||
          std::ranges::any_of(archives, [&](const char* end) { return text.ends_with(end); }));
}

/// As indexes compare it. Empty for an option.
std::string package_of(std::string_view line) {
  std::string_view ends = " \t<>=!~;@[(";
  if (line.starts_with("file://")) {
    line = line.substr(0, line.find(' '));
    line.remove_prefix(line.rfind('/') + 1);
    ends = "-";
  }
  std::string name(line.starts_with('-') ? "" : line.substr(0, line.find_first_of(ends)));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) {
    return letter == '_' || letter == '.' ? '-' : static_cast<char>(std::tolower(letter));
  });
  return name;
}

class requirement_gatherer {
public:
  explicit requirement_gatherer(fs::path model) : model_(std::move(model)) {}

  /// pip looks for included files beside the one that names them, in `folder`.
  void add(std::string_view text, const fs::path& folder, bool is_constraint) {
    for (const std::string& line : logical_lines(text)) {
      const auto included = option_value(line, {"--requirement", "-r"});
      const auto constraining = option_value(line, {"--constraint", "-c"});
      if (line == "--no-deps") {
        gathered_.is_complete = true;
        identity_ += line + '\n';
      } else if ((included || constraining) && !is_url(line)) {
        include(folder / (included ? *included : *constraining), is_constraint || constraining);
      } else {
        std::string located = locate(line);
        identity_ += is_constraint ? " (constraint)\n" : "\n";
        (is_constraint ? gathered_.constraints : gathered_.requirements).push_back(located);
      }
    }
  }

  [[nodiscard]] const requirement_set& so_far() const { return gathered_; }

  requirement_set finish() {
    gathered_.fingerprint = config::sha256_hex(identity_);
    return std::move(gathered_);
  }

private:
  void include(const fs::path& file, bool is_constraint) {
    if (!included_.emplace(fs::canonical(existing(file)), is_constraint).second) {
      return;
    }
    const std::vector<char> text = read_file_if_any(file).value_or(std::vector<char>());
    add({text.data(), text.size()}, file.parent_path(), is_constraint);
  }

  /// Gives the line a URL in place of a path, if it has one.
  std::string locate(std::string_view line) {
    if (const auto links = option_value(line, {"--find-links", "-f"}); links && !is_url(*links)) {
      return with_url("--find-links ", *links, "");
    }
    // An environment outlives the model's folder, so nothing in it may point there.
    const std::string_view package = option_value(line, {"--editable", "-e"}).value_or(line);
    const std::size_t at = package.find('@');
    const bool is_named = at != std::string_view::npos && package.find('/') > at;
    const std::size_t start = is_named ? at + 1 : 0;
    const std::size_t end =
        std::min({package.find_first_of(";[", start), package.find(" --", start), package.size()});
    const std::string_view place = trimmed(package.substr(start, end - start));
    if (package.starts_with('-') || !is_path(place)) {
      identity_ += line;
      return std::string(line);
    }
    return with_url(package.substr(0, start), place, package.substr(end));
  }

  std::string with_url(std::string_view before, std::string_view path, std::string_view after) {
    const fs::path place = fs::absolute(existing(model_ / path)).lexically_normal();
    identity_ += fmt::format("{}{} {}{}", before, path, contents_of_tree(place).hash, after);
    // A marker must stand clear of a URL.
    return fmt::format("{}file://{}{}{}", before, url_encode(place.native(), "/+"),
                       after.starts_with(';') ? " " : "", after);
  }

  static fs::path existing(const fs::path& path) {
    if (!fs::exists(path)) {
      throw engine::model_error(fmt::format(
          "the model's requirements name {}, which does not exist; copy the model's whole folder",
          one_line(path.native())));
    }
    return path;
  }

  fs::path model_;
  requirement_set gathered_;
  std::string identity_;
  std::set<std::pair<fs::path, bool>> included_;
};

} // namespace

bool requirement_set::names(std::string_view package) const {
  return std::ranges::count(requirements, package, package_of) > 0;
}

bool requirement_set::needs_index() const {
  const auto is_from_index = [](const std::string& line) {
    return !line.starts_with('-') && !is_url(line);
  };
  return std::ranges::count(requirements, "--no-index") == 0 &&
         std::ranges::any_of(requirements, is_from_index);
}

bool requirement_set::names_further_index() const {
  return std::ranges::any_of(
      requirements, [](const std::string& line) { return line.starts_with("--extra-index-url"); });
}

std::vector<std::string> requirement_set::drop_local_versions() {
  std::vector<std::string> changed;
  for (std::vector<std::string>* lines : {&requirements, &constraints}) {
    for (std::string& line : *lines) {
      const std::size_t label = line.find('+', line.find("=="));
      if (line.starts_with('-') || is_url(line) || label >= line.find(';')) {
        continue;
      }
      const std::size_t end = std::min(line.find_first_of(" \t;,", label), line.size());
      changed.push_back(line.substr(0, end));
      line.erase(label, end - label);
    }
  }
  return changed;
}

requirement_set gather_requirements(const engine::python_needs& needs) {
  requirement_gatherer gatherer(needs.folder);
  for (const std::string& line : needs.requirements) {
    gatherer.add(line, needs.folder, false);
  }
  for (const std::string& line : needs.build_requirements) {
    if (gatherer.so_far().needs_index() && !gatherer.so_far().names(package_of(line))) {
      gatherer.add(line, needs.folder, false);
    }
  }
  return gatherer.finish();
}

} // namespace troupe::transport
