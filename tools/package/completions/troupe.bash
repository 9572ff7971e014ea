# shellcheck shell=bash
# Commands and flags come from the program's own help, so they are never out of date.

# _troupe_help PATTERN WORD...: prints the names with which the lines of that help begin.
_troupe_help() {
  "${@:2}" --help 2>/dev/null | sed -En "s/^  (-[a-z], ?)?($1)( .*)?\$/\2/p"
}

_troupe() {
  local -r typed=${COMP_WORDS[COMP_CWORD]}
  local command=("${COMP_WORDS[0]}") pattern='--[a-z-]+' word
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    _troupe_help '[a-z]+' "${command[@]}" | grep -qxF -- "$word" || break
    command+=("$word")
  done
  if [[ $typed != -* ]]; then
    # After the last command there are only files, which bash completes by itself.
    ((${#command[@]} == COMP_CWORD)) || return 0
    pattern='[a-z]+'
  fi
  mapfile -t COMPREPLY < <(compgen -W "$(_troupe_help "$pattern" "${command[@]}")" -- "$typed")
}

complete -o default -F _troupe troupe
