-- The messages among $1 that have ended, or are not stored.
SELECT seq FROM inbox.ended_among($1) seq
