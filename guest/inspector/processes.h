#pragma once

#include <stdbool.h>

/* Prints the user's living processes as ProcessEntries. Fails with errno set. */
bool processes_print(void);
