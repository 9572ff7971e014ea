#include <limits>
#include <utility>

#include <fmt/core.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/columns.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

constexpr std::uint32_t most_events = 10000;

/// Gives each event that passes the filters once, oldest first.
class event_reader {
public:
  event_reader(const session& shell, const arguments& given) : shell_(shell) {
    for (const std::string key : {"kind", "subject", "node", "by"}) {
      if (const auto value = given.find("--" + key)) {
        filters_ += fmt::format("&{}={}", key, transport::url_encode(*value));
      }
    }
  }

  json latest(std::uint32_t count) { return noting_last(fetch(count, "")); }

  json next() {
    if (last_.is_null()) {
      return latest(most_events);
    }
    // A cursor holds only at one node and until it restarts. Asking for the last event again shows
    // whether it still does; if not, time has to do.
    const std::uint64_t cursor = number_at(last_, "cursor");
    json found = fetch(most_events, cursor == 0 ? "" : fmt::format("&after={}", cursor - 1));
    if (!found.empty() && found.front() == last_) {
      found.erase(found.begin());
      return noting_last(std::move(found));
    }
    json newer = json::array();
    for (const json& event : fetch(most_events, "")) {
      if (number_at(event, "unix_ms") > number_at(last_, "unix_ms")) {
        newer.push_back(event);
      }
    }
    return noting_last(std::move(newer));
  }

private:
  json fetch(std::uint32_t count, std::string_view position) const {
    return shell_.api.get(fmt::format("/events?limit={}{}{}", count, filters_, position));
  }

  json noting_last(json found) {
    if (!found.empty()) {
      last_ = found.back();
    }
    return found;
  }

  const session& shell_;
  std::string filters_;
  json last_;
};

[[noreturn]] void follow_events(const session& shell, event_reader& reader, json found) {
  listing rows(event_columns());
  bool is_cut_off = false;
  while (true) {
    if (shell.wants_json) {
      for (const json& event : found) {
        print_text(json_text(event) + '\n');
      }
    } else {
      rows.print_rows(found);
    }
    pause_for(std::chrono::milliseconds(400));
    try {
      found = reader.next();
      if (std::exchange(is_cut_off, false)) {
        remark("Connected again.");
      }
    } catch (const no_reply&) {
      found.clear();
      if (!std::exchange(is_cut_off, true)) {
        remark(fmt::format("No answer from {}; still trying.", shell.api.url()), tone::warning);
      }
    }
  }
}

void events(session& shell, const arguments& given) {
  event_reader reader(shell, given);
  const json found = reader.latest(given.number("--limit", 1, most_events).value_or(20));
  if (!given.has("--follow")) {
    print_list(shell, found, event_columns(), "events");
    return;
  }
  try {
    follow_events(shell, reader, found);
  } catch (const interrupted&) {
    end_interrupted_line();
  }
}

word_list recent_values(const name_query& query) {
  const std::string_view key = query.given.next_parameter()->name().substr(2);
  return names_in(get_quickly(query.shell, "/events?limit=1000"), key);
}

void logs(session& shell, const arguments& given) {
  constexpr std::uint32_t all = std::numeric_limits<std::uint32_t>::max();
  const std::uint32_t count = given.number("--lines", 1, all).value_or(all);
  all_replicas.find(shell, given["REPLICA"]);
  json log = shell.api.get(all_replicas.path(given["REPLICA"], "logs"));
  const std::string text(last_lines(text_at(log, "text"), count));
  if (shell.wants_json) {
    log["text"] = text;
    print_json(log);
  } else if (text.empty()) {
    remark("Its workers have written nothing.");
  } else {
    print_text(text.ends_with('\n') ? text : text + '\n');
  }
}

} // namespace

std::vector<command> event_commands() {
  return {
      {"events",
       "Show what happened, and why",
       events,
       {{"-f, --follow", "Go on until Ctrl-C; JSON comes as one event a line"},
        {"-n, --limit N", "The latest N (default: 20)"},
        {"--kind KIND", "Only of this kind", recent_values},
        {"--subject NAME", "Only about this", recent_values},
        {"--node NODE", "Only from this node", names_of<all_nodes>},
        {"--by TOKEN", "Only what the token of this name asked for", recent_values}}},
      {"logs",
       "Show the last output of a replica's workers",
       logs,
       {{"REPLICA", "As `replicas` names it", names_of<all_replicas>},
        {"-n, --lines N", "Only the last N"}}},
  };
}

} // namespace troupe::tools::shell
