/* The file programs of protocol.h. Each gives false with errno set. */
#pragma once

#include <stdbool.h>

/* `option` is empty if none was given. They may change the path and the working directory. */
bool files_read(char *path, const char *option);
bool files_write(char *path, const char *mode);
bool files_stat(char *path, const char *follows);
bool files_list(char *path, const char *option);
bool files_make_directory(char *path, const char *option);
bool files_remove(char *path, const char *recursive);
