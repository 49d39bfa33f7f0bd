-- An object that maps inbox names to their settings. $1 names one inbox, or is NULL for all.
SELECT coalesce(json_object_agg(name, inbox.settings_of(i)), '{}')
FROM inbox.inboxes() i WHERE (name = $1) IS NOT FALSE
