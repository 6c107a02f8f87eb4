#pragma once

#include <glib.h>

/* What every command in a sandbox starts with. Saved, restored and forked with the rest. */
typedef struct {
    char *directory;
    GStrv environment;
} Session;

void session_clear(Session *session);
void session_set(Session *session, const Session *other);
