/* Calls to the daemon, over one connection. A call whose connection drops is repeated, under one
 * Idempotency-Key, and so is one that is answered 429. The daemon's 404 is ERROR_NOT_FOUND, and its
 * 401 ERROR_UNAUTHORIZED. */
#pragma once

#include "cli/endpoint.h"
#include "cli/record.h"

#include <curl/curl.h>

#define ERROR_DROPPED ERROR_NODE

/* The query of a delete that a pin does not stop. */
#define FORCED "?force=true"

typedef struct Client Client;

typedef bool Receiver(void *context, const char *data, size_t size, GError **error);

typedef struct {
    const char *method; /* GET if NULL */
    const char *path;
    const json_t *body;
    const char *doing; /* for the progress line */
    bool may_build_image;
    bool yields_to_signals; /* a held one makes it fail; needs `doing` */

    const char *header; /* one more, whole */

    /* A PUT sends the rest of this file or pipe, and a GET fills this file. */
    const int *file;
    off_t size; /* of what a PUT sends, if known: one that is too large is then refused at once */
    bool is_repeatable; /* needs no Idempotency-Key, which costs the daemon a commit */

    /* Gets the body of a 200 as it comes. Once it has had some, a drop is ERROR_DROPPED. */
    Receiver *receive;
    void *context;
} Request;

/* Looks for the daemon only when first used. */
Client *client_new(const char *state_dir);
void client_free(Client *client);
const Endpoint *client_endpoint(Client *client, GError **error);

/* Gives an empty object for a reply that has no JSON by design. */
json_t *client_send(Client *client, const Request *request, GError **error);
json_t *client_get(Client *client, const char *path, GError **error);

/* Moves `*cursor` on, which is NULL before the first page and after the last. */
json_t *client_get_page(Client *client, const Request *request, char **cursor, GError **error);

/* The request's path is what follows /v1/COLLECTION/ID. */
json_t *client_send_to(Client *client, const char *collection, const char *id, Request request,
                       GError **error);

/* After a 429: sleeps for `asked_s` seconds, and adds them to `*waited_s`. Gives false instead if
 * that would be too long in all. */
bool client_back_off(gint64 asked_s, gint64 *waited_s);

/* A connection of its own, for curl_easy_send and curl_easy_recv. Once the endpoint is known, any
 * thread may ask for one. */
CURL *client_connect(Client *client, GError **error);

/* Both set `error` and give false. */
bool client_fail_refused(const Client *client, long status, const GString *body, GError **error);
bool client_fail_dropped(const Client *client, const char *consequence, GError **error);

/* Adds a parameter to a path, unless `value` is NULL. */
void query_add(GString *path, const char *name, const char *value);
