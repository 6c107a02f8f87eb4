#include "daemon/parcel/assembly.h"

#include "daemon/store/map.h"
#include "daemon/store/writer.h"

/* A writer keeps a checksum for each page, and may keep a map's leaf for each run. */
#define MAX_PAGES_IN_WRITER (1U << 19)
#define MAX_RUNS_IN_MEMORY 8192

struct Assembly {
    Store *store;
    const Description *description;
    Layout *layout;
    bool with_ram;

    CheckpointWriter *writer; /* NULL just after a save */
    guint runs;               /* in the writer, like `pages` */
    guint pages;
    Checkpoint *saved;
    GArray *unsaved_blobs;
    uint64_t added;
};

static bool is_wanted(const Assembly *assembly, Part part)
{
    return assembly->with_ram || (part != PART_RAM && part != PART_DEVICES);
}

static void drop_unwanted_pieces(const Assembly *assembly)
{
    GArray *pieces = assembly->layout->pieces;
    guint kept = 0;
    for (guint i = 0; i < pieces->len; i++)
        if (is_wanted(assembly, g_array_index(pieces, Piece, i).run.part))
            g_array_index(pieces, Piece, kept++) = g_array_index(pieces, Piece, i);
    g_array_set_size(pieces, kept);
}

Assembly *assembly_new(Store *store, const Description *description, GBytes *layout, bool with_ram,
                       GError **error)
{
    Assembly assembly = { store, description,
                          layout_decode(layout, description->blobs, description->part_bytes, error),
                          with_ram };
    if (!assembly.layout)
        return NULL;
    drop_unwanted_pieces(&assembly);
    assembly.unsaved_blobs = g_array_new(FALSE, FALSE, sizeof(guint));
    return g_memdup2(&assembly, sizeof assembly);
}

void assembly_free(Assembly *assembly)
{
    g_clear_pointer(&assembly->writer, writer_free);
    g_clear_pointer(&assembly->saved, checkpoint_release);
    g_array_unref(assembly->unsaved_blobs);
    layout_free(assembly->layout);
    g_free(assembly);
}

static bool begin_writing(Assembly *assembly, GError **error)
{
    if (assembly->writer)
        return true;
    if (!(assembly->writer = writer_new(assembly->store, assembly->saved, error)))
        return false;

    for (Part part = 0; part < PART_COUNT; part++)
        if (is_wanted(assembly, part))
            writer_set_size(assembly->writer, part, assembly->description->part_bytes[part]);
    return true;
}

static bool commit(Assembly *assembly, const char *machine, GError **error)
{
    uint64_t added = 0;
    Checkpoint *saved = begin_writing(assembly, error)
                            ? writer_finish(assembly->writer, machine, &added, error)
                            : NULL;
    g_clear_pointer(&assembly->writer, writer_free);
    if (!saved)
        return false;

    g_clear_pointer(&assembly->saved, checkpoint_release);
    assembly->saved = saved;
    assembly->added += added;
    assembly->runs = assembly->pages = 0;
    return true;
}

static bool make_room(Assembly *assembly, const Run *run, GError **error)
{
    bool is_full = assembly->runs == MAX_RUNS_IN_MEMORY || assembly->pages >= MAX_PAGES_IN_WRITER;
    if ((is_full && !commit(assembly, "", error)) || !begin_writing(assembly, error))
        return false;
    assembly->runs++;
    assembly->pages += run->count;
    return true;
}

bool assembly_put(Assembly *assembly, guint blob, GBytes *pages, GError **error)
{
    guint count;
    const Piece *pieces = layout_pieces(assembly->layout, blob, &count);
    for (guint piece = 0; piece < count; piece++) {
        const Run *run = &pieces[piece].run;
        const void *data =
            g_bytes_get_region(pages, PAGE_BYTES, run->position * PAGE_BYTES, run->count);
        if (!data)
            return fail(error, ERROR_INVALID_REQUEST, "the snapshot's blob %u is too short", blob);
        if (!make_room(assembly, run, error) ||
            !writer_put_pages(assembly->writer, run->part, run->page, run->count, data, error))
            return false;
    }
    g_array_append_val(assembly->unsaved_blobs, blob);
    return true;
}

static bool has_all(const Piece *pieces, guint count, const PageRef slots[BLOB_PAGES])
{
    for (guint piece = 0; piece < count; piece++)
        for (guint i = 0; i < pieces[piece].run.count; i++)
            if (!slots[pieces[piece].run.position + i])
                return false;
    return true;
}

bool assembly_link(Assembly *assembly, guint blob, const PageRef slots[BLOB_PAGES], bool *linked,
                   GError **error)
{
    guint count;
    const Piece *pieces = layout_pieces(assembly->layout, blob, &count);
    *linked = has_all(pieces, count, slots);

    for (guint piece = 0; *linked && piece < count; piece++) {
        const Run *run = &pieces[piece].run;
        if (!make_room(assembly, run, error))
            return false;
        for (guint i = 0; i < run->count; i++)
            if (!writer_share(assembly->writer, run->part,
                              &(Extent){ run->page + i, 1, slots[run->position + i] }, error))
                return false;
    }
    return true;
}

static bool locate_run(Map *map, const Run *run, GArray *placed, GError **error)
{
    Extent extent;
    for (uint16_t done = 0; done < run->count; done += extent.count) {
        if (!map_find(map, run->page + done, run->count - done, &extent, error))
            return false;
        Piece found = { { run->blob, run->position + done, (uint16_t)extent.count }, extent.ref };
        if (extent.ref)
            g_array_append_val(placed, found);
    }
    return true;
}

static bool locate_blob(const Assembly *assembly, guint blob, GArray *placed, GError **error)
{
    g_autoptr(Map) map = NULL;
    Part part = PART_COUNT;
    guint count;
    const Piece *pieces = layout_pieces(assembly->layout, blob, &count);
    for (guint piece = 0; piece < count; piece++) {
        const Run *run = &pieces[piece].run;
        if (run->part != part || piece % MAX_RUNS_IN_MEMORY == 0) {
            g_clear_pointer(&map, map_free);
            part = run->part;
            map =
                map_open(store_source(assembly->store), assembly->saved->manifest.parts[part].root);
        }
        if (!locate_run(map, run, placed, error))
            return false;
    }
    return true;
}

Checkpoint *assembly_save(Assembly *assembly, GArray *placed, GError **error)
{
    if (!commit(assembly, "", error))
        return NULL;
    for (guint i = 0; placed && i < assembly->unsaved_blobs->len; i++)
        if (!locate_blob(assembly, g_array_index(assembly->unsaved_blobs, guint, i), placed, error))
            return NULL;
    g_array_set_size(assembly->unsaved_blobs, 0);
    return checkpoint_ref(assembly->saved);
}

/* All sandboxes share one copy of each kernel, by that name. So a stranger's word will not do. */
Checkpoint *assembly_finish(Assembly *assembly, uint64_t *added, GError **error)
{
    g_autoptr(GBytes) kernel = checkpoint_read_all(assembly->saved, PART_KERNEL, error);
    g_autoptr(GBytes) initrd =
        kernel ? checkpoint_read_all(assembly->saved, PART_INITRD, error) : NULL;
    if (!initrd)
        return NULL;

    Machine machine = assembly->description->machine;
    g_autofree char *boot = machine_name_boot(kernel, initrd);
    g_strlcpy(machine.boot, boot, sizeof machine.boot);
    g_autofree char *described = machine_describe(&machine, assembly->description->responsive);
    if (!commit(assembly, described, error))
        return NULL;
    *added = assembly->added;
    return checkpoint_ref(assembly->saved);
}
