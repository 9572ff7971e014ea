#include "transport/secrets/token_pointer.hpp"

#include <cstdlib>

#include <catch2/catch.hpp>

#include "transport/secrets/token_file.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a token is found only for a live node of this machine") {
  std::string folder = fs::temp_directory_path() / "troupe-test-XXXXXX";
  REQUIRE(::mkdtemp(folder.data()) != nullptr);
  ::setenv("XDG_STATE_HOME", folder.c_str(), 1);
  ::unsetenv("TROUPE_ADMIN_TOKEN");
  const std::string token = read_or_make_token(folder + "/token");
  const std::string host = GENERATE("127.0.0.1", "0.0.0.0");
  const fs::path file = folder + "/troupe/ports/" + host + ":8000";
  {
    const token_pointer pointer({file_descriptor(-1), false, true, "http://" + host + ":8000"},
                                folder + "/token");
    CHECK(find_admin_token("http://127.0.0.1:8000") == token);
    CHECK(find_admin_token("https://localhost:8000/v1/") == token);
    CHECK(find_admin_token("http://127.0.0.2:8000").has_value() == (host == "0.0.0.0"));
    CHECK(!find_admin_token("http://127.0.0.1:8001"));
    CHECK(!find_admin_token("http://203.0.113.77:8000"));
    CHECK(!find_admin_token("http://127.0.0.1:8000@203.0.113.77:8000"));
    fs::copy_file(file, folder + "/copy");
  }
  // What `kill -9` leaves behind: the file without its lock.
  fs::copy_file(folder + "/copy", file);
  CHECK(!find_admin_token("http://127.0.0.1:8000"));
  fs::remove_all(folder);
}

} // namespace
} // namespace troupe::transport
