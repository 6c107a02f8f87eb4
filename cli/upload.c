#include "cli/upload.h"

#include "daemon/util/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static off_t size_left(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode)
               ? status.st_size - lseek(fd, 0, SEEK_CUR)
               : 0;
}

json_t *upload_file(Client *client, const char *source, const char *path, const char *doing,
                    GError **error)
{
    auto_fd int fd =
        g_str_equal(source, "-") ? dup(STDIN_FILENO) : file_open(source, O_RDONLY, error);
    Request request = { "PUT", path, .doing = doing, .file = &fd, .size = size_left(fd) };
    return fd < 0 ? NULL : client_send(client, &request, error);
}
