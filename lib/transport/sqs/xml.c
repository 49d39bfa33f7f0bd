#include "transport/sqs/xml.h"

#include <glib.h>
#include <string.h>

char *xml_text(const char *xml, const char *name)
{
    g_autofree char *tag = g_strdup_printf("<%s>", name);
    const char *text = strstr(xml, tag);

    text = text ? text + strlen(tag) : "";
    return g_strstrip(g_strndup(text, strcspn(text, "<")));
}
