#include "daemon/util/random.h"

#include <glib.h>
#include <stdlib.h>

#define ID_LENGTH 16

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz234567";

void random_fill(void *data, size_t size)
{
    arc4random_buf(data, size);
}

char *random_name(const char *prefix, size_t length)
{
    g_autofree unsigned char *bytes = g_malloc(length);
    random_fill(bytes, length);
    GString *name = g_string_new(prefix);
    for (size_t i = 0; i < length; i++)
        g_string_append_c(name, alphabet[bytes[i] % 32]);
    return g_string_free(name, FALSE);
}

char *id_new(const char *prefix)
{
    return random_name(prefix, ID_LENGTH);
}

bool id_is_valid(const char *id, const char *prefix)
{
    return g_str_has_prefix(id, prefix) && strlen(id) == strlen(prefix) + ID_LENGTH &&
           strspn(id + strlen(prefix), alphabet) == ID_LENGTH;
}
