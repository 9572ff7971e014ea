#include "transport/kv/rank_ports.hpp"

#include <utility>

#include "transport/kv/ucx_channel.hpp"
#include "transport/kv/ucx_site.hpp"

namespace troupe::transport::kv {
namespace {

constexpr std::size_t channels_in_a_link = 2;

} // namespace

rank_ports::rank_ports(const engine::transfer_site& site, engine::rank_id self) : self_(self) {
  const std::size_t links = self.is_follower() ? 1 : self.count - 1;
  // A context is for one thread at a time, so each kind of channel has its own.
  ucx_site for_steps(site, {});
  ucx_site for_blocks(site, {});
  try {
    for (std::size_t link = 0; link < links; ++link) {
      channels_.push_back(std::make_unique<ucx_channel>(for_steps.open_worker()));
      channels_.push_back(std::make_unique<ucx_channel>(for_blocks.open_worker()));
    }
  } catch (const link_error& error) {
    throw engine::peer_error(error.what());
  }
}

rank_ports::rank_ports(rank_ports&&) noexcept = default;
rank_ports& rank_ports::operator=(rank_ports&&) noexcept = default;
rank_ports::~rank_ports() = default;

std::vector<rank_ports::addresses> rank_ports::own() const {
  std::vector<addresses> all(channels_.size() / channels_in_a_link);
  for (std::size_t index = 0; index < channels_.size(); ++index) {
    all[index / channels_in_a_link].push_back(channels_[index]->address());
  }
  return all;
}

engine::rank_group rank_ports::connect(const std::vector<addresses>& theirs) && {
  for (std::size_t index = 0; index < channels_.size(); ++index) {
    channels_[index]->connect(theirs.at(index / channels_in_a_link).at(index % channels_in_a_link),
                              self_.is_follower());
  }
  engine::rank_group group{self_};
  for (std::size_t index = 0; index < channels_.size(); index += channels_in_a_link) {
    group.links.push_back({std::move(channels_[index]), std::move(channels_[index + 1])});
  }
  return group;
}

} // namespace troupe::transport::kv
