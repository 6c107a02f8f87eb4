#include "api/origins.h"

#include "api/handlers.h"

static bool is_listed(const Call *call, const char *origin)
{
    g_auto(GStrv) allowed = g_strsplit_set(service_config(call->service)->allow_origins, " ,", -1);
    return *origin && g_strv_contains((const char *const *)allowed, origin);
}

bool origin_check(const Call *call, GError **error)
{
    const char *origin = call_header(call, MHD_HTTP_HEADER_ORIGIN);
    if (!origin || is_listed(call, origin))
        return true;

    const char *host = strstr(origin, "://");
    return (host &&
            g_strcmp0(host + strlen("://"), call_header(call, MHD_HTTP_HEADER_HOST)) == 0) ||
           fail(error, ERROR_FORBIDDEN, "the Origin '%.128s' is not in this host's allow-origins",
                origin);
}

void origin_add_headers(const Call *call)
{
    const char *origin = call_header(call, MHD_HTTP_HEADER_ORIGIN);
    if (!origin || !is_listed(call, origin))
        return;
    MHD_add_response_header(call->response, "Access-Control-Allow-Origin", origin);
    MHD_add_response_header(call->response, "Access-Control-Expose-Headers", "Retry-After");
}

bool handle_preflight(Call *call, GError **error)
{
    if (!origin_check(call, error))
        return false;

    call->response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(call->response, "Access-Control-Allow-Methods",
                            "GET, POST, PUT, PATCH, DELETE");
    MHD_add_response_header(call->response, "Access-Control-Allow-Headers",
                            "Authorization, Content-Type, Idempotency-Key, Last-Event-ID");
    MHD_add_response_header(call->response, "Access-Control-Max-Age", "600");
    return true;
}
