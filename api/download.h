/* A reply of any size, made while it is sent. */
#pragma once

#include "api/call.h"

/* Takes over `source`. If that fails, the reply is cut short, which the client notices. */
void download_start(Call *call, const char *media_type, Source source);
