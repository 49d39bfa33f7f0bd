-- The oldest snapshot that keeps vacuum from removing our dead rows. It is reported after a minute,
-- or after 5 seconds if it is also 100 transactions old. The start time of another role's
-- transaction is hidden from us. Such a snapshot is known to be 5 seconds old if it cannot see a
-- message that finished that long ago.
SELECT who, age, since, now() FROM (
    SELECT format('backend %s (user %s, application "%s")', pid, pg_get_userbyid(usesysid),
                  application_name) AS who,
           greatest(age(backend_xmin), age(backend_xid)) AS age, xact_start AS since,
           age(backend_xid) AS own_age -- a writer makes all later snapshots look as old as itself
    FROM pg_stat_get_activity(NULL)
    WHERE usesysid IS NOT NULL AND (datid IS NULL OR datid = (
        SELECT oid FROM pg_database WHERE datname = current_database()))
      AND pid NOT IN (SELECT pid FROM pg_stat_get_progress_info('VACUUM'))
    UNION ALL
    SELECT format('the prepared transaction "%s"', gid), age(transaction), prepared,
           age(transaction)
    FROM pg_prepared_xact()
    UNION ALL
    SELECT format('the replication slot "%s"', slot_name), age(xmin), NULL, NULL
    FROM pg_get_replication_slots()) holders
WHERE age > 0 AND CASE
    WHEN since < now() - interval '1 minute' THEN true
    WHEN age < 100 THEN false
    ELSE coalesce(since < now() - interval '5 seconds', age >= inbox.settled_age()) END
ORDER BY age DESC, own_age DESC NULLS LAST LIMIT 1
