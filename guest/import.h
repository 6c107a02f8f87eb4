/* PROGRAM_IMPORT: unpacks a tree to one side, and merges it in only when told to commit. */
#pragma once

#include <stdbool.h>

/* Gives false with errno set. Either way it leaves nothing of its own behind. */
bool import_tree(void);
