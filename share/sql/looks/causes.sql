-- Why messages of the inbox $1 are retrying, snoozed or blocked.
SELECT inbox.next_error($1), inbox.snooze_error($1), o_key, o_behind, o_head, o_state
FROM (SELECT) one LEFT JOIN inbox.worst_key($1) ON true
