-- A ticket of one message is found by its primary key, which is far cheaper to write.
DROP INDEX inbox.ticket_seqs;
CREATE INDEX ticket_seqs ON inbox.ticket USING gist (seqs) WHERE size > 1;
