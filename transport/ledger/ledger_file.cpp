#include "transport/ledger/ledger_file.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>
#include <type_traits>
#include <vector>

#include <fmt/core.h>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {
namespace {

using cluster::usage_row;

/// "TrUs", in the file's header.
constexpr int ledger_application_id = 0x54725573;
/// For another process that is writing to the file.
constexpr int ledger_busy_timeout_ms = 2000;
constexpr const char* has_unpriced_work =
    "unpriced_uncached_input + unpriced_cached_input + unpriced_output + unpriced_media > 0";

void require_ok(sqlite3* database, int result) {
  if (result != SQLITE_OK) {
    throw ledger_error(sqlite3_errmsg(database),
                       result == SQLITE_CORRUPT || result == SQLITE_NOTADB);
  }
}

/// Calls `visit(name, value)` for each column, in their order.
template <class Visit, class Row>
void for_each_column(const Visit& visit, Row& row) {
  visit("minute", row.key.minute);
  visit("tenant", row.key.tenant);
  visit("endpoint", row.key.endpoint);
  visit("is_guaranteed", row.key.is_guaranteed);
  cluster::for_each_figure(visit, row.counts);
}

/// `pattern` for each column, with its name for `{0}` and its type for `{1}`.
std::string column_list(const char* pattern) {
  std::string list;
  const usage_row any;
  for_each_column(
      [&]<class Value>(const char* name, const Value& /*value*/) {
        const char* number = std::is_integral_v<Value> ? "INTEGER" : "REAL";
        list += list.empty() ? "" : ", ";
        list +=
            fmt::format(fmt::runtime(pattern), name, std::is_arithmetic_v<Value> ? number : "TEXT");
      },
      any);
  return list;
}

class ledger_statement {
public:
  ledger_statement(sqlite3* database, const std::string& sql) : database_(database) {
    sqlite3_stmt* prepared = nullptr;
    require_ok(database_, sqlite3_prepare_v2(database_, sql.c_str(), -1, &prepared, nullptr));
    statement_.reset(prepared);
  }

  /// To the next parameter. A text must last until the statement has run.
  template <class Value>
  ledger_statement& bind(const Value& value) {
    ++bound_;
    if constexpr (std::is_integral_v<Value>) {
      sqlite3_bind_int64(statement_.get(), bound_, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      sqlite3_bind_double(statement_.get(), bound_, value);
    } else {
      sqlite3_bind_text(statement_.get(), bound_, value.c_str(), -1, nullptr);
    }
    return *this;
  }

  /// False at the end, after which it can be bound and run again.
  bool next() {
    if (sqlite3_step(statement_.get()) == SQLITE_ROW) {
      return true;
    }
    bound_ = 0;
    require_ok(database_, sqlite3_reset(statement_.get()));
    return false;
  }

  /// Returns the first column of its last row, or 0.
  std::int64_t run() {
    std::int64_t number = 0;
    while (next()) {
      number = sqlite3_column_int64(statement_.get(), 0);
    }
    return number;
  }

  void run_with(const usage_row& row) {
    for_each_column([&](const char* /*name*/, const auto& value) { bind(value); }, row);
    run();
  }

  [[nodiscard]] usage_row row() const {
    usage_row read;
    int column = 0;
    sqlite3_stmt* source = statement_.get();
    for_each_column(
        [&]<class Value>(const char* /*name*/, Value& value) {
          if constexpr (std::is_integral_v<Value>) {
            value = static_cast<Value>(sqlite3_column_int64(source, column));
          } else if constexpr (std::is_floating_point_v<Value>) {
            value = sqlite3_column_double(source, column);
          } else {
            const auto* bytes = static_cast<const char*>(sqlite3_column_blob(source, column));
            value.assign(bytes, bytes + sqlite3_column_bytes(source, column));
          }
          ++column;
        },
        read);
    return read;
  }

private:
  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
  int bound_ = 0;
};

std::int64_t run_sql(sqlite3* database, const std::string& sql) {
  return ledger_statement(database, sql).run();
}

ledger_statement select_rows(sqlite3* database, const std::string& condition) {
  return {database, fmt::format("SELECT {} FROM usage WHERE {}", column_list("{0}"), condition)};
}

/// SQLite would make it readable by all.
void make_private_file(const std::filesystem::path& file) {
  std::error_code failure;
  if (std::filesystem::create_directories(file.parent_path(), failure)) {
    std::filesystem::permissions(file.parent_path(), std::filesystem::perms::owner_all, failure);
  }
  const file_descriptor made(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!made.is_open() && errno != EEXIST) {
    throw ledger_error(failure ? failure.message() : std::generic_category().message(errno), false);
  }
}

} // namespace

ledger_file::ledger_file(const std::filesystem::path& file) : database_(nullptr, sqlite3_close) {
  if (!file.empty()) {
    make_private_file(file);
  }
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(file.empty() ? ":memory:" : file.c_str(), &opened,
                                     SQLITE_OPEN_READWRITE, nullptr);
  database_.reset(opened);
  require_ok(opened, result);
  sqlite3_busy_timeout(opened, ledger_busy_timeout_ms);
  in_transaction([this] { check_or_create(); });
  // One flush for each change, and a change that is torn fails its checksum and is left out.
  run_sql(opened, "PRAGMA journal_mode = WAL");
  run_sql(opened, "PRAGMA synchronous = FULL");
}

void ledger_file::add(std::span<const usage_row> rows, const cluster::endpoint_prices& prices) {
  sqlite3* database = database_.get();
  ledger_statement replace(database, fmt::format("REPLACE INTO usage ({}) VALUES ({})",
                                                 column_list("{0}"), column_list("?")));
  ledger_statement stored =
      select_rows(database, "(minute, tenant, endpoint, is_guaranteed) = (?, ?, ?, ?)");
  ledger_statement unpriced =
      select_rows(database, fmt::format("endpoint = ? AND {}", has_unpriced_work));
  in_transaction([&] {
    for (usage_row sum : rows) {
      const auto& [minute, tenant, endpoint, is_guaranteed] = sum.key;
      stored.bind(minute).bind(tenant).bind(endpoint).bind(is_guaranteed);
      while (stored.next()) {
        sum.counts += stored.row().counts;
      }
      replace.run_with(sum);
    }
    std::vector<usage_row> priceable;
    for (const auto& [endpoint, list] : prices) {
      unpriced.bind(endpoint);
      while (unpriced.next()) {
        priceable.push_back(unpriced.row());
      }
    }
    for (usage_row& row : priceable) {
      row.settle(prices);
      replace.run_with(row);
    }
  });
}

void ledger_file::forget_before(std::int64_t minute) {
  ledger_statement(database_.get(), "DELETE FROM usage WHERE minute < ?").bind(minute).run();
}

void ledger_file::scan(const cluster::usage_query& query,
                       const std::function<void(const usage_row&)>& visit) {
  ledger_statement rows = select_rows(
      database_.get(),
      fmt::format("minute >= ? AND minute < ?{}", query.tenant ? " AND tenant = ?" : ""));
  rows.bind(query.since).bind(query.until);
  if (query.tenant) {
    rows.bind(*query.tenant);
  }
  while (rows.next()) {
    visit(rows.row());
  }
}

void ledger_file::check_or_create() {
  sqlite3* database = database_.get();
  const std::int64_t application = run_sql(database, "PRAGMA application_id");
  if (application == 0 && run_sql(database, "SELECT count(*) FROM sqlite_schema") == 0) {
    run_sql(database, fmt::format("PRAGMA application_id = {}", ledger_application_id));
    run_sql(database, fmt::format("PRAGMA user_version = {}", ledger_format));
    run_sql(database, fmt::format("CREATE TABLE usage ({}, PRIMARY KEY (minute, tenant, endpoint, "
                                  "is_guaranteed)) WITHOUT ROWID",
                                  column_list("{0} {1} NOT NULL")));
    run_sql(database,
            fmt::format("CREATE INDEX unpriced ON usage (endpoint) WHERE {}", has_unpriced_work));
  } else if (application != ledger_application_id) {
    throw ledger_error("it is another program's database", false);
  } else if (const std::int64_t format = run_sql(database, "PRAGMA user_version");
             format != ledger_format) {
    throw ledger_error(
        fmt::format("it has format {}, and this release reads {}; upgrade, or move it away", format,
                    ledger_format),
        false);
  }
}

void ledger_file::in_transaction(const std::function<void()>& work) {
  run_sql(database_.get(), "BEGIN IMMEDIATE");
  try {
    work();
    run_sql(database_.get(), "COMMIT");
  } catch (...) {
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void set_ledger_aside(const std::filesystem::path& file) {
  const std::filesystem::path aside = damaged_name(file);
  for (const char* suffix : {"", "-wal", "-shm"}) {
    for (const auto& [from, to] :
         {std::pair(aside.string(), aside.string() + ".old"), {file.string(), aside.string()}}) {
      if (std::filesystem::exists(from + suffix)) {
        std::filesystem::rename(from + suffix, to + suffix);
      }
    }
  }
}

std::filesystem::path damaged_name(const std::filesystem::path& file) {
  return file.string() + ".damaged";
}

} // namespace troupe::transport
