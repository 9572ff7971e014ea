#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <future>

#include <sqlite3.h>
#include <catch2/catch.hpp>

#include "actors/accounts/usage_archive.hpp"
#include "engine/types/request_error.hpp"
#include "test/support/models.hpp"
#include "transport/admin/usage_query.hpp"
#include "transport/wire/account_messages.hpp"

namespace troupe::actors {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using cluster::usage_query;
using cluster::usage_report;
using cluster::usage_row;

/// The start of an hour, so that the next few minutes are in one period.
const std::int64_t this_hour =
    std::chrono::minutes(
        std::chrono::floor<std::chrono::hours>(std::chrono::system_clock::now().time_since_epoch()))
        .count();

usage_row one_request(const std::string& tenant = "search", std::int64_t minute = this_hour) {
  return {{minute, tenant, "chat"}, {.completed = 1, .output_tokens = 10, .decode_units = 0.5}};
}

usage_report usage_in(usage_archive& archive, const usage_query& query = {}) {
  const auto answer = std::make_shared<std::promise<usage_report>>();
  archive.find(query, [answer](usage_report report) { answer->set_value(std::move(report)); });
  return answer->get_future().get();
}

std::uint64_t completed_in(usage_archive& archive) {
  const usage_report report = usage_in(archive, {.by_tenant = false, .by_endpoint = false});
  return report.rows.empty() ? 0 : report.rows.front().counts.completed;
}

/// An operator's own connection.
class ledger_visitor {
public:
  ledger_visitor(const fs::path& file, const char* sql) {
    REQUIRE(sqlite3_open(file.c_str(), &database_) == SQLITE_OK);
    REQUIRE(sqlite3_exec(database_, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  }
  ledger_visitor(const ledger_visitor&) = delete;
  ledger_visitor& operator=(const ledger_visitor&) = delete;
  ~ledger_visitor() { sqlite3_close(database_); }

private:
  sqlite3* database_ = nullptr;
};

TEST_CASE("the ledger") {
  const test::temporary_folder folder;
  const fs::path file = folder.path() / "state" / "usage.sqlite";
  std::optional<usage_archive> archive(std::in_place, "a", file);
  archive->add({one_request()}, {});

  SECTION("outlasts its process, and is filtered and grouped") {
    archive->add({one_request("ads"), one_request("ads", this_hour + 1)}, {});
    archive.emplace("a", file);
    archive->add({one_request()}, {});
    CHECK(usage_in(*archive).rows.size() == 2);
    CHECK(usage_in(*archive, {.tenant = "search"}).rows.at(0).counts.decode_units == 1);
    CHECK(usage_in(*archive, {.period_minutes = 1}).rows.size() == 3);
    CHECK(usage_in(*archive, {.by_tenant = false, .period_minutes = 60}).rows ==
          std::vector<usage_row>{
              {{this_hour, "", "chat"}, {.completed = 4, .output_tokens = 40, .decode_units = 2}}});
    CHECK(usage_in(*archive, {.since = this_hour + 1}).rows.size() == 1);
    CHECK(usage_in(*archive, {.until = this_hour}).rows.empty());
    CHECK(usage_in(*archive, {.endpoint = "other"}).rows.empty());
    CHECK((fs::status(file).permissions() & fs::perms::others_all) == fs::perms::none);
  }
  SECTION("prices early work once, at the first prices, after a restart too") {
    archive->add({{{this_hour, "ads", "chat", true}, {.unpriced = {.output = 10}}}}, {});
    archive.emplace("a", file);
    for (const double price : {2, 7}) {
      archive->add({}, {{"chat", {.output = price}}});
      CHECK(usage_in(*archive, {.tenant = "ads"}).rows.at(0).counts ==
            cluster::usage_counts{.decode_units = 20, .guaranteed_units = 20});
    }
  }
  SECTION("forgets what is past its retention") {
    const std::int64_t edge = this_hour - std::chrono::minutes(usage_retention).count();
    archive->add({one_request("old", edge - 1), one_request("kept", edge + 120)}, {});
    archive.emplace("a", file);
    CHECK(usage_in(*archive, {.until = this_hour}).rows.at(0).key.tenant == "kept");
    CHECK(completed_in(*archive) == 2);
  }
  SECTION("loses only the write that is torn") {
    for (const std::uint64_t count : {1, 2, 3}) {
      REQUIRE(completed_in(*archive) == count);
      archive->add({one_request()}, {});
    }
    REQUIRE(completed_in(*archive) == 4);
    const fs::path copy = folder.path() / "crashed.sqlite";
    const std::string log = copy.string() + "-wal";
    fs::copy_file(file, copy);
    fs::copy_file(file.string() + "-wal", log);
    fs::resize_file(log, fs::file_size(log) - 100);
    usage_archive crashed("a", copy);
    CHECK(completed_in(crashed) == 3);
    CHECK(usage_in(crashed).missing.empty());
  }
  SECTION("keeps in memory what a full disk does not take, and saves it later") {
    REQUIRE(completed_in(*archive) == 1);
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit none{0, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &none);
    archive->add({one_request()}, {});
    const std::uint64_t meanwhile = completed_in(*archive);
    setrlimit(RLIMIT_FSIZE, &usual);
    static_cast<void>(std::signal(SIGXFSZ, handler));
    CHECK(meanwhile == 2);
    usage_archive other_process("a", file);
    CHECK(completed_in(other_process) == 1);
    CHECK(completed_in(*archive) == 2);
    CHECK(completed_in(other_process) == 2);
  }
  SECTION("takes rows while its file is locked") {
    REQUIRE(completed_in(*archive) == 1);
    {
      const ledger_visitor lock(file, "BEGIN EXCLUSIVE");
      for (int count = 0; count < 1000; ++count) {
        archive->add({one_request()}, {});
      }
    }
    CHECK(completed_in(*archive) == 1001);
  }
  SECTION("leaves a file of a later format as it is, and says so") {
    archive.reset();
    const auto set_format = [&](int format) {
      const ledger_visitor visit(file, ("PRAGMA user_version = " + std::to_string(format)).c_str());
    };
    set_format(2);
    archive.emplace("a", file);
    archive->add({one_request("ads")}, {});
    const usage_report report = usage_in(*archive);
    CHECK(report.rows.size() == 1);
    CHECK_THAT(report.missing.at(0).reason, Catch::Contains("format 2"));
    set_format(1);
    CHECK(completed_in(*archive) == 2);
  }
  SECTION("sets a damaged file aside, and says so") {
    archive.reset();
    std::ofstream(file) << std::string(5000, 'x');
    archive.emplace("a", file);
    archive->add({one_request()}, {});
    CHECK(completed_in(*archive) == 1);
    CHECK_THAT(usage_in(*archive).missing.at(0).reason, Catch::Contains("usage.sqlite.damaged"));
    CHECK(fs::file_size(transport::damaged_name(file)) == 5000);
  }
}

TEST_CASE("a query for too many rows gives none") {
  usage_archive archive("a", {});
  std::vector<usage_row> rows;
  for (std::size_t age = 0; age <= cluster::max_usage_rows; ++age) {
    rows.push_back(one_request("search", this_hour - static_cast<std::int64_t>(age)));
  }
  archive.add(rows, {});
  CHECK(usage_in(archive, {.period_minutes = 1}).is_too_long);
  CHECK(completed_in(archive) == rows.size());
}

TEST_CASE("every figure of usage crosses the wire") {
  usage_row row{{7, "search", "chat", true}};
  int next = 0;
  cluster::for_each_figure([&](const char* /*name*/, auto& figure) { figure = ++next; },
                           row.counts);
  namespace wire = transport::wire;
  const auto sent = wire::encode_account(wire::inquiry_answer{1, {.usage = {.rows = {row}}}});
  CHECK(std::get<wire::inquiry_answer>(wire::decode_account(sent).value()).findings.usage.rows ==
        std::vector{row});
}

TEST_CASE("times in a usage query") {
  // 2026-03-14T09:30Z
  constexpr std::int64_t minute = 29'558'010;
  const auto decode = [](const std::string& query) {
    return transport::admin::decode_usage_query(query, std::chrono::minutes(minute + 120));
  };
  for (const std::string text :
       {"2026-03-14T09:30", "2026-03-14%2009:30:59", "2026-03-14T09:30:00.123456Z",
        "2026-03-14T10:30:00+01:00", "2026-03-14T10:30%2B01:00", "2026-03-14T04:00-05:30",
        "1773480600", "2h", "120m"}) {
    CAPTURE(text);
    CHECK(decode("since=" + text).since == minute);
  }
  CHECK(decode("until=2026-03-14T09:30:01Z").until == minute + 1);
  CHECK(decode("until=2026-03-15").until == minute + 870);
  for (const std::string query :
       {"since=", "since=yesterday", "since=2026-02-30", "since=15", "since=20260314",
        "since=1773480600000", "since=-5m", "since=14.03.2026", "since=1h&until=2h", "snice=1h",
        "tenant=a&tenant=b", "group_by=hour,day", "group_by=node"}) {
    CAPTURE(query);
    CHECK_THROWS_AS(decode(query), engine::request_error);
  }
}

} // namespace
} // namespace troupe::actors
