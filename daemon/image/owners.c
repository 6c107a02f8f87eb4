/* Usage: cairn-owners FILESYSTEM
 *
 * Without root, umoci cannot give files away, and notes each owner in an extended attribute. This
 * moves those owners into the inodes of the ext4 filesystem that was made from its tree. */
#include <ext2fs/ext2fs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* A protocol buffer of two varints: field 1 is the user, and field 2 the group. */
#define ATTRIBUTE "user.rootlesscontainers"
#define USER_TAG (1 << 3)
#define UNCHANGED UINT32_MAX
#define VARINT_BITS 7
#define VARINT_GOES_ON 0x80

static void require(errcode_t failure, const char *doing)
{
    if (!failure)
        return;
    fprintf(stderr, "cairn-owners: %s: %s\n", doing, error_message(failure));
    exit(EXIT_FAILURE);
}

static uint32_t take_varint(const uint8_t **next, const uint8_t *end)
{
    uint32_t value = 0;
    bool goes_on = true;
    for (unsigned shift = 0; goes_on && *next < end && shift < 32; shift += VARINT_BITS) {
        goes_on = **next & VARINT_GOES_ON;
        value |= (uint32_t)(*(*next)++ & ~VARINT_GOES_ON) << shift;
    }
    return value;
}

static void set_owner(ext2_filsys filesystem, ext2_ino_t number, const uint8_t *note, size_t size)
{
    struct ext2_inode inode;
    require(ext2fs_read_inode(filesystem, number, &inode), "reading an inode");
    for (const uint8_t *end = note + size; note < end;) {
        bool is_user = take_varint(&note, end) == USER_TAG;
        uint32_t id = take_varint(&note, end);
        if (id == UNCHANGED)
            continue;
        *(is_user ? &inode.i_uid : &inode.i_gid) = (uint16_t)id;
        *(is_user ? &inode.osd2.linux2.l_i_uid_high : &inode.osd2.linux2.l_i_gid_high) = id >> 16;
    }
    require(ext2fs_write_inode(filesystem, number, &inode), "writing an inode");
}

static void move_owner(ext2_filsys filesystem, ext2_ino_t number)
{
    struct ext2_xattr_handle *attributes;
    void *note;
    size_t size;
    require(ext2fs_xattrs_open(filesystem, number, &attributes), "opening attributes");
    require(ext2fs_xattrs_read(attributes), "reading attributes");
    if (ext2fs_xattr_get(attributes, ATTRIBUTE, &note, &size) == 0) {
        require(ext2fs_xattr_remove(attributes, ATTRIBUTE), "removing an attribute");
        set_owner(filesystem, number, note, size);
        ext2fs_free_mem(&note);
    }
    ext2fs_xattrs_close(&attributes);
}

int main(int argc, char **argv)
{
    ext2_filsys filesystem;
    initialize_ext2_error_table();
    require(
        ext2fs_open(argv[1], EXT2_FLAG_RW | EXT2_FLAG_64BITS, 0, 0, unix_io_manager, &filesystem),
        "opening the filesystem");
    require(ext2fs_read_bitmaps(filesystem), "reading its bitmaps");

    move_owner(filesystem, EXT2_ROOT_INO);
    for (ext2_ino_t number = EXT2_FIRST_INODE(filesystem->super);
         number <= filesystem->super->s_inodes_count; number++)
        if (ext2fs_test_inode_bitmap2(filesystem->inode_map, number))
            move_owner(filesystem, number);
    require(ext2fs_close_free(&filesystem), "closing the filesystem");
    return EXIT_SUCCESS;
}
