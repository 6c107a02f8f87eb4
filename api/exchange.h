/* Takes one request from its first line to its reply. */
#pragma once

#include <microhttpd.h>

/* libmicrohttpd's access handler, whose closure is the Service, and its notice of completion. */
enum MHD_Result exchange_serve(void *service, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *data,
                               size_t *size, void **state);
void exchange_end(void *unused, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode why);

/* Gives the replies under way a moment to leave. Call after service_close. */
void exchanges_drain(void);
