/* Sends pages without copying them. The receiver gets what each holds when it reads, which may be
 * after a later write: the next scan lists such a page. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Those of the first `pages` of `ram` that are in `bitmap`, in order. */
bool lend_pages(int socket, char *ram, const uint64_t *bitmap, uint64_t pages);
