#include "guest/inspector/survey.h"

#include "daemon/util/bitmap.h"
#include "guest/inspector/volume.h"

#include <sys/param.h>
#include <sys/stat.h>

/* The bitmaps have a bit for each inode. */
static struct {
    const BlockRun *runs;
    size_t count;
    uint64_t *suspects;
    uint64_t *directories;
} survey;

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

static bool note_span(const Span *span, void *is_touched)
{
    *(bool *)is_touched |= survey_touches(span->block, span->count);
    return true;
}

static bool judge_inode(Inode *inode, void *unused)
{
    bool is_touched = survey_touches(volume_locate_inode(inode->number), 1);
    if (!is_touched && !volume_visit_spans(inode, note_span, &is_touched))
        return false;
    if (is_touched)
        bitmap_fill(survey.suspects, inode->number, 1, true);
    if (S_ISDIR(inode->raw.i_mode))
        bitmap_fill(survey.directories, inode->number, 1, true);
    return true;
}

static bool note_child(uint32_t inode, const char *name, size_t name_size, void *has_suspect)
{
    *(bool *)has_suspect |= survey_suspects(inode);
    return true;
}

static bool note_children(const Span *span, void *has_suspect)
{
    for (uint64_t i = 0; span->kind == SPAN_DATA && i < span->count && !*(bool *)has_suspect; i++)
        if (!volume_visit_children(span->block + i, note_child, has_suspect))
            return false;
    return true;
}

/* A file does not know its directories, so each directory is asked. The root is its own parent. */
static bool judge_directory(uint32_t directory)
{
    Inode inode;
    bool is_suspect = survey_suspects(directory);
    if (!is_suspect && (!volume_read_inode(directory, &inode) ||
                        !volume_visit_spans(&inode, note_children, &is_suspect)))
        return false;

    for (; is_suspect; is_suspect = !survey_suspects(directory)) {
        bitmap_fill(survey.suspects, directory, 1, true);
        if (!volume_find_parent(directory, &directory))
            return false;
    }
    return true;
}

bool survey_run(const BlockRun *runs, size_t count)
{
    uint64_t bits = (uint64_t)volume_count_inodes() + 1;
    survey.runs = runs;
    survey.count = count;
    survey.suspects = calloc(1, bitmap_bytes(bits));
    survey.directories = calloc(1, bitmap_bytes(bits));
    if (!survey.suspects || !survey.directories || !volume_visit_inodes(judge_inode, NULL))
        return false;

    FOR_EACH_RUN (first, end, survey.directories, bits, true)
        for (uint64_t directory = first; directory < end; directory++)
            if (!judge_directory((uint32_t)directory))
                return false;
    return true;
}
