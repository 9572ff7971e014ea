#include "actors/ingress/stages/picture_desk.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <stop_token>
#include <utility>

#include <fmt/core.h>

#include "actors/ingress/answering_errors.hpp"
#include "actors/ingress/stages/errand.hpp"
#include "cluster/routing/model_key.hpp"
#include "cluster/types/media_pool.hpp"
#include "cluster/types/state_format.hpp"
#include "engine/machine/machine.hpp"
#include "engine/types/invariant.hpp"
#include "engine/vision/media_job.hpp"
#include "transport/dialect/prediction_encoder.hpp"
#include "transport/pictures/picture_source.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::actors {
namespace {

using engine::request_error;
using engine::request_fault;

constexpr std::size_t picture_cache_bytes = std::size_t{256} << 20U;
constexpr std::size_t most_held_bytes = std::size_t{512} << 20U;
constexpr std::size_t cores_per_picture_thread = 8;
/// Of one request. So others get their turn, and one that outgrows its context is stopped early.
constexpr std::size_t pictures_at_once = 4;

const engine::completion_planner* llm_of(const served_endpoint& endpoint) {
  return std::get_if<engine::completion_planner>(&endpoint.reader);
}

} // namespace

/// One request's wait for its pictures. Each event is a step on a thread of the desk.
class picture_desk::gathering : public std::enable_shared_from_this<gathering> {
public:
  gathering(picture_desk& desk, route_context context, call incoming, order wanted)
      : desk_(desk),
        all_held_(desk.held_bytes_),
        context_(std::move(context)),
        call_(std::move(incoming)),
        order_(std::move(wanted)),
        hosts_(context_.directory.settings_of(endpoint().name)->media.hosts),
        held_(order_.pictures.size()) {}
  gathering(const gathering&) = delete;
  gathering& operator=(const gathering&) = delete;
  ~gathering() { *all_held_ -= std::accumulate(held_.begin(), held_.end(), std::size_t{0}); }

  void begin() {
    for (std::size_t index = 0; index < order_.pictures.size(); ++index) {
      hold(index, order_.pictures[index].source.size());
    }
    call_.client.reply->on_abandoned([weak = weak_from_this()] {
      if (const auto self = weak.lock()) {
        self->post([](gathering& own) { own.give_up(); });
      }
    });
    post([](gathering& /*own*/) {});
  }

private:
  [[nodiscard]] const endpoint_view& endpoint() const { return order_.endpoint->view; }

  void post(std::function<void(gathering&)> event) {
    const bool queued = desk_.threads_.try_push(
        0, [self = shared_from_this(), event = std::move(event)] { self->step(event); });
    invariant(queued, "a job of no size always fits");
  }

  void step(const std::function<void(gathering&)>& event) {
    const std::scoped_lock lock(mutex_);
    if (is_over_) {
      return;
    }
    bool has_failed = true;
    const auto work = [&] {
      event(*this);
      go_on();
      has_failed = false;
    };
    answering_errors(call_.client, work, call_.tab);
    is_over_ = is_over_ || has_failed;
    context_.intake.flush();
    if (is_over_) {
      downloads_.request_stop();
      for (const auto& [index, id] : std::exchange(errands_, {})) {
        context_.intake.recall(id);
      }
    }
  }

  void give_up() {
    is_over_ = true;
    call_.tab.cancel(nullptr);
  }

  void go_on() {
    const std::size_t count = order_.pictures.size();
    while (!is_over_ && begun_ < std::min(count, prepared_ + pictures_at_once)) {
      open(begun_++);
    }
    if (!is_over_ && prepared_ == count) {
      is_over_ = true;
      order_.then(context_, call_, std::move(order_.pictures));
    }
  }

  void open(std::size_t index) {
    std::string source = std::exchange(order_.pictures[index].source, {});
    if (transport::is_web_address(source)) {
      desk_.fetcher_.fetch({std::move(source), hosts_, on_arrival(index, &gathering::fetched),
                            downloads_.get_token()});
      return;
    }
    try {
      look_up(index, transport::file_in_source(std::move(source)));
    } catch (const engine::prediction_error& error) {
      refuse(index, {request_fault::invalid, "", error.what()}, "cannot be read: ");
    }
  }

  /// For a fetch or an errand, which tell of their ends alike.
  std::function<void(errand::outcome)> on_arrival(std::size_t index,
                                                  void (gathering::*handle)(std::size_t,
                                                                            errand::outcome)) {
    return [self = shared_from_this(), index, handle](errand::outcome result) {
      self->post([index, handle, result = std::move(result)](gathering& own) mutable {
        (own.*handle)(index, std::move(result));
      });
    };
  }

  void fetched(std::size_t index, errand::outcome result) {
    if (const auto* error = std::get_if<request_error>(&result)) {
      refuse(index, *error, "");
    }
    hold(index, std::get<std::string>(result).size());
    look_up(index, std::get<std::string>(std::move(result)));
  }

  void look_up(std::size_t index, std::string file) {
    const engine::picture_kind kind = order_.pictures[index].kind;
    std::string key = engine::picture_cache::key_of(
        fmt::format("{}@{} {}", endpoint().name, endpoint().revision, order_.cache_scope), kind,
        file);
    auto cached = desk_.cache_.find(key);
    context_.metrics.count_picture(endpoint().name, cached != nullptr);
    if (cached) {
      accept(index, std::move(cached));
      return;
    }
    keys_[index] = std::move(key);
    const engine::completion_planner* llm = llm_of(*order_.endpoint);
    const auto tokens =
        llm != nullptr ? std::optional(llm->tiles().value().likely_tokens(kind)) : std::nullopt;
    accepted_request request = accept_errand(
        context_, {call_.client.request_id, call_.tenant, call_.client.scribe},
        {.endpoint = cluster::media_pool_of(endpoint().name),
         .model = cluster::model_key(endpoint().model, config::runtime_kind::media),
         .revision = endpoint().revision,
         .job = transport::prediction_job(engine::media_job(kind, std::move(file), tokens)),
         .done = on_arrival(index, &gathering::answered)});
    errands_[index] = request.id;
    context_.intake.add(std::move(request));
  }

  void answered(std::size_t index, errand::outcome result) {
    errands_.erase(index);
    if (const auto* error = std::get_if<request_error>(&result)) {
      refuse(index, *error,
             error->fault() == request_fault::invalid ? "cannot be read: " : "was not prepared: ");
    }
    auto prepared = std::make_shared<const engine::prediction>(
        transport::wire::decode_prediction(std::get<std::string>(result)));
    desk_.cache_.add(keys_.at(index), prepared);
    accept(index, std::move(prepared));
  }

  void accept(std::size_t index, std::shared_ptr<const engine::prediction> prepared) {
    if (const engine::completion_planner* llm = llm_of(*order_.endpoint)) {
      const engine::seen_picture seen = engine::picture_in(*prepared);
      tokens_ += seen.tokens;
      row_bytes_ += seen.rows.size();
      const std::uint32_t context = llm->max_context(context_.directory.pool_tokens(endpoint()));
      if (tokens_ > context || row_bytes_ > engine::max_prepared_bytes) {
        const std::size_t room = engine::max_prepared_bytes / (seen.rows.size() / seen.tokens);
        throw request_error(
            request_fault::context_exceeded, "messages",
            fmt::format("This model's maximum context length is {} tokens, of which pictures may "
                        "take {}, but {} of them have {} tokens already; send fewer, or give "
                        "images the detail \"low\".",
                        context, std::min<std::size_t>(context, room), prepared_ + 1, tokens_));
      }
    }
    order_.pictures[index].prepared = std::move(prepared);
    *all_held_ -= std::exchange(held_[index], 0);
    ++prepared_;
  }

  void hold(std::size_t index, std::size_t bytes) {
    held_[index] += bytes;
    if ((*all_held_ += bytes) > most_held_bytes) {
      throw request_error(request_fault::overloaded, "",
                          fmt::format("The pictures that wait to be prepared are at their limit of "
                                      "{} bytes; try again shortly.",
                                      most_held_bytes));
    }
  }

  [[noreturn]] void refuse(std::size_t index, const request_error& error,
                           std::string_view lead) const {
    const engine::picture& shown = order_.pictures[index];
    const std::string_view problem = error.what();
    throw request_error(error.fault(), shown.field,
                        fmt::format("The {} in '{}' {}{}{}",
                                    shown.kind == engine::picture_kind::video ? "video" : "image",
                                    shown.field, lead, problem, problem.ends_with('.') ? "" : "."),
                        error.retry_after());
  }

  picture_desk& desk_;
  std::shared_ptr<std::atomic<std::size_t>> all_held_;
  route_context context_;
  call call_;
  order order_;
  std::vector<std::string> hosts_;

  std::mutex mutex_;
  bool is_over_ = false;
  /// For each picture, until it is prepared.
  std::vector<std::size_t> held_;
  std::stop_source downloads_;
  /// Pictures are begun in order, and prepared in any.
  std::size_t begun_ = 0;
  std::size_t prepared_ = 0;
  std::size_t tokens_ = 0;
  std::size_t row_bytes_ = 0;
  /// By a picture's index.
  std::map<std::size_t, std::string> keys_;
  std::map<std::size_t, cluster::request_id> errands_;
};

// Its threads yield to those that compute running streams.
picture_desk::picture_desk()
    : cache_(picture_cache_bytes),
      held_bytes_(std::make_shared<std::atomic<std::size_t>>(0)),
      threads_(
          {.thread_name = "troupe-pictures",
           .threads = std::max<std::size_t>(engine::usable_cores() / cores_per_picture_thread, 1),
           .niceness = 5}) {}

// The fetcher and the threads give each other work, so one must stop before either is gone.
picture_desk::~picture_desk() {
  fetcher_.stop();
}

void picture_desk::prepare(const route_context& context, const call& incoming, order wanted) {
  const engine::completion_planner* llm = llm_of(*wanted.endpoint);
  if (llm != nullptr && !llm->tiles()) {
    const std::string field = wanted.pictures.front().field + ".type";
    throw request_error(request_fault::unsupported, field,
                        fmt::format("'{}' is that of a picture, and pictures are not supported by "
                                    "the model '{}'; send only text.",
                                    field, wanted.endpoint->view.name));
  }
  if (allowed_format(context.directory.view()->desired()) < cluster::stage_format) {
    throw request_error(request_fault::unreachable, "",
                        "Pictures need a media pool, which starts once this cluster's operator has "
                        "run `upgrade finalize`.");
  }
  std::make_shared<gathering>(*this, context, incoming, std::move(wanted))->begin();
}

} // namespace troupe::actors
