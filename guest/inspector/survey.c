#include "guest/inspector/survey.h"

#include "daemon/util/bitmap.h"
#include "guest/inspector/volume.h"

#include <sys/param.h>
#include <sys/stat.h>

typedef struct Directory {
    struct Directory *next;
    uint32_t inode;
    Span span; /* a directory is listed once for each */
} Directory;

static struct {
    const BlockRun *runs;
    size_t count;
    uint64_t *suspects;     /* a bit for each inode */
    Directory *directories; /* in the order of their inodes, which is nearly the disk's */
    Directory **end;
} survey = { .end = &survey.directories };

bool survey_suspects(uint32_t inode)
{
    return survey.suspects && bitmap_has(survey.suspects, inode);
}

BlockRun survey_overlap(uint64_t first, uint64_t end)
{
    size_t low = 0;
    for (size_t high = survey.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (survey.runs[middle].end <= first)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == survey.count || survey.runs[low].first >= end)
        return (BlockRun){ end, end };
    return (BlockRun){ MAX(first, survey.runs[low].first), MIN(end, survey.runs[low].end) };
}

static void suspect(uint32_t inode)
{
    bitmap_fill(survey.suspects, inode, 1, true);
}

static bool judge_span(const Span *span, void *owner)
{
    const Inode *inode = owner;
    if (survey_touches(span->block, span->count))
        suspect(inode->number);
    if (!S_ISDIR(inode->raw.i_mode) || span->kind != SPAN_DATA)
        return true;

    Directory *directory = malloc(sizeof *directory);
    if (!directory)
        return false;
    *directory = (Directory){ NULL, inode->number, *span };
    *survey.end = directory;
    survey.end = &directory->next;
    return true;
}

static bool judge_inode(Inode *inode)
{
    if (survey_touches(volume_locate_inode(inode->number), 1))
        suspect(inode->number);
    return volume_visit_spans(inode, judge_span, inode);
}

static bool judge_child(uint32_t inode, const char *name, size_t name_size, void *directory)
{
    if (survey_suspects(inode))
        suspect(((Directory *)directory)->inode);
    return true;
}

/* Stops at one that is a suspect already, which gets or had a turn of its own, or at the root. */
static bool suspect_ancestors(uint32_t directory)
{
    while (volume_find_parent(directory, &directory)) {
        if (survey_suspects(directory))
            return true;
        suspect(directory);
    }
    return false;
}

/* A file does not know its directories, so each directory is asked. */
static bool judge_directory(Directory *directory)
{
    for (uint64_t i = 0; i < directory->span.count && !survey_suspects(directory->inode); i++)
        if (!volume_visit_children(directory->span.block + i, judge_child, directory))
            return false;
    return !survey_suspects(directory->inode) || suspect_ancestors(directory->inode);
}

bool survey_run(const BlockRun *runs, size_t count)
{
    survey.runs = runs;
    survey.count = count;
    survey.suspects = calloc(1, bitmap_bytes((uint64_t)volume_count_inodes() + 1));
    bool judged = survey.suspects && volume_visit_inodes(judge_inode);

    for (Directory *directory = survey.directories; judged && directory;
         directory = directory->next)
        judged = judge_directory(directory);
    return judged;
}
