/* Which web pages may call the API: the daemon's own, and those that allow-origins names. */
#pragma once

#include "api/call.h"

/* A call with no Origin passes, since it does not come from a page. */
bool origin_check(const Call *call, GError **error);

/* Lets an allowed page read the call's response. */
void origin_add_headers(const Call *call);
