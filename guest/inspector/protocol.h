/* What the daemon and the inspector say to each other, on the inspector's standard streams.
 *
 * The daemon copies the inspector into a throwaway fork for each use. No snapshot holds one, so
 * unlike the agent's protocol this one may change freely.
 *
 * The inspector prints a ProcessEntry for each process and one of zeros. It freezes the disk's
 * filesystem, prints a byte that says whether it was frozen already, and then answers Requests in
 * order. It fails as the agent's file programs do. */
#pragma once

#include "guest/protocol.h"

#define BLOCK_BYTES 4096
#define MAX_COMMAND_LINE 1024

/* The command line follows it. */
typedef struct {
    uint64_t start_time;
    uint32_t pid;
    uint32_t command_size;
} ProcessEntry;

/* A listing is FileEntries as PROGRAM_IMPORT takes them, each followed by its Traits, and ends with
 * an ENTRY_COMMIT. Paths begin with a slash, and those of REQUEST_FIND lead through no link. */
typedef enum {
    REQUEST_SURVEY,  /* argument: a seed; body: BlockRuns, in order; prints a byte */
    REQUEST_RESOLVE, /* body: a path; lists it with its parent's links followed, if on the disk */
    REQUEST_FIND,    /* body: a path; lists it, if it exists */
    REQUEST_LIST,    /* argument: a directory's inode; lists its children */
    REQUEST_DIGEST,  /* argument: a file's inode; prints a Digest */
    REQUEST_READ,    /* argument: a file's inode; prints FileChunks */
    REQUEST_ATTRIBUTES, /* argument: an inode; prints the bytes for an ENTRY_ATTRIBUTES */
    REQUEST_FLUSH,      /* answers may be held back until this */
} RequestKind;

typedef struct {
    uint64_t argument;
    uint64_t body_size;
    uint32_t kind;
    uint32_t skips_shared; /* what the survey shows to be the same in both forks */
} Request;

/* Blocks in which this disk may differ from the one that it is compared with. */
typedef struct {
    uint64_t first;
    uint64_t end;
} BlockRun;

typedef struct {
    uint64_t layout;     /* a hash of where on the disk each of its blocks lies */
    uint64_t attributes; /* a hash of the extended ones; 0 if it has none */
    uint64_t attributes_size;
    uint32_t links;
    uint32_t is_suspect; /* it, or something under it, has a part in a surveyed block */
} Traits;

typedef struct {
    uint64_t low;
    uint64_t high;
} Digest;
