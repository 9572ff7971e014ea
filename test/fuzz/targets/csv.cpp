#include "engine/types/request_error.hpp"
#include "test/fuzz/targets/signatures.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/http/message.hpp"
#include "transport/mlflow/scoring_request.hpp"

namespace troupe::fuzz {
namespace {

bool feed_csv(std::string_view bytes) {
  const engine::signature& model = signatures().at(take_choice(bytes, signatures().size()));
  return allowing<engine::request_error, transport::http::protocol_error>([&] {
    hand_to_worker(
        transport::mlflow::decode_scoring(std::string(bytes), "text/csv", model).request);
  });
}

std::vector<std::string> csv_seeds() {
  using namespace std::string_literals;
  return {"\0x,y\n1,\"a\"\"b\"\n,-2.5e3\n"s,
          "\1a,b,c,d\r\n1,00731,,2024-02-29T01:02:03.5+01:00\r\n",
          "\1sep=;\n;a;b;c;d\n0;1;\"x\ny\";1,5;2024-01-05\n", "\0001\t2\n3\t4\n"s};
}

} // namespace

constinit const target csv{"csv", feed_csv, csv_seeds};

} // namespace troupe::fuzz
