/* A reply of any size, made while it is sent. */
#pragma once

#include "api/call.h"

typedef struct {
    const char *media_type;
    /* Gives 0 at the end. After -1 the reply is cut short, which the client notices. */
    gssize (*read)(void *source, void *data, size_t size, GError **error);
    GDestroyNotify free;
} Download;

/* Makes it the call's response, which takes over `source`. */
void download_start(Call *call, const Download *download, void *source);
