/* One HTTP request, and readers that check its parts. Every failure names the field. */
#pragma once

#include "daemon/ops/ops.h"
#include "daemon/util/environment.h"

#include <jansson.h>
#include <microhttpd.h>

#define MAX_PAGE 1000

typedef struct Route Route;

typedef struct {
    Service *service;
    struct MHD_Connection *connection;
    const char *address; /* of the client */
    const Route *route;
    Caller *caller;
    char *id;            /* from the path */
    const char *subject; /* for a replay: the ids of what the first call made or changed */
    json_t *body;        /* an object, if the route takes one */

    /* A handler sets one of these, or neither for an empty reply. */
    json_t *reply;
    struct MHD_Response *response;

    Sink upload;          /* takes a body of any size as it comes; see Route */
    Stream *attached;     /* until the WebSocket takes it */
    GStrv environment;    /* for that command */
    bool reply_is_secret; /* and so is not kept for a repeat */
    bool took_effect;     /* even if the handler fails, so that a repeat must not run it again */
} Call;

void call_clear(Call *call);

const char *call_header(const Call *call, const char *name);

/* Each reader leaves `*value` as it is if the field is absent or null. Text belongs to the call. */

bool body_parse(Call *call, const char *text, size_t size, GError **error);
bool body_require(const Call *call, const char *field, GError **error);
bool body_has(const Call *call, const char *field);

/* For a field that a PATCH clears with null: whether the call sets it, to a value or to none. */
bool body_sets(const Call *call, const char *field);

/* A view of an object in the body, for these readers. `fields` is as in a Route, or NULL for any.
 */
bool body_object(const Call *call, const char *field, const char *fields, Call *inner,
                 GError **error);

bool body_text(const Call *call, const char *field, size_t max_bytes, const char **value,
               GError **error);
bool body_bytes(const Call *call, const char *field, size_t max_bytes, GBytes **value,
                GError **error);
bool body_texts(const Call *call, const char *field, GStrv *value, GError **error);
bool body_integer(const Call *call, const char *field, int64_t min, int64_t max, int64_t *value,
                  GError **error);
bool body_boolean(const Call *call, const char *field, bool *value, GError **error);
/* One of `choices`, which are separated by spaces. */
bool body_choice(const Call *call, const char *field, const char *choices, const char **value,
                 GError **error);

/* A time to come, as new text in the form in which times are stored. */
bool body_deadline(const Call *call, const char *field, char **value, GError **error);
bool body_id(const Call *call, const char *field, const char *prefix, const char **value,
             GError **error);

/* `cwd` and `env`. The caller clears the session, also after a failure. */
bool body_session(const Call *call, Session *session, GError **error);

bool query_text(const Call *call, const char *name, const char **value, GError **error);
bool query_integer(const Call *call, const char *name, int64_t min, int64_t max, int64_t *value,
                   GError **error);
bool query_texts(const Call *call, const char *name, GStrv *value, GError **error);
bool query_boolean(const Call *call, const char *name, bool *value, GError **error);
bool query_page(const Call *call, Page *page, GError **error);

bool read_texts(json_t *array, const char *field, GStrv *value, GError **error);
/* Takes either a script or `*arguments`, and leaves the program's arguments there. */
bool choose_program(const char *script, GStrv *arguments, Program *program, GError **error);

bool check_id(const char *id, const char *field, const char *prefix, GError **error);
