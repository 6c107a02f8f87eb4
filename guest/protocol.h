/* The protocol between the daemon and the guest agent, over one virtio-serial port.
 *
 * A frame is a FrameHeader, a payload and the byte FRAME_END. Zero bytes between frames mean
 * nothing. A snapshot, a rewind or a restart can cut the byte stream anywhere, so SYNC, READY and
 * HELLO each follow FRAME_MAX_BYTES of zeros: those finish any cut frame with a wrong last byte,
 * which drops it, and the reader is in step again without guessing.
 *
 * SYNC starts a conversation. The agent lets go of all streams, and the daemon ignores everything
 * until the READY that repeats its nonce.
 *
 * Agents are frozen into snapshots, so nothing here may change; later versions only add. */
#pragma once

#include <stdint.h>

#define AGENT_VERSION 1

#define FRAME_START 0xca
#define FRAME_END 0x1e
#define FRAME_MAX_BYTES 32768
#define FRAME_MAX_PAYLOAD (FRAME_MAX_BYTES - sizeof(FrameHeader) - 1)

/* The bytes that either side may send on a stream ahead of the other's CREDIT. */
#define STREAM_WINDOW (UINT32_C(512) * 1024)
#define MAX_STREAMS 256
#define MAX_COMMAND_BYTES (UINT32_C(1024) * 1024)

typedef struct {
    uint8_t start;
    uint8_t type;
    uint16_t size;
    uint32_t stream;
} FrameHeader;

typedef enum {
    /* From the daemon */
    FRAME_SYNC = 1, /* SyncMessage */
    FRAME_FREEZE,   /* freeze the workload, reply FROZEN, then send nothing */
    FRAME_THAW,     /* int64_t: the time, in microseconds */
    FRAME_COMMAND,  /* part of: the directory, arguments and environment, each ending in NUL */
    FRAME_RUN,      /* RunMessage */
    FRAME_STDIN,    /* bytes; none for the end of input */
    FRAME_SIGNAL,   /* uint32_t, for the process group */
    FRAME_RESIZE,   /* TerminalSize */
    FRAME_KILL,     /* kill the process group and forget the stream */

    FRAME_NETWORK = 20, /* NetworkMessage, when it changes during a conversation */

    /* Both ways */
    FRAME_CREDIT = 32, /* uint32_t: bytes consumed */

    /* From the agent */
    FRAME_HELLO = 64, /* the guest has booted */
    FRAME_READY,      /* ReadyMessage */
    FRAME_FROZEN,     /* repeats the stream field of FREEZE */
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_EXIT, /* ExitMessage; ends the stream */
} FrameType;

/* Every guest has the same addresses, on a link of its own. RFC 7335 keeps them off all networks.
 */
#define GUEST_ADDRESS "192.0.0.2"
#define GUEST_GATEWAY "192.0.0.1"
#define GUEST_NETMASK "255.255.255.252"
#define GUEST_MTU 65520

typedef struct {
    uint64_t wire; /* 0 for no network; connections last only as long as this stays the same */
    char resolv_conf[512];
} NetworkMessage;

typedef struct {
    uint64_t nonce;
    int64_t time_us;
    uint8_t entropy[64];
    char hostname[64];
    char machine_id[40];
    uint64_t inspects; /* the workload stays frozen for good, and commands run outside it */
    NetworkMessage network;
} SyncMessage;

typedef struct {
    uint64_t nonce;
    uint32_t version;
    uint32_t has_resume_hooks;
    char boot_failure[128];
} ReadyMessage;

typedef enum {
    PROGRAM_ARGV,
    PROGRAM_SHELL, /* one argument, for a login shell; none for an interactive one */
    PROGRAM_RESUME_HOOKS,

    /* These take a path and an option, which is empty if unset. The exit code is an errno. They
     * are killed with their stream, so that a cut input never counts as whole. */
    PROGRAM_READ_FILE = 16,
    PROGRAM_WRITE_FILE,     /* option: the mode, in octal; prints a FileEntry */
    PROGRAM_STAT,           /* option: follow a link; prints a FileEntry */
    PROGRAM_LIST,           /* prints a FileEntry for each child */
    PROGRAM_MAKE_DIRECTORY, /* prints a FileEntry */
    PROGRAM_REMOVE,         /* option: with all that it holds */

    /* These also exit with an errno, and name the path that it concerns on stderr.
     *
     * A tree is FileEntries with paths from the root, parents first. Each regular file is followed
     * by FileChunks. The arguments are names, or absolute paths, to leave out. */
    PROGRAM_INDEX,  /* prints the tree without the chunks */
    PROGRAM_EXPORT, /* reads an index; prints what is deleted since, then a tree of what differs */

    /* Reads a tree, deletions and a commit; prints a byte that says whether the commit's name is a
     * directory. It is never killed: at an early end of its input it tidies up. */
    PROGRAM_IMPORT,

    PROGRAM_WATCH_READS,
    /* Takes a directory and names to keep. Prints its files; as deleted, those unread since. */
    PROGRAM_LIST_UNREAD,
    /* Reads deletions and a commit; removes those that are unchanged; prints a PruneMessage. */
    PROGRAM_PRUNE,

    /* Takes a port on loopback. Prints a byte once it is connected, and reads one; from then on
     * the streams are the connection's. An empty STDOUT frame says that its output has ended. */
    PROGRAM_CONNECT = 40,
} Program;

typedef struct {
    uint64_t files;
    uint64_t bytes;
} PruneMessage;

#define IMPORTS_DIRECTORY "/.cairn-imports"

#define FILE_NOT_REGULAR 200 /* beside the errnos */
#define PROGRAM_UNKNOWN 127  /* the exit code from an agent that is older than the program */

typedef enum {
    ENTRY_PRESENT,
    ENTRY_HARD_LINK,
    ENTRY_DELETED,
    ENTRY_COMMIT,

    /* To PROGRAM_IMPORT, whose first agents fail at it. `size` bytes follow, which replace the
     * path's extended attributes: for each a name, a NUL, a uint32_t size and the value. */
    ENTRY_ATTRIBUTES,
} EntryKind;

#define MAX_ATTRIBUTES_BYTES 32768

/* In a commit's mode: directories that exist already take on the tree's owners, modes and times. */
#define COMMIT_SETS_DIRECTORIES 1

/* The name and a link's target follow it. */
typedef struct {
    union {
        uint64_t size;
        uint64_t device; /* to PROGRAM_IMPORT, whose first agents fail at a special file */
    };
    int64_t modified;
    union {
        uint64_t changed_ns;
        uint64_t modified_ns; /* to PROGRAM_IMPORT, whose first agents drop it */
    };
    uint64_t inode;
    uint32_t kind;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t name_size;
    uint32_t target_size;
} FileEntry;

/* The bytes follow it. What no chunk covers is zero, and a chunk of no bytes ends the file. */
typedef struct {
    uint64_t offset;
    uint64_t size;
} FileChunk;

typedef struct {
    uint16_t rows;
    uint16_t columns;
} TerminalSize;

typedef struct {
    uint32_t program;
    uint32_t n_arguments;
    TerminalSize terminal; /* zero for pipes */
} RunMessage;

typedef enum {
    EXIT_RAN,
    EXIT_NO_DIRECTORY, /* `status` is an errno for these two */
    EXIT_NOT_STARTED,
} ExitKind;

typedef struct {
    uint32_t kind;
    int32_t status; /* as from wait(2) */
    uint32_t oom_killed;
} ExitMessage;
