/* PROGRAM_INDEX and PROGRAM_EXPORT. Both give false with errno set. */
#pragma once

#include <stdbool.h>

bool export_index(char **excluded);
bool export_tree(char **excluded);
