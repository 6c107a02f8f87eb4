/* The disk's filesystem, by inode and block. Failures set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <ext2fs/ext2fs.h>

/* Freezes it, which brings every change in the page cache and the journal to its own block. */
bool volume_open(bool *was_frozen);

/* Opens through the kernel, beneath whatever is mounted. Gives -1 on failure. */
int volume_open_inode(uint32_t inode, int flags);

/* The inode is 0 if there is no such path. */
bool volume_find(const char *path, uint32_t *inode);
bool volume_find_parent(uint32_t directory, uint32_t *parent);

typedef struct {
    uint32_t number;
    union {
        struct ext2_inode raw;
        struct ext2_inode_large large;
        char whole[256]; /* the usual size on disk, which the library reads without a detour */
    };
} Inode;

bool volume_read_inode(uint32_t number, Inode *inode);
bool volume_may_have_attributes(const Inode *inode);
uint32_t volume_count_inodes(void);
uint64_t volume_locate_inode(uint32_t number);

/* A visitor fails the walk by giving false. */
bool volume_visit_inodes(bool (*visit)(Inode *inode));

typedef struct {
    uint64_t block;
    uint64_t count;
    uint64_t position; /* in the file, in blocks */
    enum {
        SPAN_DATA,
        SPAN_UNWRITTEN,
        SPAN_OTHER, /* a map of other spans, or extended attributes */
    } kind;
} Span;

typedef bool (*SpanVisitor)(const Span *span, void *context);
bool volume_visit_spans(Inode *inode, SpanVisitor visit, void *context);

/* Visits the children, without . and .., that one block of a directory names. */
typedef bool (*ChildVisitor)(uint32_t inode, const char *name, size_t name_size, void *context);
bool volume_visit_children(uint64_t block, ChildVisitor visit, void *context);
