-- Waking the workers when an application commits.
--
-- A transaction that has sent a NOTIFY holds a server-wide lock until its commit is on disk, so
-- such commits run one at a time. Therefore, of the transactions that commit into one inbox at the
-- same moment, only one sends the NOTIFY. A worker that is woken looks again a moment later, to
-- find the messages of the others.

-- An application turns the NOTIFY off with SET inbox.notify = off.
CREATE FUNCTION inbox.may_notify() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT nullif(current_setting('inbox.notify', true), '')::boolean IS NOT FALSE
$$;

-- This runs as the application's role, within the statement that ends its transaction.
CREATE FUNCTION inbox.wake_workers() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    woken text[] := nullif(current_setting('inbox.woken', true), '');
BEGIN
    IF NEW.inbox = ANY (woken) OR NOT inbox.may_notify() THEN
        RETURN NULL;
    END IF;
    woken := set_config('inbox.woken', (woken || NEW.inbox)::text, true);

    -- PostgreSQL refuses to prepare a transaction that has sent a NOTIFY. PREPARE TRANSACTION can
    -- only come from the client, so it shows in the text of the current statement, perhaps with a
    -- comment between the two words.
    IF current_setting('max_prepared_transactions') <> '0'
       AND current_query() ~* 'prepare[[:space:]]*(transaction|/[*]|--)'
    THEN
        RETURN NULL;
    END IF;
    -- Only the transaction that gets the advisory lock notifies. The lock's key changes every 50
    -- ms, so a slow commit does not silence later ones. SET CONSTRAINTS fires this trigger early,
    -- in a transaction that may stay open and would silence others, so that case notifies without
    -- the lock.
    IF strpos(lower(current_query() COLLATE "C"), 'constraints') > 0 -- quicker than the pattern
       AND current_query() ~* 'set[[:space:]]+constraints'
       OR pg_try_advisory_xact_lock(
           hashtextextended(NEW.inbox, (date_part('epoch', clock_timestamp()) * 20)::bigint))
    THEN
        PERFORM pg_notify('inbox', NEW.inbox);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER wake_workers AFTER INSERT ON inbox.tally
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.wakes) EXECUTE FUNCTION inbox.wake_workers();
