#include "actors/model_library/model_leases.hpp"

#include <fstream>
#include <iomanip>
#include <sstream>
#include <system_error>
#include <utility>

#include <spdlog/spdlog.h>

#include "transport/files/durable_file.hpp"

namespace troupe::actors {

model_leases::model_leases(std::optional<std::filesystem::path> record)
    : record_(std::move(record)) {
  std::ostringstream text;
  text << std::ifstream(record_.value_or("")).rdbuf();
  written_ = text.str();
  std::istringstream lines(written_);
  cluster::model_edition edition;
  for (std::string entry; lines >> std::quoted(edition.endpoint) >> edition.revision >>
                          std::quoted(edition.model) >> std::quoted(entry);) {
    leases_[{edition, origin::earlier_run}].hold(entry);
  }
}

void model_leases::add(const cluster::model_edition& edition,
                       const std::set<std::string>& entries) {
  const std::scoped_lock lock(mutex_);
  leases_[{shown_edition(edition), origin::found}].hold_all(entries);
  leases_.erase({shown_edition(edition), origin::attempt});
  write_record();
}

void model_leases::keep_attempt(const cluster::model_edition& edition,
                                const std::set<std::string>& entries) {
  const std::scoped_lock lock(mutex_);
  const holder owner{shown_edition(edition), origin::attempt};
  leases_.erase(owner);
  leases_[owner].hold_all(entries);
  write_record();
}

void model_leases::want(cluster::cache_needs needs) {
  const std::scoped_lock lock(needs_mutex_);
  needs_ = std::move(needs);
}

bool model_leases::release_the_rest() {
  const std::scoped_lock lock(mutex_);
  std::unique_lock needs_lock(needs_mutex_);
  const std::optional<cluster::cache_needs> needs = needs_;
  needs_lock.unlock();
  const auto is_spare = [&](const auto& each) {
    return needs && !needs->keeps(each.first.edition, each.first.from == origin::earlier_run);
  };
  std::erase_if(leases_, is_spare);
  write_record();
  return needs && needs->is_idle;
}

void model_leases::write_record() {
  if (!record_) {
    return;
  }
  std::ostringstream lines;
  for (const auto& [owner, lease] : leases_) {
    for (const std::string& entry : lease.entries()) {
      lines << std::quoted(owner.edition.endpoint) << ' ' << owner.edition.revision << ' '
            << std::quoted(owner.edition.model) << ' ' << std::quoted(entry) << '\n';
    }
  }
  if (lines.view() == written_) {
    return;
  }
  try {
    std::filesystem::create_directories(record_->parent_path());
    transport::replace_file(*record_, lines.view());
    written_ = lines.str();
  } catch (const std::system_error& error) {
    spdlog::warn("after a restart, cached models may be evicted before they are found again: {}",
                 error.what());
  }
}

} // namespace troupe::actors
