/* A file whose space is given up when the disk is full, so that deleting still works. It goes piece
 * by piece, since whatever filled the disk may take each piece too. */
#include "daemon/util/files.h"
#include "db/sql.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define RESERVE_BYTES (16 * MIB)
#define NEARLY_FULL_BYTES (4 * MIB)

static char *reserve_path(const Db *db)
{
    return g_build_filename(db->directory, "reserve", NULL);
}

/* Not its size: a copy of the state may have made it one hole. */
static uint64_t allocated_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
}

bool db_is_nearly_full(const Db *db)
{
    return filesystem_free_bytes(db->directory) < NEARLY_FULL_BYTES;
}

void db_restore_reserve(Db *db)
{
    g_autofree char *path = reserve_path(db);
    if (allocated_bytes(path) >= RESERVE_BYTES ||
        filesystem_free_bytes(db->directory) < 2 * RESERVE_BYTES)
        return;
    auto_fd int fd = file_open(path, O_WRONLY | O_CREAT, NULL);
    posix_fallocate(fd, 0, RESERVE_BYTES);
}

void db_make_room(Db *db)
{
    db_restore_reserve(db);
    if (!db_is_nearly_full(db))
        return;
    g_autofree char *path = reserve_path(db);
    uint64_t held = allocated_bytes(path);
    if (held && truncate(path, (off_t)(held - MIN(held, NEARLY_FULL_BYTES))) < 0)
        g_warning("cannot give up the space of %s: %s", path, g_strerror(errno));
}
