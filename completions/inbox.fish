# fish completion for the inbox tools. Each tool answers from its own option table.

function __inbox_complete
    set -l tool (commandline -opc)[1]
    set -l word (commandline -ct)
    set -l answer (printf %s (commandline -cp | string collect) | $tool --completion-helper 2>/dev/null)
    switch "$answer[1]"
        case files
            # Ask fish what it would offer a command that it knows nothing of.
            complete -C "__inbox_unknown $word"
        case commands
            complete -C "$word"
        case words
            string join \n -- $answer[2..]
    end
end

for tool in inbox-{amqp,ctl,db,dlq,http,ingest,kafka,process,serve,servicebus,sqs,stat,wait}
    complete -c $tool -e
    complete -c $tool -f -a '(__inbox_complete)'
end
