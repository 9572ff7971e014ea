#include "engine/ranks/follower.hpp"

#include <pthread.h>

#include <mutex>
#include <thread>
#include <utility>

#include "engine/ranks/group_blocks.hpp"
#include "engine/ranks/rank_orders.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

class follower final : public replica_engine {
public:
  follower(std::unique_ptr<executor> own, std::shared_ptr<rank_group> group,
           report_listener on_report)
      : group_(std::move(group)),
        own_(std::move(own)),
        facts_(own_->facts()),
        on_report_(std::move(on_report)),
        mover_(start("kv-mover",
                     [this, pool = own_->pool()] { serve_blocks(*leader().blocks, pool); })),
        stepper_(start("troupe-engine", [this] { serve_steps(); })) {}

  ~follower() override {
    leader().steps->close();
    leader().blocks->close();
  }

  [[nodiscard]] const replica_facts& facts() const override { return facts_; }

  void submit(sequence_id /*id*/, sequence_request /*request*/) override {
    invariant(false, "no router knows a follower");
  }

  void cancel(sequence_id /*id*/) override {}
  void probe(sequence_id id) override { report({.updates = {{.id = id, .end = sequence_end{}}}}); }
  [[nodiscard]] engine_pulse pulse() const override { return {.is_idle = true}; }

private:
  [[nodiscard]] rank_link& leader() const { return group_->links.front(); }

  std::jthread start(const char* name, std::function<void()> serve) {
    return std::jthread([this, name, serve = std::move(serve)] {
      pthread_setname_np(pthread_self(), name);
      if (std::optional<engine_failure> failure = failure_of(serve)) {
        report({.failure = std::move(failure)});
      }
    });
  }

  [[noreturn]] void serve_steps() {
    rank_channel& orders = *leader().steps;
    std::vector<block_id> words;
    std::vector<token_id> zeros;
    step_batch batch;
    while (true) {
      const order_head head = receive_head(orders);
      words.resize(head.number);
      orders.receive(std::as_writable_bytes(std::span(words)));
      if (head.kind == order_kind::run) {
        decode_step(words, zeros, batch);
        own_->run(batch);
      } else if (head.kind == order_kind::populate) {
        own_->populate(words.at(0));
      } else {
        own_->discard(words);
        send_head(orders, head);
      }
    }
  }

  void report(engine_report news) {
    const std::scoped_lock lock(mutex_);
    on_report_(std::move(news));
  }

  std::shared_ptr<rank_group> group_;
  std::unique_ptr<executor> own_;
  replica_facts facts_;
  std::mutex mutex_;
  report_listener on_report_;
  std::jthread mover_;
  std::jthread stepper_;
};

} // namespace

std::unique_ptr<replica_engine> follow_group(std::unique_ptr<executor> own,
                                             std::shared_ptr<rank_group> group,
                                             report_listener on_report) {
  return std::make_unique<follower>(std::move(own), std::move(group), std::move(on_report));
}

} // namespace troupe::engine
