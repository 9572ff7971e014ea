#include "transport/store/sqlite_store.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include <fmt/core.h>

#include "transport/process/file_descriptor.hpp"
#include "transport/store/format.hpp"

namespace troupe::transport::store {
namespace {

/// "Trup", in the file's header.
constexpr int sqlite_application_id = 0x54727570;
/// For an operator's `sqlite3` that is reading the file.
constexpr int sqlite_busy_timeout_ms = 2000;

class sqlite_store final : public record_store {
public:
  explicit sqlite_store(std::filesystem::path file)
      : file_(std::move(file)),
        lock_(::open((file_.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    if (lock_.get() < 0) {
      fail(std::generic_category().message(errno));
    }
    // SQLite would make the file readable by all.
    if (const int made = ::open(file_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        made >= 0) {
      ::close(made);
    }
    sqlite3* opened = nullptr;
    const int result = sqlite3_open_v2(file_.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
    database_.reset(opened);
    check(result);
    sqlite3_busy_timeout(opened, sqlite_busy_timeout_ms);
    // Saves are rare, so the rollback journal stays: at rest the store is then one file.
    run("PRAGMA synchronous = EXTRA");
    in_transaction([this] { check_or_create(); });
  }
  sqlite_store(const sqlite_store&) = delete;
  sqlite_store& operator=(const sqlite_store&) = delete;

  ~sqlite_store() override { resign(); }

  bool campaign() override {
    leads_ = ::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
    if (!leads_ && errno != EWOULDBLOCK) {
      fail("it cannot be locked: " + std::generic_category().message(errno));
    }
    return leads_;
  }

  void renew() override {
    if (!leads_) {
      throw store_deposed("this node does not lead");
    }
  }

  void resign() override {
    ::flock(lock_.get(), LOCK_UN);
    leads_ = false;
  }

  records list(std::string_view prefix) override {
    records found;
    for (row& each : run("SELECT key, value FROM records WHERE key >= ?1 AND key < ?2",
                         {prefix, std::string(prefix) + '\xff'})) {
      found.emplace(std::move(each[0]), std::move(each[1]));
    }
    return found;
  }

private:
  using row = std::vector<std::string>;

  void write(const record_changes& changes) override {
    renew();
    in_transaction([&] {
      for (const auto& [key, value] : changes) {
        if (value && key == format_key) {
          run(fmt::format("PRAGMA user_version = {}", std::stoi(*value)));
        } else if (value) {
          run("REPLACE INTO records VALUES (?1, CAST(?2 AS BLOB))", {key, *value});
        } else {
          run("DELETE FROM records WHERE key = ?1", {key});
        }
      }
    });
  }

  void check_or_create() {
    const std::string application = value_of("PRAGMA application_id");
    if (application == "0" && value_of("SELECT count(*) FROM sqlite_schema") == "0") {
      run(fmt::format("PRAGMA application_id = {}", sqlite_application_id));
      run("PRAGMA user_version = 1");
      run("CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL)");
    } else if (application != std::to_string(sqlite_application_id)) {
      fail("it is another program's database");
    } else if (const std::string format = value_of("PRAGMA user_version");
               !is_known_format(format)) {
      throw store_error(describe_unknown_format("the store " + file_.string(), format));
    }
  }

  template <class Work>
  void in_transaction(Work work) {
    run("BEGIN IMMEDIATE");
    try {
      work();
      run("COMMIT");
    } catch (...) {
      sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

  std::string value_of(const std::string& query) { return run(query).at(0).at(0); }

  std::vector<row> run(const std::string& sql, const std::vector<std::string_view>& values = {}) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr));
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared,
                                                                               sqlite3_finalize);
    int position = 0;
    for (const std::string_view value : values) {
      // A null pointer would be bound as NULL.
      check(sqlite3_bind_text(prepared, ++position, value.empty() ? "" : value.data(),
                              static_cast<int>(value.size()), nullptr));
    }
    std::vector<row> rows;
    while (sqlite3_step(prepared) == SQLITE_ROW) {
      row& columns = rows.emplace_back();
      for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
        const auto* bytes = static_cast<const char*>(sqlite3_column_blob(prepared, column));
        columns.emplace_back(bytes, bytes + sqlite3_column_bytes(prepared, column));
      }
    }
    check(sqlite3_reset(prepared));
    return rows;
  }

  void check(int result) const {
    if (result != SQLITE_OK) {
      fail(sqlite3_errmsg(database_.get()));
    }
  }

  [[noreturn]] void fail(const std::string& reason) const {
    throw store_error(fmt::format("cannot use the store {}: {}", file_.string(), reason));
  }

  std::filesystem::path file_;
  /// Not on the database, since closing any descriptor of that drops SQLite's own locks.
  file_descriptor lock_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  bool leads_ = false;
};

} // namespace

std::unique_ptr<record_store> open_sqlite_store(const std::filesystem::path& file) {
  return std::make_unique<sqlite_store>(file);
}

} // namespace troupe::transport::store
