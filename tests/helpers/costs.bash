# Work that is counted by PostgreSQL's statistics, where another test would time it.
# shellcheck shell=bash

# The statistics also count what autovacuum reads, at a time of its own choosing. It reads every
# row of inbox.message to summarise a BRIN index, even if the table has autovacuum_enabled = off.
use_quiet_postgres() {
    use_postgres quiet autovacuum=off
}

# statistic QUERY: its result, once all that the other sessions did has been counted.
statistic() {
    sql_is off 'SHOW autovacuum' || fail 'call use_quiet_postgres before counting work' || return
    await_statistics && sql "$1"
}

# The rows and index entries of the store that have been read so far.
rows_read() {
    statistic "SELECT sum(pg_stat_get_tuples_returned(oid))
               FROM pg_class WHERE relnamespace = 'inbox'::regnamespace"
}

# growth_of FIGURE COMMAND...: by how much the command raises what the function FIGURE prints.
# The command's own output is in `out`.
growth_of() {
    local before after
    before=$("$1") && "${@:2}" >out && after=$("$1") && echo $((after - before))
}
