/* Finds the paths at which two inspectors' disks differ. */
#pragma once

#include "daemon/diff/inspector.h"

typedef enum {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDE_COUNT,
} Side;

typedef struct {
    Version sides[SIDE_COUNT];
    char path[];
} Change;

typedef struct {
    const char *path;  /* as inspector_resolve gives it */
    bool counts_times; /* a new modification time alone is a change */
    size_t max_bytes;  /* of memory */
} Scope;

/* Tells both inspectors the BlockRuns outside which their disks are the same. */
bool compare_survey(const Inspector inspectors[SIDE_COUNT], const GArray *runs, GError **error);

/* After the survey: gives the Changes at and under a path, in the byte order of their paths. */
GPtrArray *compare_files(const Inspector inspectors[SIDE_COUNT], const Scope *scope,
                         GError **error);

bool change_has_directory(const Change *change);

/* The memory that it takes. */
size_t change_bytes(const Change *change);

/* Those of `processes` that `others` lacks. The array does not own them. */
GPtrArray *compare_processes(const GPtrArray *processes, const GPtrArray *others);
