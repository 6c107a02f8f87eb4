/* A file's bytes, as FileChunks on standard output. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Lets small files share a write. Call it before anything is printed. */
void contents_buffer_output(void);

/* Leaves out the holes. An empty file needs no `fd`. Fails with errno set. */
bool contents_print(int fd, const struct stat *status);
