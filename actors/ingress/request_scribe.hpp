#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cluster/types/request_story.hpp"
#include "engine/types/completion_events.hpp"
#include "transport/http/reply.hpp"

namespace troupe::actors {

class chronicle;

/// Writes the story of one request that is traced or logged; the others have no scribe. All that
/// handle the request share it, and when the last has let go, the chronicle gets the story.
///
/// It has no lock, since a request is with one thread at a time. Only its marks, which the ingress
/// actor alone makes, and its record may be written beside the rest.
class request_scribe {
public:
  request_scribe(std::shared_ptr<chronicle> owner, cluster::request_story story)
      : owner_(std::move(owner)), story_(std::move(story)) {}
  request_scribe(const request_scribe&) = delete;
  request_scribe& operator=(const request_scribe&) = delete;
  ~request_scribe();

  /// A reply that does what `client` does, and tells `scribe`.
  static std::shared_ptr<transport::http::reply> overhear(
      std::shared_ptr<transport::http::reply> client, std::shared_ptr<request_scribe> scribe);
  /// Null unless this request is traced.
  [[nodiscard]] std::shared_ptr<request_scribe> for_errand(std::uint64_t random) const;

  void received(std::string_view body);
  /// Forgets the contents, unless that endpoint logs them.
  void addressed(const std::string& endpoint);
  void asked(const cluster::story_wishes& wishes) { story_.wishes = wishes; }
  void generated(const engine::choice_delta& delta);
  void answered(std::uint16_t status, std::string_view bytes);
  void settled(cluster::request_record record) { story_.record = std::move(record); }

  void dispatched(std::uint64_t revision, bool is_job);
  void placed(const cluster::replica_id& replica);
  void fetched(const engine::fetch_result& result);
  void had_output();
  void lost(std::string reason);

private:
  void mark(cluster::story_step step, std::string text = {}, engine::fetch_result result = {});

  std::shared_ptr<chronicle> owner_;
  cluster::request_story story_;
  /// In the latest attempt.
  bool has_output_ = false;
};

} // namespace troupe::actors
