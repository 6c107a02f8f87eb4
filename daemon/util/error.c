#include "daemon/util/error.h"

#include <errno.h>

G_DEFINE_QUARK(cairn, cairn_error)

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

void error_log(GError **error, const char *doing)
{
    if (*error)
        g_warning("%s: %s", doing, (*error)->message);
    g_clear_error(error);
}
