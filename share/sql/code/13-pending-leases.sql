-- The transaction that last made the ticket ready, or else wrote it. An UPDATE that sets `ready` or
-- clears `parked` must also set this to its default. Only a query on it can use the index.
ALTER TABLE inbox.ticket ADD stamp xid8;
ALTER TABLE inbox.ticket ALTER stamp SET DEFAULT pg_current_xact_id();
CREATE INDEX ticket_stamp ON inbox.ticket (inbox, stamp)
    WHERE ready AND NOT parked AND stamp IS NOT NULL;

-- The transaction that accepted the message, likewise.
ALTER TABLE inbox.arrival ADD stamp xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX arrival_stamp ON inbox.arrival (inbox, stamp) WHERE stamp IS NOT NULL;
