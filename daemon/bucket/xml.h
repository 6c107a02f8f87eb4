/* Just enough reading of XML for S3's replies. A document or a node may be NULL. */
#pragma once

#include <glib.h>
#include <libxml/parser.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

static inline xmlDoc *xml_parse(const void *text, size_t size)
{
    return xmlReadMemory(text, (int)size, NULL, NULL,
                         XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
}

static inline bool xml_is(const xmlNode *node, const char *name)
{
    return node->type == XML_ELEMENT_NODE && xmlStrEqual(node->name, BAD_CAST name);
}

/* The text of the first child of that name; empty if there is none. */
static inline char *xml_text(const xmlNode *node, const char *name)
{
    for (const xmlNode *child = node ? node->children : NULL; child; child = child->next)
        if (xml_is(child, name) && child->children && child->children->type == XML_TEXT_NODE)
            return g_strdup((const char *)child->children->content);
    return g_strdup("");
}
