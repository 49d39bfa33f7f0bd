-- What is installed, and whether this role may write to it or read it. Version 1 has no column
-- code_revision, so there the name resolves to the 0 in the outer subquery `absent`.
SELECT installed.*, pg_backend_pid(),
       (SELECT pg_has_role(relowner, 'USAGE')
               OR has_table_privilege(to_regclass('inbox.message'), 'INSERT')
        FROM pg_class WHERE oid = 'inbox.schema_version'::regclass) AS may_write,
       has_table_privilege(to_regclass('inbox.messages'), 'SELECT') AS may_read
FROM (SELECT 0 AS code_revision) absent,
     LATERAL (SELECT coalesce(max(version), 0) AS version,
                     coalesce(max(revision), 0) AS revision,
                     coalesce(max(oldest_tools), 0) AS oldest_tools
              FROM (SELECT version, oldest_tools, code_revision AS revision
                    FROM inbox.schema_version OFFSET 0) v) installed
