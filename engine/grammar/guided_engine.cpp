#include "engine/grammar/guided_engine.hpp"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>
#include <variant>

#include <fmt/core.h>

#include "engine/types/precedence.hpp"

namespace troupe::engine {
namespace {

constexpr std::size_t most_waiting_sequences = 1024;
constexpr std::size_t grammar_cache_bytes = std::size_t{64} << 20U;

/// A grammar, or why there is none.
using grammar_outcome = std::variant<loaded_grammar, sequence_end>;

/// A hit is far quicker than compiling, and would tell one scope what another has asked for.
std::string cache_key(const sequence_request& request) {
  return fmt::format("{}:{}{}", request.cache_scope.size(), request.cache_scope, request.grammar);
}

/// Keeps the latest that fit, and always one. Refusals too, since those take longest.
class grammar_cache {
public:
  const grammar_outcome* find(const std::string& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) {
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->outcome;
  }

  void add(std::string key, grammar_outcome outcome) {
    const auto* loaded = std::get_if<loaded_grammar>(&outcome);
    const std::size_t bytes = key.size() + (loaded != nullptr ? loaded->bytes : 0);
    while (!entries_.empty() && bytes_ + bytes > grammar_cache_bytes) {
      bytes_ -= entries_.back().bytes;
      places_.erase(entries_.back().key);
      entries_.pop_back();
    }
    bytes_ += bytes;
    entries_.push_front({std::move(key), std::move(outcome), bytes});
    places_.emplace(entries_.front().key, entries_.begin());
  }

private:
  struct entry {
    std::string key;
    grammar_outcome outcome;
    std::size_t bytes = 0;
  };

  /// The last used comes first.
  std::list<entry> entries_;
  std::unordered_map<std::string_view, std::list<entry>::iterator> places_;
  std::size_t bytes_ = 0;
};

class guided_engine final : public replica_engine {
public:
  guided_engine(const engine_maker& make, grammar_loader load, report_listener on_report)
      : load_(std::move(load)),
        on_report_(std::move(on_report)),
        inner_(make([this](engine_report report) { pass_on(std::move(report)); })) {}

  [[nodiscard]] const replica_facts& facts() const override { return inner_->facts(); }

  void submit(sequence_id id, sequence_request request) override {
    if (request.grammar.empty()) {
      inner_->submit(id, std::move(request));
      return;
    }
    const std::scoped_lock lock(mutex_);
    if (const grammar_outcome* known = cache_.find(cache_key(request))) {
      start(id, std::move(request), *known);
    } else if (waiting_.size() >= most_waiting_sequences) {
      turn_away(id, {finish_reason::overloaded,
                     fmt::format("{} sequences wait for their schemas to be compiled, which is "
                                 "the limit; try again shortly",
                                 waiting_.size())});
    } else {
      waiting_.emplace_back(id, std::move(request));
      if (!loader_.joinable()) {
        loader_ = std::jthread([this](const std::stop_token& stop) { run_loader(stop); });
      }
      wake_.notify_one();
    }
  }

  void cancel(sequence_id id) override {
    const std::scoped_lock lock(mutex_);
    waiting_.remove_if([id](const auto& each) { return each.first == id; });
    inner_->cancel(id);
  }

  [[nodiscard]] engine_pulse pulse() const override {
    std::unique_lock lock(mutex_);
    const bool is_loading = !waiting_.empty();
    lock.unlock();
    engine_pulse pulse = inner_->pulse();
    pulse.is_held_up = pulse.is_held_up || is_loading;
    return pulse;
  }

  void probe(sequence_id id) override { inner_->probe(id); }
  void deliver(addressed_letter mail) override { inner_->deliver(std::move(mail)); }
  void lose(kv_peer peer) override { inner_->lose(std::move(peer)); }

private:
  void run_loader(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "troupe-grammar");
    std::unique_lock lock(mutex_);
    while (wake_.wait(lock, stop, [this] { return !waiting_.empty(); }) && !stop.stop_requested()) {
      const sequence_request& first = next_to_load();
      const std::string grammar = first.grammar;
      const std::string scope = first.cache_scope;
      std::string key = cache_key(first);
      lock.unlock();
      const grammar_outcome outcome = try_loading(grammar, stop);
      lock.lock();
      if (const auto* end = std::get_if<sequence_end>(&outcome);
          end == nullptr || end->reason == finish_reason::invalid) {
        cache_.add(std::move(key), outcome);
      }
      for (auto next = waiting_.begin(); next != waiting_.end();) {
        if (next->second.cache_scope == scope && next->second.grammar == grammar) {
          start(next->first, std::move(next->second), outcome);
          next = waiting_.erase(next);
        } else {
          ++next;
        }
      }
    }
  }

  /// The oldest among the most urgent.
  [[nodiscard]] const sequence_request& next_to_load() const {
    const auto urgency = [](const auto& each) { return precedence_of(each.second); };
    return std::ranges::min_element(waiting_, {}, urgency)->second;
  }

  [[nodiscard]] grammar_outcome try_loading(const std::string& grammar,
                                            const std::stop_token& stop) const {
    try {
      return load_(grammar, stop);
    } catch (const grammar_error& error) {
      return sequence_end{finish_reason::invalid,
                          fmt::format("The schema cannot be enforced: {:.500}", error.what())};
    } catch (const std::exception& error) {
      return sequence_end{
          finish_reason::overloaded,
          fmt::format("The schema was not compiled, as {}; try again", error.what())};
    }
  }

  void start(sequence_id id, sequence_request request, const grammar_outcome& outcome) {
    if (const auto* grammar = std::get_if<loaded_grammar>(&outcome)) {
      request.guide = grammar->make_guide();
      request.grammar = {};
      inner_->submit(id, std::move(request));
    } else {
      turn_away(id, std::get<sequence_end>(outcome));
    }
  }

  void turn_away(sequence_id id, sequence_end why) {
    on_report_({.updates = {{.id = id, .end = std::move(why)}}, .load = last_load_});
  }

  void pass_on(engine_report report) {
    const std::scoped_lock lock(mutex_);
    last_load_ = report.load;
    for (const auto& [id, request] : waiting_) {
      report.excused.push_back(id);
    }
    on_report_(std::move(report));
  }

  grammar_loader load_;
  /// Guards all down to `last_load_`. The inner engine may hold its own lock when it takes this
  /// one, so under this one it is only given orders, which wait for nothing.
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  report_listener on_report_;
  grammar_cache cache_;
  std::list<std::pair<sequence_id, sequence_request>> waiting_;
  replica_load last_load_;
  std::unique_ptr<replica_engine> inner_;
  std::jthread loader_;
};

} // namespace

std::unique_ptr<replica_engine> with_grammars(const engine_maker& make, grammar_loader load,
                                              report_listener on_report) {
  return std::make_unique<guided_engine>(make, std::move(load), std::move(on_report));
}

} // namespace troupe::engine
