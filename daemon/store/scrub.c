/* A scrub runs beside collection and does not ask which slots are alive. It finds dead ones bad,
 * which is harmless: a slot never comes back to life, so no checkpoint will lead to them. */
#include "daemon/store/scrub.h"

#include "daemon/store/mark.h"
#include "daemon/store/pack.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BATCH_PAGES 256

typedef struct {
    Store *store;
    ScrubPacer pace;
    void *context;
    char *batch;
} Scrub;

static void check_batch(Scrub *scrub, Pack *pack, int fd, uint64_t first, uint64_t count,
                        uint64_t *sound)
{
    Checksum checksums[BATCH_PAGES];
    if (pack_read_checksums(pack, first, count, checksums, NULL) &&
        io_read_at(fd, scrub->batch, count * PAGE_BYTES, first * PAGE_BYTES)) {
        for (uint64_t i = 0; i < count; i++)
            bitmap_fill(sound, first + i, 1,
                        XXH128_isEqual(checksums[i],
                                       page_checksum(scrub->store, scrub->batch + i * PAGE_BYTES)));
        return;
    }

    /* One bad sector must not condemn its neighbours. */
    for (uint64_t i = 0; count > 1 && i < count; i++)
        check_batch(scrub, pack, fd, first + i, 1, sound);
}

static bool find_sound_slots(Scrub *scrub, Pack *pack, uint64_t *sound, GError **error)
{
    auto_fd int fd = store_open_pack(scrub->store, pack->id, NULL);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "cannot open pack %08" PRIx32, pack->id);

    /* A filesystem that refuses O_DIRECT has only its cache to show. */
    fcntl(fd, F_SETFL, O_DIRECT);
    posix_fadvise(fd, (off_t)(pack->slots * PAGE_BYTES), 0, POSIX_FADV_DONTNEED);

    for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0 && at / PAGE_BYTES < pack->slots;) {
        uint64_t first = at / PAGE_BYTES;
        uint64_t count = MIN(pack->slots - first, BATCH_PAGES);
        check_batch(scrub, pack, fd, first, count, sound);
        if (!scrub->pace(scrub->context, count * PAGE_BYTES, error))
            return false;
        at = (off_t)((first + count) * PAGE_BYTES);
    }
    return true;
}

/* The file may have been replaced by a sound copy. */
static void close_cached(Store *store, PackId id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_remove(store->open_packs, GUINT_TO_POINTER(id));
}

static void record_verdict(Store *store, PackId id, const uint64_t *sound, uint64_t slots)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    g_hash_table_remove(store->open_packs, GUINT_TO_POINTER(id));
    g_hash_table_remove(store->suspects, GUINT_TO_POINTER(id));
    g_hash_table_add(store->scrubbed, GUINT_TO_POINTER(id));
    slots_forget(store->verified_data, id);
    FOR_EACH_RUN (first, end, sound, slots, true)
        slots_add(store->verified_data, page_ref(id, (uint32_t)first), end - first);
}

static bool scrub_pack(Scrub *scrub, PackId id, GError **error)
{
    close_cached(scrub->store, id);
    GError *failure = NULL;
    g_autoptr(Pack) pack = pack_open(scrub->store, id, &failure);
    if (!error_forgive(failure, ERROR_DAMAGED, error))
        return false;

    uint64_t slots = pack ? pack->slots : 0;
    g_autofree uint64_t *sound = g_malloc0(bitmap_bytes(slots));
    if (pack && !find_sound_slots(scrub, pack, sound, error))
        return false;
    record_verdict(scrub->store, id, sound, slots);
    return true;
}

static GArray *list_suspects(Store *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    return pack_ids_of(store->suspects);
}

/* Verdicts on packs that are gone, whether collected or lost, are dropped here. */
static GArray *list_finished(Store *store, GError **error)
{
    GArray *packs = pack_list(store, error);
    if (!packs)
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    pack_list_drop_unfinished(store, packs);
    g_hash_table_remove_all(store->scrubbed);
    g_hash_table_remove_all(store->open_packs);
    return packs;
}

bool store_has_suspects(Store *store)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&store->lock);
    return g_hash_table_size(store->suspects) != 0;
}

bool store_scrub(Store *store, ScrubScope scope, ScrubPacer pace, void *context, GError **error)
{
    g_autoptr(GArray) packs =
        scope == SCRUB_ALL ? list_finished(store, error) : list_suspects(store);
    Scrub scrub = { store, pace, context, g_aligned_alloc(BATCH_PAGES, PAGE_BYTES, PAGE_BYTES) };
    bool done = packs != NULL;
    for (guint i = 0; done && i < packs->len; i++)
        done = scrub_pack(&scrub, g_array_index(packs, PackId, i), error);
    g_aligned_free(scrub.batch);
    return done;
}

struct Survey {
    MapVisitor visitor;
    StorePin *store;
    SlotSet *sound;    /* nodes, each with all that lies beneath it */
    GHashTable *found; /* the PackIds whose files open */
};

static bool is_sound(MapVisitor *visitor, PageRef node)
{
    return slots_has(((Survey *)visitor)->sound, node);
}

static void note_sound(MapVisitor *visitor, PageRef node)
{
    slots_add(((Survey *)visitor)->sound, node, 1);
}

static bool check_data(MapVisitor *visitor, PageRef first, uint64_t count, GError **error)
{
    Survey *survey = (Survey *)visitor;
    if (!store_check_slots(survey->store, first, count, error))
        return false;
    if (g_hash_table_contains(survey->found, GUINT_TO_POINTER(ref_pack(first))))
        return true;

    g_autoptr(Pack) pack = pack_open(survey->store, ref_pack(first), error);
    if (pack)
        g_hash_table_add(survey->found, GUINT_TO_POINTER(pack->id));
    else
        store_distrust_pack(survey->store, ref_pack(first));
    return pack != NULL;
}

Survey *survey_new(Store *store)
{
    Survey survey = { { is_sound, check_data, note_sound },
                      store_pin(store),
                      slots_new(),
                      g_hash_table_new(NULL, NULL) };
    return g_memdup2(&survey, sizeof survey);
}

void survey_free(Survey *survey)
{
    store_unpin(survey->store);
    slots_free(survey->sound);
    g_hash_table_unref(survey->found);
    g_free(survey);
}

bool survey_check(Survey *survey, CheckpointId id, GError **error)
{
    if (checkpoint_walk(survey->store, id, &survey->visitor, error))
        return true;

    /* So that checkpoint_verify meets the damage too. */
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&survey->store->lock);
    slots_clear(survey->store->verified_nodes);
    return false;
}
