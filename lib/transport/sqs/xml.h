/* Just enough XML parsing for AWS's answers. */
#pragma once

/* The text of the first element of this name, or "". The caller frees it. */
char *xml_text(const char *xml, const char *name);
