-- Those of the messages $1 that can be woken. $2 includes the scheduled ones.
SELECT seq FROM inbox.wakeable($1, $2) seq ORDER BY seq
