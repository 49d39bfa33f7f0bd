# bash completion for the inbox tools. Each tool answers from its own option table.
# shellcheck shell=bash

_inbox() {
    local line=${COMP_LINE:0:COMP_POINT} kind word kept
    # readline replaces only what follows the last = or : of a word.
    kept=${line##* }
    kept=${kept%"${kept##*[=:]}"}
    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word _; do
            word=${word#"$kept"}
            # readline closes a quote that was opened; outside one, the word needs its own.
            if [[ $line == *[\'\"]"$2" ]]; then
                [[ $word != *[\'\"\$\`\\!]* ]] || continue
            else
                printf -v word %q "$word"
            fi
            COMPREPLY+=("$word")
        done
    } < <(printf %s "$line" | "${1/#\~\//$HOME/}" --completion-helper 2>/dev/null)
    case $kind in
    files) compopt -o default ;;
    commands) compopt -o filenames && mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    esac
}

complete -F _inbox inbox-{amqp,ctl,db,dlq,http,ingest,kafka,process,serve,servicebus,sqs,stat,wait}
