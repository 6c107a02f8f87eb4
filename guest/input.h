/* Buffered standard input that, unlike stdio's, can pass bulk data on without copying it. Both give
 * false with errno set, which is ECANCELED if the input ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool input_read(void *data, size_t size);

/* With no `fd`, the bytes are dropped. */
bool input_copy(int fd, uint64_t offset, uint64_t size);
