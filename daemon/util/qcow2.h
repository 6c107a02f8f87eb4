/* Cairn writes qcow2 images, and never reads one. Their numbers are big-endian. */
#pragma once

#include <stdint.h>

#define QCOW2_MAGIC "QFI\xfb"
#define CLUSTER_BITS 16

/* Version 2 of the format. */
typedef struct __attribute__((packed)) {
    char magic[4];
    uint32_t version;
    uint64_t backing_file_offset;
    uint32_t backing_file_size;
    uint32_t cluster_bits;
    uint64_t disk_size;
    uint32_t crypt_method;
    uint32_t l1_size;
    uint64_t l1_offset;
    uint64_t refcount_table_offset;
    uint32_t refcount_table_clusters;
    uint32_t n_snapshots;
    uint64_t snapshots_offset;
} Qcow2Header;
