-- How many ids of the inbox $1 finished before $2, and how many other payloads before $3.
SELECT inbox.prunable($1, NULL, $2, true), inbox.prunable($1, $2, $3, false)
