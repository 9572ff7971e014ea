#include "transport/store/etcd_store.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "transport/store/format.hpp"
#include "transport/tensors/base64.hpp"

namespace troupe::transport::store {
namespace {

using nlohmann::json;
using std::chrono::steady_clock;

/// A dead leader holds up changes for this long, and for etcd's own election if it led that too.
constexpr std::chrono::seconds lease_time{5};
/// A leader that cannot renew gives up this long before another could win.
constexpr std::chrono::milliseconds lease_margin{250};
/// For a call that no lease bounds. It outlasts one frozen member.
constexpr std::chrono::milliseconds call_time{2500};

std::string to_base64(std::string_view bytes) {
  std::string text;
  tensors::append_base64(text, bytes);
  return text;
}

/// The gateway leaves out a field that is empty or zero.
std::string bytes_at(const json& object, const char* name) {
  std::string bytes = object.value(name, "");
  if (!tensors::decode_base64(bytes)) {
    throw store_error("etcd has sent a value that is not base64");
  }
  return bytes;
}

std::int64_t number_at(const json& object, const char* name) {
  return std::stoll(object.value(name, "0"));
}

json get_operation(const std::string& key) {
  return {{"request_range", {{"key", to_base64(key)}}}};
}

json put_operation(const std::string& key, std::string_view value, std::int64_t lease = 0) {
  return {
      {"request_put",
       {{"key", to_base64(key)}, {"value", to_base64(value)}, {"lease", std::to_string(lease)}}}};
}

json delete_operation(const std::string& key) {
  return {{"request_delete_range", {{"key", to_base64(key)}}}};
}

/// Revision 0 means that there is no such key.
json is_at_revision(const std::string& key, std::int64_t revision) {
  return {{"key", to_base64(key)}, {"target", "MOD"}, {"mod_revision", std::to_string(revision)}};
}

[[noreturn]] void throw_deposed() {
  throw store_deposed("its lease in etcd has ended");
}

} // namespace

etcd_store::etcd_store(etcd_access access, std::string prefix, std::string node)
    : client_(std::move(access)),
      prefix_(std::move(prefix)),
      leader_key_(prefix_ + "leader"),
      format_key_(prefix_ + format_key),
      node_(std::move(node)) {}

etcd_store::~etcd_store() {
  resign();
}

bool etcd_store::campaign() {
  office_.reset();
  const time_point deadline = steady_clock::now() + call_time;
  const auto [format, leader] = read_election(deadline);
  if (leader.version > 0) {
    // What this node left behind, in this process or the one before, need not be waited out.
    const bool is_leftover = lease_ ? leader.lease == *lease_ : leader.value == node_;
    if (!is_leftover) {
      return false;
    }
    revoke(leader.lease, deadline);
  }
  return claim(format, steady_clock::now() + call_time);
}

bool etcd_store::usurp() {
  const time_point deadline = steady_clock::now() + call_time;
  const auto [format, leader] = read_election(deadline);
  revoke(leader.lease, deadline);
  return claim(format, steady_clock::now() + call_time);
}

void etcd_store::renew() {
  office held = take_office();
  const time_point asked = steady_clock::now();
  const json kept = client_.call("/v3/lease/keepalive", {{"ID", std::to_string(held.key.lease)}},
                                 held.safe_until);
  // A member that is cut off renews leases for a moment longer, but serves no read.
  if (!kept.contains("/result/TTL"_json_pointer) ||
      read_election(held.safe_until).leader.mod_revision != held.key.mod_revision) {
    throw_deposed();
  }
  held.safe_until = asked + lease_time - lease_margin;
  office_ = std::move(held);
}

void etcd_store::resign() {
  if (!office_) {
    return;
  }
  try {
    revoke(take_office().key.lease, steady_clock::now() + call_time);
  } catch (const std::exception&) {
    return; // The lease runs out by itself.
  }
}

records etcd_store::list(std::string_view prefix) {
  const time_point deadline = office_ ? office_->safe_until : steady_clock::now() + call_time;
  // It refuses a later format.
  read_election(deadline);
  const std::string folder = prefix_ + "records/";
  const std::string first = folder + std::string(prefix);
  const json answer =
      client_.call("/v3/kv/range",
                   {{"key", to_base64(first)}, {"range_end", to_base64(first + '\xff')}}, deadline);
  records found;
  for (const json& each : answer.value("kvs", json::array())) {
    found.emplace(bytes_at(each, "key").substr(folder.size()), bytes_at(each, "value"));
  }
  return found;
}

void etcd_store::write(const record_changes& changes) {
  office held = take_office();
  json operations =
      json::array({put_operation(leader_key_, node_, held.key.lease), get_operation(leader_key_)});
  for (const auto& [key, value] : changes) {
    const std::string full_key = key == format_key ? format_key_ : prefix_ + "records/" + key;
    operations.push_back(value ? put_operation(full_key, *value) : delete_operation(full_key));
  }
  const json answer =
      client_.call("/v3/kv/txn",
                   {{"compare", json::array({is_at_revision(leader_key_, held.key.mod_revision)})},
                    {"success", std::move(operations)},
                    {"failure", json::array({get_operation(leader_key_)})}},
                   held.safe_until);
  // The comparison also fails if an earlier try has got through, which the key then shows.
  const entry key = entry_in(answer, answer.contains("succeeded") ? 1 : 0);
  if (key.lease != held.key.lease || key.version != held.key.version + 1) {
    throw_deposed();
  }
  office_ = {key, held.safe_until};
}

etcd_store::entry etcd_store::entry_in(const json& answer, std::size_t operation) {
  const json found = answer.value(
      "/responses"_json_pointer / operation / "response_range" / "kvs" / 0, json::object());
  return {bytes_at(found, "value"), number_at(found, "lease"), number_at(found, "mod_revision"),
          number_at(found, "version")};
}

etcd_store::election etcd_store::read_election(time_point deadline) {
  const json answer = client_.call(
      "/v3/kv/txn",
      {{"success", json::array({get_operation(format_key_), get_operation(leader_key_)})}},
      deadline);
  election found{entry_in(answer, 0), entry_in(answer, 1)};
  if (found.format.version > 0 && !is_known_format(found.format.value)) {
    throw store_error(
        describe_unknown_format("the store in etcd at " + prefix_, found.format.value));
  }
  return found;
}

bool etcd_store::claim(const entry& format, time_point deadline) {
  const time_point asked = steady_clock::now();
  const std::int64_t lease =
      number_at(client_.call("/v3/lease/grant", {{"TTL", lease_time.count()}}, deadline), "ID");
  lease_ = lease;
  const json answer = client_.call(
      "/v3/kv/txn",
      {{"compare", json::array({is_at_revision(leader_key_, 0),
                                is_at_revision(format_key_, format.mod_revision)})},
       {"success",
        json::array({put_operation(leader_key_, node_, lease), get_operation(leader_key_),
                     put_operation(format_key_, format.version > 0 ? format.value : "1")})},
       {"failure", json::array({get_operation(leader_key_)})}},
      deadline);
  const entry key = entry_in(answer, answer.contains("succeeded") ? 1 : 0);
  if (key.version == 0 || key.lease != lease) {
    return false;
  }
  office_ = {key, asked + lease_time - lease_margin};
  return true;
}

void etcd_store::revoke(std::int64_t lease, time_point deadline) {
  client_.call("/v3/lease/revoke", {{"ID", std::to_string(lease)}}, deadline);
}

etcd_store::office etcd_store::take_office() {
  if (!office_) {
    throw store_deposed("this node does not lead");
  }
  office held = *std::exchange(office_, std::nullopt);
  if (steady_clock::now() >= held.safe_until) {
    throw store_deposed("it was held up until its lease in etcd had run out");
  }
  return held;
}

} // namespace troupe::transport::store
