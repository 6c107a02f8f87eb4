#include "daemon/vm/scratch.h"
#include "daemon/util/qcow2.h"

#include <endian.h>
#include <unistd.h>

#define AT(cluster) ((uint64_t)(cluster) << CLUSTER_BITS)
#define STATE_CLUSTERS (SCRATCH_STATE_BYTES >> CLUSTER_BITS)

enum {
    HEADER,
    REFCOUNT_TABLE,
    REFCOUNTS,
    ACTIVE_L1,
    SNAPSHOTS,
    SNAPSHOT_L1,
    STATE_L2,
    STATE
};
_Static_assert(AT(STATE) == SCRATCH_STATE_OFFSET, "the state follows the metadata");

/* The first entry covers the disk, which is empty; the second covers the state. */
#define L1_ENTRIES 2

typedef struct __attribute__((packed)) {
    uint64_t l1_offset;
    uint32_t l1_size;
    uint16_t id_size;
    uint16_t name_size;
    uint64_t times[2];
    uint32_t state_size;
    uint32_t extra_size;
    char id;
    char name;
} Snapshot;

bool scratch_format(int fd)
{
    Qcow2Header header = { .magic = QCOW2_MAGIC,
                           .version = htobe32(2),
                           .cluster_bits = htobe32(CLUSTER_BITS),
                           .disk_size = htobe64(AT(1)),
                           .l1_size = htobe32(L1_ENTRIES),
                           .l1_offset = htobe64(AT(ACTIVE_L1)),
                           .refcount_table_offset = htobe64(AT(REFCOUNT_TABLE)),
                           .refcount_table_clusters = htobe32(1),
                           .n_snapshots = htobe32(1),
                           .snapshots_offset = htobe64(AT(SNAPSHOTS)) };
    Snapshot snapshot = { .l1_offset = htobe64(AT(SNAPSHOT_L1)),
                          .l1_size = htobe32(L1_ENTRIES),
                          .id_size = htobe16(1),
                          .name_size = htobe16(1),
                          .state_size = htobe32(SCRATCH_STATE_BYTES),
                          .id = '1',
                          .name = SCRATCH_SNAPSHOT[0] };
    uint64_t refcount_table = htobe64(AT(REFCOUNTS));
    uint64_t l1[L1_ENTRIES] = { 0, htobe64(AT(STATE_L2)) };
    uint64_t l2[STATE_CLUSTERS];
    uint16_t refcounts[STATE + STATE_CLUSTERS];
    for (size_t i = 0; i < STATE_CLUSTERS; i++)
        l2[i] = htobe64(AT(STATE + i));
    for (size_t i = 0; i < STATE + STATE_CLUSTERS; i++)
        refcounts[i] = htobe16(1);

    return ftruncate(fd, AT(STATE + STATE_CLUSTERS)) == 0 &&
           io_write_at(fd, &header, sizeof header, AT(HEADER)) &&
           io_write_at(fd, &refcount_table, sizeof refcount_table, AT(REFCOUNT_TABLE)) &&
           io_write_at(fd, refcounts, sizeof refcounts, AT(REFCOUNTS)) &&
           io_write_at(fd, &snapshot, sizeof snapshot, AT(SNAPSHOTS)) &&
           io_write_at(fd, l1, sizeof l1, AT(SNAPSHOT_L1)) &&
           io_write_at(fd, l2, sizeof l2, AT(STATE_L2));
}
