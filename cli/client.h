/* Calls to the daemon, over one connection. A call whose connection drops is repeated, under one
 * Idempotency-Key. The daemon's 404 is ERROR_NOT_FOUND, and its 401 ERROR_UNAUTHORIZED. */
#pragma once

#include "cli/endpoint.h"

#include <curl/curl.h>
#include <jansson.h>

typedef struct Client Client;

typedef struct {
    const char *method; /* GET if NULL */
    const char *path;
    const json_t *body;
    const char *doing; /* for the progress line */
    bool may_build_image;
    bool yields_to_signals; /* a held one makes it fail; needs `doing` */

    /* A PUT sends this file and a GET fills it, each from its start. */
    const int *file;
} Request;

/* Looks for the daemon only when first used. */
Client *client_new(const char *state_dir);
void client_free(Client *client);
const Endpoint *client_endpoint(Client *client, GError **error);

/* Gives an empty object for a reply that has no JSON by design. */
json_t *client_send(Client *client, const Request *request, GError **error);
json_t *client_get(Client *client, const char *path, GError **error);

/* A connection of its own, for curl_easy_send and curl_easy_recv. */
CURL *client_connect(Client *client, GError **error);

/* Both set `error` and give false. */
bool client_fail_refused(const Client *client, long status, const GString *body, GError **error);
bool client_fail_dropped(const Client *client, const char *consequence, GError **error);

/* Adds a parameter to a path that has a query already. */
void query_add(GString *path, const char *name, const char *value);

/* Gives "" if the field is absent or not a string. */
const char *record_text(const json_t *record, const char *field);

/* The component `id` of a reply from /v1/status, or NULL. */
const json_t *status_component(const json_t *status, const char *id);
