#pragma once

#include "cli/client.h"

/* PUTs the file `source`, or for "-" standard input, and gives the reply. */
json_t *upload_file(Client *client, const char *source, const char *path, const char *doing,
                    GError **error);
