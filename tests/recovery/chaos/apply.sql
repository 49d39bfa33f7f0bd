-- An application writes a row here for each message, in the transaction that accepts it.
CREATE TABLE business (id text);

-- What the workers with --sql run. It acts on a payload as tests/helpers/witness.c does.
CREATE TABLE effect (number serial, id text);

CREATE PROCEDURE apply(envelope json) LANGUAGE plpgsql AS $$
DECLARE
    act text := envelope #>> '{payload,act}';
BEGIN
    INSERT INTO effect (id) VALUES (envelope ->> 'id');
    PERFORM inbox.accept('out', json_build_object('id', gen_random_uuid(), 'payload',
                                                  json_build_object('id', envelope -> 'id')));
    PERFORM pg_sleep((envelope #>> '{payload,ms}')::integer / 1000.0);
    IF act IN ('reject', 'poison') OR act = 'flaky' AND envelope ->> 'attempt' = '1' THEN
        RAISE 'told to fail';
    END IF;
END $$;
