SELECT name FROM inbox.inboxes() ORDER BY name
