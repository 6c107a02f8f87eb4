#include "daemon/util/error.h"

#include <errno.h>

G_DEFINE_QUARK(cairn, cairn_error)

static const struct {
    unsigned status;
    const char *code;
} errors[] = {
    [ERROR_INTERNAL] = { 500, "internal" },
    [ERROR_BAD_REQUEST] = { 400, "bad_request" },
    [ERROR_INVALID_REQUEST] = { 400, "invalid_request" },
    [ERROR_UNAUTHORIZED] = { 401, "unauthorized" },
    [ERROR_FORBIDDEN] = { 403, "forbidden" },
    [ERROR_TOKEN_SCOPE] = { 403, "token_scope" },
    [ERROR_NOT_FOUND] = { 404, "not_found" },
    [ERROR_INVALID_STATE] = { 409, "invalid_state" },
    [ERROR_NAME_TAKEN] = { 409, "name_taken" },
    [ERROR_LIMIT_REACHED] = { 409, "limit_reached" },
    [ERROR_CONCURRENCY_LIMIT] = { 409, "concurrency_limit" },
    [ERROR_NODE_FULL] = { 409, "node_full" },
    [ERROR_TOO_LARGE] = { 413, "too_large" },
    [ERROR_NODE] = { 502, "node_error" },
    [ERROR_NO_CAPACITY] = { 503, "no_capacity" },
    [ERROR_STORAGE_FULL] = { 507, "storage_full" },
    [ERROR_RATE_LIMITED] = { 429, "rate_limited" },
    [ERROR_DAMAGED] = { 500, "internal" },
    [ERROR_UNREADABLE] = { 502, "node_error" },
};

static ErrorCode code_of(const GError *error)
{
    return error->domain == CAIRN_ERROR ? (ErrorCode)error->code : ERROR_INTERNAL;
}

const char *error_name(const GError *error)
{
    return errors[code_of(error)].code;
}

unsigned error_status(const GError *error)
{
    return errors[code_of(error)].status;
}

void error_set_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    ErrorCode code = cause == ENOSPC || cause == EDQUOT ? ERROR_STORAGE_FULL : ERROR_INTERNAL;
    g_set_error(error, CAIRN_ERROR, code, "%s: %s", what, g_strerror(cause));
}

bool error_forgive(GError *failure, ErrorCode code, GError **error)
{
    if (failure && !error_is(failure, code)) {
        g_propagate_error(error, failure);
        return false;
    }
    g_clear_error(&failure);
    return true;
}

void error_log(GError **error, const char *doing)
{
    if (*error)
        g_warning("%s: %s", doing, (*error)->message);
    g_clear_error(error);
}
