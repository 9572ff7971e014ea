#pragma once

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <catch2/catch.hpp>

#include "test/transport/kv/mover_process.hpp"

namespace troupe::transport::kv {

struct route {
  /// UCX_TLS. Empty: as the mover chooses.
  std::string choice;
  std::string transport;

  [[nodiscard]] mover_options options(std::size_t block_bytes = 8192,
                                      std::uint32_t blocks = 64) const {
    mover_options chosen{.block_bytes = block_bytes, .blocks = blocks};
    if (!choice.empty()) {
      chosen.variables["UCX_TLS"] = choice;
    }
    return chosen;
  }
};

/// The last is shared memory on a machine that forbids CMA.
inline const std::vector<route> routes{{"", "ucx-shm"}, {"tcp", "ucx-tcp"}, {"sysv", "ucx-shm"}};
inline const route& over_cma = routes[0];
inline const route& over_tcp = routes[1];

inline engine::transfer_token new_token() {
  static std::uint64_t count = 0;
  ++count;
  return {count, ~count};
}

inline bool is_same(std::span<const std::byte> one, std::span<const std::byte> other) {
  return one.size() == other.size() && std::memcmp(one.data(), other.data(), one.size()) == 0;
}

inline std::string snapshot(const mover_process& mover) {
  return {reinterpret_cast<const char*>(mover.pool().data()), mover.pool().size()};
}

inline bool is_unchanged(const mover_process& mover, const std::string& before) {
  return is_same(mover.pool(), std::as_bytes(std::span(before)));
}

/// One whole transfer of a block to its own place. Returns the receiver's address.
inline std::string copy_block(mover_process& sender, mover_process& receiver,
                              std::uint32_t block = 0) {
  const auto token = new_token();
  std::memcpy(sender.block(block).data(), &token, sizeof token);
  std::string address = receiver.expect(sender, token, {block});
  sender.send(receiver, address, token, 0, {block});
  receiver.wait_landed(token, 1);
  receiver.revoke(token);
  REQUIRE(is_same(sender.block(block), receiver.block(block)));
  return address;
}

/// The lines of a file that have `part`.
inline std::vector<std::string> lines_with(const std::string& file, const std::string& part) {
  std::vector<std::string> found;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) {
      found.push_back(line);
    }
  }
  return found;
}

inline std::ptrdiff_t entries_in(const std::string& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

} // namespace troupe::transport::kv
