-- Ask to be notified when one of the messages $1 ends. This takes locks, and writes nothing.
SELECT inbox.watch_endings($1)
