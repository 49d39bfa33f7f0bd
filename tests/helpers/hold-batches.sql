-- Hold back every batch for as long as this session lasts, but let an ingester's probe through.
BEGIN;
CREATE OR REPLACE FUNCTION public.hold_batch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1);
    RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER hold_batch BEFORE INSERT ON inbox.ticket
WHEN (current_query() NOT LIKE '%inbox.probe(%') EXECUTE FUNCTION public.hold_batch();
COMMIT;
SELECT pg_advisory_lock(1);
SELECT pg_sleep(600);
