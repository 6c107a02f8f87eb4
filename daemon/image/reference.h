/* The name of an image in a registry: [HOST[:PORT]/]PATH[:TAG][@DIGEST]. */
#pragma once

#include "daemon/util/error.h"

#define MAX_REFERENCE_BYTES 512

typedef struct {
    char *host;
    char *port;  /* with its colon, or empty */
    char *image; /* the path, and the digest or else the tag */
} Reference;

Reference *reference_parse(const char *text, GError **error);
void reference_free(Reference *reference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reference, reference_free)
