#include "cluster/types/admin_outcome.hpp"
#include "engine/types/request_error.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/admin/requests.hpp"
#include "transport/admin/usage_query.hpp"
#include "transport/store/backup_file.hpp"

namespace troupe::fuzz {
namespace {

namespace routes = transport::admin;

constexpr std::chrono::seconds admin_time{1'800'000'000};

template <auto Read>
void read_about_e(const std::string& body) {
  Read(body, "e");
}

template <auto Read>
void read_key(const std::string& body) {
  Read(body, "t", admin_time.count());
}

void read_usage_query(const std::string& query) {
  routes::decode_usage_query(query, admin_time);
}

void read_tags(const std::string& tags) {
  routes::decode_precondition({.headers = {{"if-match", tags}}});
}

void read_backup(const std::string& file) {
  routes::decode_restore(file, "");
}

constexpr reader admin_readers[] = {
    {read_with<routes::decode_apply>,
     R"({"endpoints": [{"name": "e", "model": "a/b@c", "replicas": "0:4", "env": {"A": "b"},
       "resources": {"cpus": 1, "memory": "2GiB"}, "targets": {"first_token": "2s"}},
       {"name": "o", "model": "/m", "runtime": "command", "command": "run 'a b' {port}"}],
       "tenants": [{"name": "t", "limits": {"requests": 5}, "provisioned": {"e": 1.5},
       "key_sha256": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]})"},
    {read_about_e<routes::decode_endpoint>,
     R"({"model": "m.onnx", "replicas": {"min": 1, "max": 2}, "scale_down_after": "5s",
       "request_log": {"max_size": "8MiB"}, "node_labels": {"zone": "a"}})"},
    {read_with<routes::decode_scale>, R"({"prefill": 1, "decode": {"min": 2, "max": 8}})"},
    {read_with<routes::decode_traffic>, R"({"percent": 10})"},
    {read_about_e<routes::decode_recalibration>, R"({"replica": "e-0", "rescale": true})"},
    {read_with<routes::decode_drain>, R"({"force": true})"},
    {read_with<routes::decode_actor_path>, R"({"path": "node/relay"})"},
    {read_about_e<routes::decode_tenant>,
     R"({"key": "k", "endpoints": ["e"], "limits": {"requests": 5}, "provisioned": {"e": 2}})"},
    {read_key<routes::decode_new_key>, R"({"name": "n", "key": "k"})"},
    {read_key<routes::decode_rotation>, R"({"name": "n", "grace": "1.5h"})"},
    {read_about_e<routes::decode_revocation>, R"({"name": "n", "only_rotated": true})"},
    {read_with<routes::decode_token>, R"({"name": "n", "role": "operate"})"},
    {read_with<routes::decode_event_query>, "after=12&limit=5&kind=a%20b&node=n"},
    {read_usage_query, "since=2026-03-14T09:30:01.5%2B01:00&until=15m&group_by=tenant,hour"},
    {read_with<routes::decode_request_query>, "id=a%2Fb"},
    {read_tags, R"(W/"7", 8)"},
    // Its example has a hash, so it is made below.
    {read_backup, ""},
};

bool feed_admin(std::string_view bytes) {
  return feed_one_of<engine::request_error, cluster::admin_error>(admin_readers, bytes);
}

std::vector<std::string> admin_seeds() {
  std::vector<std::string> seeds = examples_of(admin_readers);
  seeds.back() += transport::store::encode_backup({.version = 1});
  return seeds;
}

} // namespace

constinit const target admin{"admin", feed_admin, admin_seeds};

} // namespace troupe::fuzz
