// The far side of `mover_process`: the test program itself, started with this one hidden case.

#include <fcntl.h>
#include <sys/mman.h>

#include <sstream>

#include <fmt/format.h>
#include <catch2/catch.hpp>

#include "test/transport/kv/mover_process.hpp"
#include "transport/kv/ucx_mover.hpp"

namespace troupe::transport::kv {
namespace {

void report(std::string_view kind, engine::transfer_token token, const std::string& rest = {}) {
  write_line(inherited_link_descriptor,
             fmt::format("{} {} {} {}", kind, token.id, token.secret, rest));
}

struct event_reporter {
  void operator()(const engine::landing_opened& event) const {
    std::string digits;
    for (const unsigned char byte : event.address) {
      digits += fmt::format("{:02x}", byte);
    }
    report("opened", event.token, digits);
  }
  void operator()(const engine::blocks_landed& event) const {
    report("landed", event.token, fmt::format("{} {}", event.blocks, event.transport));
  }
  void operator()(const engine::move_failed& event) const {
    report("failed", event.token, event.error);
  }
  void operator()(const engine::landing_closed& event) const { report("closed", event.token); }
};

template <class Value>
Value take(std::istream& words) {
  Value value{};
  words >> value;
  return value;
}

std::vector<engine::block_id> take_blocks(std::istream& words) {
  std::vector<engine::block_id> blocks;
  for (std::uint32_t block = 0; words >> block;) {
    blocks.push_back(engine::block_id{block});
  }
  return blocks;
}

/// An `x` comes first, so that an empty address is still a word.
std::string take_address(std::istream& words) {
  const auto digits = take<std::string>(words);
  std::string bytes;
  for (std::size_t place = 1; place < digits.size(); place += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(place, 2), nullptr, 16));
  }
  return bytes;
}

std::unique_ptr<engine::block_mover> create_mover(std::istream& words) {
  const file_descriptor file(::open(take<std::string>(words).c_str(), O_RDWR));
  engine::pool_memory pool;
  words >> pool.block_bytes >> pool.blocks;
  if (take<bool>(words)) {
    pool.gpu = 0;
  }
  pool.start = static_cast<std::byte*>(::mmap(nullptr, pool.block_bytes * pool.blocks,
                                              PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  engine::transfer_site site;
  words >> site.host >> site.first_port >> site.last_port;
  return ucx_movers(site)(
      pool, [](const engine::mover_event& event) { std::visit(event_reporter{}, event); });
}

void obey(engine::block_mover& mover, const std::string& verb, std::istream& words) {
  if (verb == "pins") {
    report("pins", {mover.pins_pool(), 0});
    return;
  }
  if (verb == "drop") {
    mover.drop({"node", take<std::string>(words)});
    return;
  }
  const engine::transfer_token token{take<std::uint64_t>(words), take<std::uint64_t>(words)};
  const engine::kv_peer peer{"node", take<std::string>(words)};
  if (verb == "expect") {
    mover.expect(peer, token, take_blocks(words));
  } else if (verb == "send") {
    const std::string address = take_address(words);
    const auto first = take<std::uint32_t>(words);
    mover.send(peer, address, token, first, take_blocks(words));
  } else {
    mover.revoke(token);
  }
}

TEST_CASE("a mover that takes its calls from the parent", "[.][mover_program]") {
  std::unique_ptr<engine::block_mover> mover;
  read_lines(inherited_link_descriptor, [&](const std::string& line) {
    std::istringstream words(line);
    if (const auto verb = take<std::string>(words); verb == "create") {
      mover = create_mover(words);
    } else {
      obey(*mover, verb, words);
    }
  });
}

} // namespace
} // namespace troupe::transport::kv
