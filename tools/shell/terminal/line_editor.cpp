#include "tools/shell/terminal/line_editor.hpp"

#include <histedit.h>
#include <langinfo.h>

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cwchar>
#include <new>
#include <utility>

#include "tools/shell/terminal/history_file.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// libedit drops what the locale cannot encode, and containers often set none.
void use_utf8_locale() {
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  if (std::string_view(::nl_langinfo(CODESET)) != "UTF-8") {
    static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));
  }
}

std::vector<line> in_columns(const std::vector<std::string>& choices) {
  std::size_t pitch = 0;
  for (const std::string& choice : choices) {
    pitch = std::max(pitch, width_of(choice) + 2);
  }
  const std::size_t room = output_size().value_or(screen_size{}).columns;
  const std::size_t columns = std::max<std::size_t>(room / pitch, 1);
  std::vector<line> rows((choices.size() + columns - 1) / columns);
  for (std::size_t index = 0; index < choices.size(); ++index) {
    const std::string& choice = choices[index];
    rows[index % rows.size()].push_back({choice + std::string(pitch - width_of(choice), ' ')});
  }
  return rows;
}

} // namespace

struct line_editor::state {
  completer complete;
  stream screen = is_terminal(stream::out) ? stream::out : stream::err;
  std::string prompt;
  bool was_interrupted = false;
  std::unique_ptr<History, decltype(&history_end)> lines{nullptr, history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor{nullptr, el_end};

  static state& of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<state*>(self);
  }

  static char* give_prompt(EditLine* editor) { return of(editor).prompt.data(); }

  /// Stands in for libedit's own reader, which would miss a signal that comes between two keys.
  static int give_character(EditLine* editor, wchar_t* character) {
    state& self = of(editor);
    try {
      return self.read_character(*character) ? 1 : 0;
    } catch (const std::exception&) {
      // No exception may unwind through libedit, which is C.
      self.was_interrupted = true;
      return 0;
    }
  }

  bool read_character(wchar_t& character) {
    constexpr auto incomplete = static_cast<std::size_t>(-2);
    std::mbstate_t decoder{};
    while (true) {
      if (wait_for_input() == wake_reason::redraw) {
        el_resize(editor.get());
        write_verbatim("\r", screen);
        el_set(editor.get(), EL_REFRESH);
        continue;
      }
      const std::optional<char> byte = read_byte();
      if (!byte) {
        return false;
      }
      const std::size_t result = std::mbrtowc(&character, &*byte, 1, &decoder);
      if (result <= 1) {
        return true;
      }
      if (result != incomplete) {
        decoder = {};
      }
    }
  }

  static unsigned char on_tab(EditLine* editor, int /*key*/) {
    const state& self = of(editor);
    const LineInfo* typed = el_line(editor);
    const completion found = self.complete({typed->buffer, typed->cursor});
    if (!found.insertion.empty()) {
      el_insertstr(editor, found.insertion.c_str());
      return CC_REFRESH;
    }
    if (found.choices.empty()) {
      return CC_REFRESH_BEEP;
    }
    write_verbatim("\n", self.screen);
    print(in_columns(found.choices), self.screen);
    return CC_REDISPLAY;
  }
};

line_editor::line_editor(completer complete) : state_(std::make_unique<state>()) {
  use_utf8_locale();
  state_->complete = std::move(complete);
  state_->lines.reset(history_init());
  state_->editor.reset(
      el_init("troupe", stdin, state_->screen == stream::out ? stdout : stderr, stderr));
  EditLine* editor = state_->editor.get();
  if (editor == nullptr || !state_->lines) {
    throw std::bad_alloc();
  }
  HistEvent ignored{};
  history(state_->lines.get(), &ignored, H_SETSIZE, static_cast<int>(history_file::kept_lines));
  history(state_->lines.get(), &ignored, H_SETUNIQUE, 1);
  el_set(editor, EL_CLIENTDATA, state_.get());
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, state_->lines.get());
  el_set(editor, EL_PROMPT, &state::give_prompt);
  el_set(editor, EL_GETCFN, &state::give_character);
  el_set(editor, EL_ADDFN, "troupe-complete", "Complete a word", &state::on_tab);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_source(editor, nullptr);
  // Last, since choosing vi keys in `.editrc` resets all bindings.
  el_set(editor, EL_BIND, "^I", "troupe-complete", nullptr);
}

line_editor::~line_editor() = default;

std::optional<std::string> line_editor::read(std::string_view prompt) {
  state_->prompt = visible(prompt);
  const borrowed_terminal terminal(borrowed_terminal::use::prompt);
  EditLine* editor = state_->editor.get();
  while (true) {
    el_resize(editor);
    // Keys typed as the prompt appears would otherwise be echoed twice.
    el_set(editor, EL_PREP_TERM, 1);
    int size = 0;
    const char* typed = el_gets(editor, &size);
    if (std::exchange(state_->was_interrupted, false)) {
      write_verbatim("^C\n", state_->screen);
      continue;
    }
    if (typed == nullptr || size <= 0) {
      write_verbatim("\n", state_->screen);
      return std::nullopt;
    }
    std::string text = typed;
    if (text.ends_with('\n')) {
      text.pop_back();
    }
    return text;
  }
}

void line_editor::remember(const std::string& text) {
  HistEvent ignored{};
  history(state_->lines.get(), &ignored, H_ENTER, text.c_str());
}

} // namespace troupe::tools::shell
