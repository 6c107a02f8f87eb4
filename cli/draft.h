/* A file or link that is being written, under a name that it loses only when it is whole. There is
 * one at a time, and a signal that ends the program removes it. */
#pragma once

#include "daemon/util/error.h"

typedef struct {
    int directory;
    const char *name;
    const char *shown; /* the whole path, for messages */
} Place;

/* Gives a new file of mode 0600, or -1. */
int draft_file(const Place *place, GError **error);
bool draft_link(const Place *place, const char *target, GError **error);

/* Puts the draft in its place if it is whole, and else removes it. */
bool draft_end(const Place *place, bool is_whole, GError **error);
