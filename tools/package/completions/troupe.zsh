#compdef troupe
# Commands and flags come from the program's own help, so they are never out of date.

_troupe_help() {
  "${@:2}" --help 2>/dev/null | sed -En "s/^  (-[a-z], ?)?($1)( +(.*))?\$/\2:\4/p"
}

local -a chosen=($words[1]) offered
local word
for word in $words[2,CURRENT-1]; do
  _troupe_help '[a-z]+' $chosen | cut -d: -f1 | grep -qxF -- $word || break
  chosen+=($word)
done
if [[ $PREFIX == -* ]]; then
  offered=(${(f)"$(_troupe_help '--[a-z-]+' $chosen)"})
elif (($#chosen == CURRENT - 1)); then
  offered=(${(f)"$(_troupe_help '[a-z]+' $chosen)"})
fi
_describe troupe offered || _files
