#pragma once

#include <string.h>

/* Where text begins, behind the byte-order mark that some editors write. */
static inline const char *text_skip_mark(const char *text, size_t size)
{
    static const char mark[] = "\xef\xbb\xbf";
    return text +
           (size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
}
