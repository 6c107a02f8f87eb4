/* Whole reads and writes, on libc alone so that the helpers and the agent share them.
 * All give false with errno set; input that ends early is ENODATA. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Closes `*fd` unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);
#define auto_fd __attribute__((cleanup(fd_close)))

bool io_read(int fd, void *data, size_t size);
bool io_write(int fd, const void *data, size_t size);
bool io_read_at(int fd, void *data, size_t size, uint64_t offset);
bool io_write_at(int fd, const void *data, size_t size, uint64_t offset);
bool io_punch(int fd, uint64_t offset, uint64_t size);

#define IO_MAX_FDS 253 /* the kernel's limit for one message */

/* Unix stream sockets. Listening and connecting give a descriptor, or -1. */
int io_listen(const char *path);
int io_connect(const char *path);
bool io_send(int socket, const void *data, size_t size, const int *fds, size_t n_fds);

/* `fds` has room for IO_MAX_FDS. The caller owns the `*n_fds` received, also on failure. */
bool io_receive(int socket, void *data, size_t size, int *fds, size_t *n_fds);
