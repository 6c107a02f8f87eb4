#include "guest/inspector/volume.h"

#include "guest/entries.h"
#include "guest/inspector/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#define DEVICE "/dev/vda"
#define SCAN_BLOCKS 64
#define MAX_TREE_LEVELS 6

/* ext4's file handle is an inode and its generation, of which 0 matches any. */
#define HANDLE_TYPE 1

static ext2_filsys volume;
static int root;

/* The library's own codes lie above the errnos. */
static bool check(errcode_t code)
{
    if (code)
        errno = code < EXT2_ET_BASE ? (int)code : EUCLEAN;
    return !code;
}

bool volume_open(bool *was_frozen)
{
    root = open("/", O_RDONLY | O_DIRECTORY);
    *was_frozen = ioctl(root, FIFREEZE, 0) < 0;
    if (*was_frozen && errno != EBUSY)
        return entry_blame("/");

    if (!check(ext2fs_open(DEVICE, EXT2_FLAG_64BITS | EXT2_FLAG_IGNORE_CSUM_ERRORS, 0, 0,
                           unix_io_manager, &volume)))
        return entry_blame(DEVICE);
    errno = ENOTSUP;
    return (volume->blocksize == BLOCK_BYTES && !ext2fs_has_feature_inline_data(volume->super)) ||
           entry_blame(DEVICE);
}

int volume_open_inode(uint32_t inode, int flags)
{
    uint32_t identity[] = { inode, 0 };
    struct file_handle *handle = alloca(sizeof *handle + sizeof identity);
    *handle = (struct file_handle){ sizeof identity, HANDLE_TYPE };
    memcpy(handle->f_handle, identity, sizeof identity);
    return open_by_handle_at(root, handle, flags);
}

static bool find_child(uint32_t directory, const char *name, uint32_t *child)
{
    errcode_t code = ext2fs_lookup(volume, directory, name, (int)strlen(name), NULL, child);
    if (code != EXT2_ET_FILE_NOT_FOUND && code != EXT2_ET_NO_DIRECTORY)
        return check(code);
    *child = 0;
    return true;
}

bool volume_find(const char *path, uint32_t *inode)
{
    char *rest = strdupa(path);
    *inode = EXT2_ROOT_INO;
    for (const char *name; *inode && (name = strsep(&rest, "/"));)
        if (*name && !find_child(*inode, name, inode))
            return false;
    return true;
}

bool volume_find_parent(uint32_t directory, uint32_t *parent)
{
    return check(ext2fs_lookup(volume, directory, "..", 2, NULL, parent));
}

bool volume_read_inode(uint32_t number, Inode *inode)
{
    inode->number = number;
    return check(ext2fs_read_inode_full(volume, number, &inode->raw, sizeof inode->whole));
}

bool volume_may_have_attributes(const Inode *inode)
{
    uint32_t magic = EXT2_EXT_ATTR_MAGIC;
    size_t at = EXT2_GOOD_OLD_INODE_SIZE + inode->large.i_extra_isize;
    return ext2fs_file_acl_block(volume, &inode->raw) || at > sizeof inode->whole - sizeof magic ||
           memcmp(inode->whole + at, &magic, sizeof magic) == 0;
}

uint32_t volume_count_inodes(void)
{
    return volume->super->s_inodes_count;
}

uint64_t volume_locate_inode(uint32_t number)
{
    uint32_t in_group = volume->super->s_inodes_per_group;
    return ext2fs_inode_table_loc(volume, (number - 1) / in_group) +
           (uint64_t)((number - 1) % in_group) * EXT2_INODE_SIZE(volume->super) / BLOCK_BYTES;
}

static bool is_in_tree(const Inode *inode)
{
    return inode->raw.i_links_count &&
           (inode->number == EXT2_ROOT_INO || inode->number >= EXT2_FIRST_INODE(volume->super));
}

bool volume_visit_inodes(bool (*visit)(Inode *inode))
{
    ext2_inode_scan scan;
    if (!check(ext2fs_open_inode_scan(volume, SCAN_BLOCKS, &scan)))
        return false;

    Inode inode;
    bool visited = true;
    while (visited &&
           (visited = check(
                ext2fs_get_next_inode_full(scan, &inode.number, &inode.raw, sizeof inode.whole))) &&
           inode.number)
        visited = !is_in_tree(&inode) || visit(&inode);
    ext2fs_close_inode_scan(scan);
    return visited;
}

static Span span_of_extent(const struct ext3_extent *extent)
{
    bool is_written = extent->ee_len <= EXT_INIT_MAX_LEN;
    return (Span){ (uint64_t)extent->ee_start_hi << 32 | extent->ee_start,
                   is_written ? extent->ee_len : extent->ee_len - EXT_INIT_MAX_LEN,
                   extent->ee_block, is_written ? SPAN_DATA : SPAN_UNWRITTEN };
}

static bool visit_extents(void *node, int size, int depth, SpanVisitor visit, void *context);

static bool visit_branch(const struct ext3_extent_idx *branch, int depth, SpanVisitor visit,
                         void *context)
{
    uint32_t node[BLOCK_BYTES / sizeof(uint32_t)];
    Span span = { (uint64_t)branch->ei_leaf_hi << 32 | branch->ei_leaf, 1, 0, SPAN_OTHER };
    return visit(&span, context) && check(io_channel_read_blk64(volume->io, span.block, 1, node)) &&
           visit_extents(node, sizeof node, depth, visit, context);
}

/* The library's own walk allocates for each file, which would take most of a survey's time. */
static bool visit_extents(void *node, int size, int depth, SpanVisitor visit, void *context)
{
    struct ext3_extent_header *header = node;
    if (ext2fs_extent_header_verify(node, size) || header->eh_depth >= depth)
        return check(EXT2_ET_EXTENT_HEADER_BAD);

    for (int i = 0; i < header->eh_entries; i++) {
        Span span = span_of_extent(EXT_FIRST_EXTENT(header) + i);
        if (!(header->eh_depth
                  ? visit_branch(EXT_FIRST_INDEX(header) + i, header->eh_depth, visit, context)
                  : visit(&span, context)))
            return false;
    }
    return true;
}

typedef struct {
    SpanVisitor visit;
    void *context;
    bool failed;
} BlockWalk;

/* NOLINTNEXTLINE(readability-non-const-parameter): the library's signature */
static int visit_block(ext2_filsys unused, blk64_t *block, e2_blkcnt_t position, blk64_t from,
                       int offset, void *context)
{
    BlockWalk *walk = context;
    Span span = { *block, 1, (uint64_t)position, position < 0 ? SPAN_OTHER : SPAN_DATA };
    walk->failed = !walk->visit(&span, walk->context);
    return walk->failed ? BLOCK_ABORT : 0;
}

bool volume_visit_spans(Inode *inode, SpanVisitor visit, void *context)
{
    Span attributes = { ext2fs_file_acl_block(volume, &inode->raw), 1, 0, SPAN_OTHER };
    if (attributes.block && !visit(&attributes, context))
        return false;
    if (!ext2fs_inode_has_valid_blocks2(volume, &inode->raw))
        return true;
    if (inode->raw.i_flags & EXT4_EXTENTS_FL)
        return visit_extents(inode->raw.i_block, sizeof inode->raw.i_block, MAX_TREE_LEVELS, visit,
                             context);

    BlockWalk walk = { visit, context, false };
    return check(ext2fs_block_iterate3(volume, inode->number, BLOCK_FLAG_READ_ONLY, NULL,
                                       visit_block, &walk)) &&
           !walk.failed;
}

static bool is_dot_or_dots(const char *name, size_t size)
{
    return name[0] == '.' && (size == 1 || (size == 2 && name[1] == '.'));
}

bool volume_visit_children(uint64_t block, ChildVisitor visit, void *context)
{
    /* With room for a last name that a damaged block lets run over. */
    _Alignas(struct ext2_dir_entry) char data[BLOCK_BYTES + sizeof(struct ext2_dir_entry)];
    if (!check(io_channel_read_blk64(volume->io, block, 1, data)))
        return false;

    for (size_t at = 0; at < BLOCK_BYTES;) {
        const struct ext2_dir_entry *entry = (const void *)(data + at);
        size_t size = (size_t)ext2fs_dirent_name_len(entry);
        if (entry->rec_len < EXT2_DIR_REC_LEN(size) || entry->inode > volume_count_inodes())
            return check(EXT2_ET_DIR_CORRUPTED);
        if (entry->inode && !is_dot_or_dots(entry->name, size) &&
            !visit(entry->inode, entry->name, size, context))
            return false;
        at += entry->rec_len;
    }
    return true;
}
