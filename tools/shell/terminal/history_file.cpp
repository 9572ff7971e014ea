#include "tools/shell/terminal/history_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include <fmt/format.h>

#include "config/serve_settings.hpp"
#include "tools/shell/terminal/output.hpp"
#include "transport/files/durable_file.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::tools::shell {

std::vector<std::string> history_file::open() {
  std::vector<std::string> lines;
  try {
    const std::filesystem::path folder = config::default_state_dir();
    if (std::filesystem::create_directories(folder)) {
      std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
    }
    path_ = folder / "shell-history";
    std::ifstream file(*path_);
    for (std::string text; std::getline(file, text);) {
      lines.push_back(text);
    }
    // Rewriting could lose a line of another shell, so it is done seldom.
    if (lines.size() > 2 * kept_lines) {
      lines.erase(lines.begin(), lines.end() - kept_lines);
      transport::replace_file(*path_, fmt::format("{}\n", fmt::join(lines, "\n")));
    }
  } catch (const std::runtime_error& error) {
    remark(fmt::format("History is not kept: {}", error.what()));
    path_.reset();
  }
  return lines;
}

void history_file::append(std::string_view text) const {
  if (!path_) {
    return;
  }
  const transport::file_descriptor file(
      ::open(path_->c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const std::string entry = fmt::format("{}\n", text);
  [[maybe_unused]] const ssize_t written = ::write(file.get(), entry.data(), entry.size());
}

} // namespace troupe::tools::shell
