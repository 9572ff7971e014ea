# Commands and flags come from the program's own help, so they are never out of date.

function __troupe_help --argument-names pattern
    $argv[2..] --help 2>/dev/null | string replace --regex --filter "^  (?:-[a-z], ?)?($pattern)(?: +|\$)" '$1'\t
end

function __troupe_offers
    set --local words (commandline --tokenize --current-process --cut-at-cursor)
    set --local chosen $words[1]
    for word in $words[2..]
        contains -- $word (__troupe_help '[a-z]+' $chosen | cut -f1); or break
        set --append chosen $word
    end
    if string match --quiet -- '-*' (commandline --current-token)
        __troupe_help '--[a-z-]+' $chosen
    else if test (count $chosen) = (count $words)
        __troupe_help '[a-z]+' $chosen
    end
end

complete --command troupe --arguments '(__troupe_offers)'
