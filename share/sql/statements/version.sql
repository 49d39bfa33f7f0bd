-- What is installed. Version 1 has no column code_revision, so there the name means the outer one.
SELECT installed.*, pg_backend_pid()
FROM (SELECT 0 AS code_revision) absent,
     LATERAL (SELECT coalesce(max(version), 0) AS version,
                     coalesce(max(revision), 0) AS revision,
                     coalesce(max(oldest_tools), 0) AS oldest_tools
              FROM (SELECT version, oldest_tools, code_revision AS revision
                    FROM inbox.schema_version OFFSET 0) v) installed
