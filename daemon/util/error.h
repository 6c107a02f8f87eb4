/* The one error domain. Its codes are those of the REST API, so an error travels unchanged. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CAIRN_ERROR cairn_error_quark()
GQuark cairn_error_quark(void);

typedef enum {
    ERROR_INTERNAL,
    ERROR_BAD_REQUEST,
    ERROR_INVALID_REQUEST,
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_TOKEN_SCOPE,
    ERROR_NOT_FOUND,
    ERROR_INVALID_STATE,
    ERROR_NAME_TAKEN,
    ERROR_LIMIT_REACHED,
    ERROR_CONCURRENCY_LIMIT,
    ERROR_NODE_FULL,
    ERROR_TOO_LARGE,
    ERROR_NODE,
    ERROR_NO_CAPACITY,
    ERROR_STORAGE_FULL,
    ERROR_RATE_LIMITED,
    ERROR_DAMAGED,    /* stored data is missing or wrong; callers see it as internal */
    ERROR_UNREADABLE, /* an object in the bucket is wrong; callers see it as a node's error */
} ErrorCode;

/* Its code in the API, such as "not_found", and the HTTP status that goes with that. */
const char *error_name(const GError *error);
unsigned error_status(const GError *error);

static inline bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, CAIRN_ERROR, (int)code);
}

void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool failed(void)
{
    return false;
}

/* Both set `error` and give false. A full disk becomes ERROR_STORAGE_FULL. */
#define fail(error, code, ...) (g_set_error(error, CAIRN_ERROR, code, __VA_ARGS__), failed())
#define fail_errno(error, ...) (error_set_errno(error, __VA_ARGS__), failed())

/* Takes `failure`, which may be NULL. Drops it if it has that code; otherwise moves it to `error`
 * and gives false. */
bool error_forgive(GError *failure, ErrorCode code, GError **error);

/* For a failure that has no caller to go to: logs `*error`, if set, and clears it. */
void error_log(GError **error, const char *doing);
