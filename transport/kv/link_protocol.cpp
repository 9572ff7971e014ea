#include "transport/kv/link_protocol.hpp"

#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include <fmt/core.h>

#include "transport/kv/ucx_library.hpp"

namespace troupe::transport::kv {
namespace {

/// The three strings follow it, and for a pool with lanes a letter for `is_staged` and its end.
struct address_head {
  /// Of all that comes after it.
  std::uint32_t checksum = 0;
  std::uint32_t neighbourhood_bytes = 0;
  std::uint32_t near_bytes = 0;
  std::uint32_t far_bytes = 0;
  std::uint64_t id = 0;
};

std::uint32_t checksum_of(std::string_view encoded) {
  encoded.remove_prefix(sizeof(address_head::checksum));
  return ::crc32_z(1, reinterpret_cast<const Bytef*>(encoded.data()), encoded.size());
}

} // namespace

const std::string& this_neighbourhood() {
  static const std::string name = [] {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    std::error_code ignored;
    const auto network = std::filesystem::read_symlink("/proc/thread-self/ns/net", ignored);
    return fmt::format("{} {} {}", boot, network.string(), ::geteuid());
  }();
  return name;
}

std::uint64_t random_link_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

std::string link_id_bytes(std::uint64_t id) {
  return {reinterpret_cast<const char*>(&id), sizeof id};
}

std::string encode(const link_address& address) {
  const address_head head{
      .neighbourhood_bytes = static_cast<std::uint32_t>(address.neighbourhood.size()),
      .near_bytes = static_cast<std::uint32_t>(address.near.size()),
      .far_bytes = static_cast<std::uint32_t>(address.far.size()),
      .id = address.id};
  std::string bytes(reinterpret_cast<const char*>(&head), sizeof head);
  bytes += address.neighbourhood + address.near + address.far;
  if (!address.lane_end.empty()) {
    bytes += (address.is_staged ? 's' : 'd') + address.lane_end;
  }
  const std::uint32_t checksum = checksum_of(bytes);
  std::memcpy(bytes.data(), &checksum, sizeof checksum);
  return bytes;
}

link_address decode_link_address(std::string_view bytes) {
  address_head head;
  bytes.copy(reinterpret_cast<char*>(&head), sizeof head);
  const std::size_t near_start = sizeof head + head.neighbourhood_bytes;
  const std::size_t far_start = near_start + head.near_bytes;
  if (bytes.size() < far_start + head.far_bytes || head.checksum != checksum_of(bytes) ||
      head.near_bytes == 0 || head.far_bytes == 0) {
    throw link_error(fmt::format("the receiver's address, of {} bytes, is garbled", bytes.size()));
  }
  const std::string_view lane = bytes.substr(far_start + head.far_bytes);
  return {.id = head.id,
          .neighbourhood = std::string(bytes.substr(sizeof head, head.neighbourhood_bytes)),
          .near = std::string(bytes.substr(near_start, head.near_bytes)),
          .far = std::string(bytes.substr(far_start, head.far_bytes)),
          .lane_end = std::string(lane.substr(lane.empty() ? 0 : 1)),
          .is_staged = lane.starts_with('s')};
}

} // namespace troupe::transport::kv
