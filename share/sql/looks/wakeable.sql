-- The messages among $1 that can be woken. If $2 is true, any scheduled message can be.
SELECT seq FROM inbox.wakeable($1, $2) seq ORDER BY seq
