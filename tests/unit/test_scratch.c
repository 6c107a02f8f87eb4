/* QEMU's own tools judge the image. */
#include "daemon/util/files.h"
#include "daemon/vm/scratch.h"
#include "tests/unit/support/harness.h"

#include <fcntl.h>

static int format(void)
{
    int fd = file_open("image", O_RDWR | O_CREAT, &no_error);
    MUST(scratch_format(fd));
    return fd;
}

static void assert_prints(const char *command, const char *pattern)
{
    int status;
    g_autofree char *output = NULL;
    MUST(g_spawn_command_line_sync(command, &output, NULL, &status, &no_error));
    if (status != 0 || !g_regex_match_simple(pattern, output, 0, 0))
        g_error("'%s' ended with status %d and printed: %s", command, status, output);
}

static void is_a_sound_qcow2(void)
{
    auto_fd int fd = format();
    assert_prints("qemu-img check -f qcow2 image", "No errors were found");
}

static void has_the_snapshot(void)
{
    auto_fd int fd = format();
    assert_prints("qemu-img snapshot -l image", "\n1 +" SCRATCH_SNAPSHOT " +4 MiB");
}

static void the_snapshot_holds_what_is_written_at_the_offset(void)
{
    auto_fd int fd = format();
    g_autofree char *state = g_strnfill(SCRATCH_STATE_BYTES, 7);
    state[SCRATCH_STATE_BYTES - 1] = 9;
    MUST(io_write_at(fd, state, SCRATCH_STATE_BYTES, SCRATCH_STATE_OFFSET));

    assert_prints("qemu-img snapshot -a " SCRATCH_SNAPSHOT " image", "^$");
    assert_prints("qemu-io -f qcow2 -c 'read -b -P 7 -l 4194303 0 4M' image", "^read 4194304/");
    assert_prints("qemu-io -f qcow2 -c 'read -b -P 9 -s 4194303 -l 1 0 4M' image",
                  "^read 4194304/");
}

RUN_TESTS(TEST(is_a_sound_qcow2), TEST(has_the_snapshot),
          TEST(the_snapshot_holds_what_is_written_at_the_offset))
