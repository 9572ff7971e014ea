#include "actors/accounts/usage_archive.hpp"

#include <utility>

#include <spdlog/spdlog.h>

namespace troupe::actors {
namespace {

constexpr std::size_t max_waiting_queries = 32;

bool is_on_disk(const std::filesystem::path& file) {
  std::error_code unknown;
  return std::filesystem::exists(file, unknown);
}

} // namespace

usage_archive::usage_archive(std::string node, std::filesystem::path file)
    : node_(std::move(node)), file_(std::move(file)) {}

usage_archive::~usage_archive() {
  writer_.reset();
  if (unsaved_.size() > 0) {
    save();
  }
}

void usage_archive::add(const std::vector<cluster::usage_row>& rows,
                        cluster::endpoint_prices prices) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, counts] : rows) {
    unsaved_.add(key, counts);
  }
  dropped_rows_ += unsaved_.drop_down_to(max_unsaved_rows);
  const bool may_price_rows = prices != prices_ && (writer_ || !file_.empty());
  prices_ = std::move(prices);
  if ((unsaved_.size() > 0 || may_price_rows) && !is_save_queued_) {
    is_save_queued_ = writer().try_push(0, [this] { save(); });
  }
}

void usage_archive::find(cluster::usage_query query,
                         const std::function<void(cluster::usage_report)>& answer) {
  std::unique_lock lock(mutex_);
  if (!writer().try_push(1, [this, query = std::move(query), answer] { answer(read(query)); })) {
    lock.unlock();
    answer({.missing = {{node_, fmt::format("{} queries wait for its disk already",
                                            max_waiting_queries)}}});
  }
}

work_queue& usage_archive::writer() {
  if (!writer_) {
    writer_ = std::make_unique<work_queue>(work_queue::settings{
        .thread_name = "troupe-ledger", .capacity_bytes = max_waiting_queries});
  }
  return *writer_;
}

void usage_archive::save() {
  using std::chrono::hours, std::chrono::minutes, std::chrono::system_clock;
  std::unique_lock lock(mutex_);
  is_save_queued_ = false;
  cluster::usage_table taken = std::exchange(unsaved_, {});
  const cluster::endpoint_prices prices = prices_;
  lock.unlock();
  if (taken.size() == 0 && !ledger_ && !is_on_disk(file_)) {
    return;
  }
  const std::optional<std::string> failure = with_ledger([&](transport::ledger_file& ledger) {
    const hours now = std::chrono::floor<hours>(system_clock::now().time_since_epoch());
    if (std::exchange(pruned_at_, now) != now) {
      ledger.forget_before(minutes(now - usage_retention).count());
    }
    ledger.add(taken.rows(), prices);
  });
  if (failure) {
    lock.lock();
    for (const auto& [key, counts] : std::exchange(unsaved_, {}).rows()) {
      taken.add(key, counts);
    }
    unsaved_ = std::move(taken);
    lock.unlock();
  }
  if (failure && !has_warned_) {
    spdlog::warn("cannot save usage in {}: {}; it is kept in memory meanwhile", file_.string(),
                 *failure);
  }
  has_warned_ = failure.has_value();
}

cluster::usage_report usage_archive::read(const cluster::usage_query& query) {
  save();
  cluster::usage_report report;
  const auto note = [&](std::string reason) {
    report.missing.push_back({node_, std::move(reason)});
  };
  cluster::usage_table found;
  if (ledger_ || is_on_disk(file_)) {
    const std::optional<std::string> failure = with_ledger([&](transport::ledger_file& ledger) {
      ledger.scan(query, [&](const cluster::usage_row& row) { found.add_if_wanted(query, row); });
    });
    if (failure) {
      note(fmt::format("it cannot read {}: {}", file_.string(), *failure));
    }
  }
  if (const auto aside = transport::damaged_name(file_); !file_.empty() && is_on_disk(aside)) {
    note(fmt::format("its earlier usage is in the damaged file {}", aside.string()));
  }
  std::unique_lock lock(mutex_);
  for (cluster::usage_row& row : unsaved_.rows()) {
    row.settle(prices_);
    found.add_if_wanted(query, row);
  }
  if (dropped_rows_ > 0) {
    note(fmt::format("it has dropped {} rows that it could not save", dropped_rows_));
  }
  lock.unlock();
  report.is_too_long = found.size() > cluster::max_usage_rows;
  if (!report.is_too_long) {
    report.rows = found.rows();
  }
  return report;
}

std::optional<std::string> usage_archive::with_ledger(
    const std::function<void(transport::ledger_file&)>& use) {
  try {
    try {
      use(ledger_ ? *ledger_ : ledger_.emplace(file_));
    } catch (const transport::ledger_error& error) {
      if (!error.is_damage()) {
        throw;
      }
      ledger_.reset();
      transport::set_ledger_aside(file_);
      spdlog::warn("{} is damaged ({}), and is now {}; a new ledger begins", file_.string(),
                   error.what(), transport::damaged_name(file_).string());
      use(ledger_.emplace(file_));
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

} // namespace troupe::actors
