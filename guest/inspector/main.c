/* Runs in a throwaway fork, and serves inspector/protocol.h until it is killed. */
#include "daemon/util/io.h"
#include "guest/contents.h"
#include "guest/input.h"
#include "guest/inspector/attributes.h"
#include "guest/inspector/digests.h"
#include "guest/inspector/listings.h"
#include "guest/inspector/processes.h"
#include "guest/inspector/survey.h"
#include "guest/inspector/volume.h"

#include <fcntl.h>
#include <limits.h>

static bool answer_survey(const Request *request)
{
    static BlockRun *runs;
    runs = malloc(request->body_size);
    digests_seed(request->argument);
    return runs && input_read(runs, request->body_size) &&
           survey_run(runs, request->body_size / sizeof *runs) && putchar(0) != EOF;
}

static bool answer_path(const Request *request, bool (*list)(const char *path))
{
    char path[PATH_MAX] = "";
    errno = ENAMETOOLONG;
    return request->body_size < sizeof path && input_read(path, request->body_size) && list(path);
}

static bool answer_digest(uint32_t inode, bool skips_shared)
{
    Digest digest;
    return digest_contents(inode, skips_shared, &digest) &&
           fwrite(&digest, sizeof digest, 1, stdout) == 1;
}

static bool answer_read(uint32_t inode)
{
    struct stat status;
    auto_fd int fd = volume_open_inode(inode, O_RDONLY);
    return fd >= 0 && fstat(fd, &status) == 0 && contents_print(fd, &status);
}

static bool answer_attributes(uint32_t inode)
{
    static Attributes attributes;
    return attributes_read(inode, &attributes) &&
           fwrite(attributes.data, 1, attributes.size, stdout) == attributes.size;
}

static bool answer(const Request *request)
{
    uint32_t inode = (uint32_t)request->argument;
    switch (request->kind) {
    case REQUEST_SURVEY:
        return answer_survey(request);
    case REQUEST_RESOLVE:
        return answer_path(request, listing_resolve);
    case REQUEST_FIND:
        return answer_path(request, listing_find);
    case REQUEST_LIST:
        return listing_list(inode, request->skips_shared);
    case REQUEST_DIGEST:
        return answer_digest(inode, request->skips_shared);
    case REQUEST_READ:
        return answer_read(inode);
    case REQUEST_ATTRIBUTES:
        return answer_attributes(inode);
    default:
        return fflush(stdout) == 0;
    }
}

int main(void)
{
    bool was_frozen;
    contents_buffer_output();
    if (!processes_print() || !volume_open(&was_frozen))
        return errno;
    putchar(was_frozen);
    fflush(stdout);

    for (Request request; input_read(&request, sizeof request) && answer(&request);)
        continue;
    return errno;
}
