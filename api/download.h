/* Replies with a body. */
#pragma once

#include "api/call.h"

/* Takes over `text`, which comes from malloc. */
struct MHD_Response *text_response(const char *media_type, char *text);

/* A body of any size, made while it is sent. Takes over `source`. If that fails, the reply is cut
 * short, which the client notices. */
void download_start(Call *call, const char *media_type, Source source);
