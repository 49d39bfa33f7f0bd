-- An object with the settings of the inbox $1, or with NULL of all, under their names.
SELECT coalesce(json_object_agg(name, inbox.settings_of(i)), '{}')
FROM inbox.inboxes() i WHERE (name = $1) IS NOT FALSE
