-- How many messages pruning would delete from the inbox $1, having finished before $2, and how many
-- others would lose their payloads, having finished before $3.
SELECT inbox.prunable($1, NULL, $2, true), inbox.prunable($1, $2, $3, false)
