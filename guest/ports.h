/* PROGRAM_CONNECT: one TCP connection to a server of this guest. */
#pragma once

#include <stdbool.h>

/* Joins it to the standard streams until both directions have ended. Sets errno on failure. */
bool ports_connect(const char *port);
