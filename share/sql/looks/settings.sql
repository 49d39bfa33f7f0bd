-- The settings of the inbox $1, as JSON.
SELECT coalesce((SELECT inbox.settings_of(i) FROM inbox.inboxes() i WHERE name = $1), '{}')
