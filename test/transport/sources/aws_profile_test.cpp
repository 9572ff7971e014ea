#include "transport/sources/aws_profile.hpp"

#include <catch2/catch.hpp>
#include <list>

#include "test/support/environment.hpp"
#include "test/transport/sources/scratch.hpp"

namespace troupe::transport {
namespace {

TEST_CASE("AWS credentials come from the variables, or else from one profile of the two files") {
  const test::scratch home;
  std::list<test::scoped_variable> variables;
  for (const char* name :
       {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE",
        "AWS_DEFAULT_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_S3", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}) {
    variables.emplace_front(name, "");
  }
  variables.emplace_front("HOME", home.path());
  CHECK(aws_profile_from_environment().access_key.empty());

  home.put(".aws/credentials",
           "[default]\r\naws_access_key_id = plain\r\naws_secret_access_key=a=b\r\n"
           "aws_session_token = token\r\n[work]\n# aws_access_key_id = old\n"
           "aws_access_key_id = busy\naws_secret_access_key = c\n");
  home.put(".aws/config", "[profile work]\ndynamodb =\n  region = nested\nregion = eu-west-1\n");
  CHECK(aws_profile_from_environment().secret_key == "a=b");
  CHECK(aws_profile_from_environment().session_token == "token");

  SECTION("a named profile") {
    const test::scoped_variable profile("AWS_PROFILE", "work");
    CHECK(aws_profile_from_environment().access_key == "busy");
    CHECK(aws_profile_from_environment().region == "eu-west-1");
  }
  SECTION("a misspelt one") {
    const test::scoped_variable profile("AWS_PROFILE", "wrok");
    CHECK_THROWS_WITH(aws_profile_from_environment(), Catch::Contains("AWS_PROFILE is 'wrok'"));
  }
  SECTION("the variables, which are never mixed with a file") {
    const test::scoped_variable key("AWS_ACCESS_KEY_ID", "given");
    CHECK_THROWS_WITH(aws_profile_from_environment(), Catch::Contains("set both"));
    const test::scoped_variable secret("AWS_SECRET_ACCESS_KEY", "too");
    CHECK(aws_profile_from_environment().access_key == "given");
    CHECK(aws_profile_from_environment().session_token.empty());
  }
}

} // namespace
} // namespace troupe::transport
