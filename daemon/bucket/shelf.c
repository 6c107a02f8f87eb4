#include "daemon/bucket/shelf.h"

#include "daemon/parcel/codec.h"
#include "daemon/util/json.h"
#include "daemon/util/random.h"
#include "daemon/util/text.h"

#include <sodium.h>

#define OBJECT_MAGIC "CAIRNOBJ"
#define OBJECT_VERSION 1
#define MAX_JSON_BYTES (128U << 20)
#define SHORTEST_BLOB_NAME 18
#define KEY_BYTES crypto_aead_xchacha20poly1305_ietf_KEYBYTES

/* A zstd frame follows it. If sealed, that is encrypted, and bound to the object's place. */
typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t is_sealed;
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    uint8_t tag[crypto_aead_xchacha20poly1305_ietf_ABYTES];
} ObjectHeader;

struct Shelf {
    S3 *s3;
    char *prefix;
    bool seals;
    uint8_t key[KEY_BYTES];
    char *realm;
    uint64_t bytes_put; /* both atomic */
    uint64_t bytes_got;
};

static uint8_t operator_key[KEY_BYTES];

static bool read_operator_key(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error)) {
        g_prefix_error(error, "bucket-key: ");
        return false;
    }

    size_t size = 0;
    const char *digits = text_skip_mark(text, strlen(text));
    return (sodium_hex2bin(operator_key, sizeof operator_key, digits, strlen(digits), " \t\r\n",
                           &size, NULL) == 0 &&
            size == sizeof operator_key) ||
           fail(error, ERROR_INVALID_REQUEST,
                "bucket-key must be a file of 64 hexadecimal digits, as from 'openssl rand -hex "
                "32'");
}

bool shelves_init(const Config *config, GError **error)
{
    if (!config->bucket_url)
        return true;

    s3_init();
    if (sodium_init() < 0)
        return fail(error, ERROR_INTERNAL, "libsodium cannot start");
    g_autoptr(S3) s3 = s3_open(config, (Permit){ NULL }, error);
    return s3 && (!config->bucket_key || read_operator_key(config->bucket_key, error));
}

bool bucket_is_set(const Config *config, GError **error)
{
    return config->bucket_url || fail(error, ERROR_INVALID_STATE,
                                      "this host has no bucket; its operator can set bucket-url");
}

Shelf *shelf_open(const Config *config, const char *workspace, Permit permit, GError **error)
{
    S3 *s3 = bucket_is_set(config, error) ? s3_open(config, permit, error) : NULL;
    if (!s3)
        return NULL;

    Shelf *shelf = g_new(Shelf, 1);
    *shelf = (Shelf){ s3, g_strdup_printf("%s/%s/", config->bucket_prefix, workspace),
                      config->bucket_key != NULL };
    crypto_generichash(shelf->key, sizeof shelf->key, (const uint8_t *)workspace, strlen(workspace),
                       operator_key, sizeof operator_key);
    shelf->realm =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, shelf->key, sizeof shelf->key, "realm", -1);
    return shelf;
}

void shelf_close(Shelf *shelf)
{
    s3_close(shelf->s3);
    g_free(shelf->prefix);
    g_free(shelf->realm);
    g_free(shelf);
}

const char *shelf_realm(const Shelf *shelf)
{
    return shelf->realm;
}

uint64_t shelf_bytes_put(Shelf *shelf)
{
    return __atomic_load_n(&shelf->bytes_put, __ATOMIC_RELAXED);
}

uint64_t shelf_bytes_got(Shelf *shelf)
{
    return __atomic_load_n(&shelf->bytes_got, __ATOMIC_RELAXED);
}

bool shelf_name_is_valid(const char *name)
{
    return *name && strlen(name) <= 64 && !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_-")];
}

static char *key_of(const Shelf *shelf, const char *folder, const char *name)
{
    return g_strconcat(shelf->prefix, folder, "/", name, NULL);
}

/* Within the shelf, so that the whole of it can be moved. */
static const char *place_of(const Shelf *shelf, const char *key)
{
    return key + strlen(shelf->prefix);
}

static GBytes *wrap(const Shelf *shelf, const char *key, GBytes *contents)
{
    ObjectHeader header = { OBJECT_MAGIC, OBJECT_VERSION, shelf->seals };
    GByteArray *object = codec_compress(contents, sizeof header);
    uint8_t *frame = object->data + sizeof header;
    const char *place = place_of(shelf, key);
    if (shelf->seals) {
        randombytes_buf(header.nonce, sizeof header.nonce);
        crypto_aead_xchacha20poly1305_ietf_encrypt_detached(
            frame, header.tag, NULL, frame, object->len - sizeof header, (const uint8_t *)place,
            strlen(place), NULL, header.nonce, shelf->key);
    }
    memcpy(object->data, &header, sizeof header);
    return g_byte_array_free_to_bytes(object);
}

char *shelf_put(Shelf *shelf, const char *folder, const char *name, GBytes *contents,
                GError **error)
{
    g_autofree char *key = key_of(shelf, folder, name);
    g_autoptr(GBytes) object = wrap(shelf, key, contents);
    g_autofree char *sha256 = sha256_hex(object);
    __atomic_add_fetch(&shelf->bytes_put, g_bytes_get_size(object), __ATOMIC_RELAXED);
    return s3_put(shelf->s3, key, object, sha256, error) ? g_steal_pointer(&sha256) : NULL;
}

/* A list of blobs may be of any length, but each of its values is a long one. */
static size_t max_values_in(GBytes *text)
{
    return JSON_MAX_VALUES + g_bytes_get_size(text) / SHORTEST_BLOB_NAME;
}

bool shelf_put_json(Shelf *shelf, const char *folder, const char *name, const json_t *json,
                    GError **error)
{
    g_autoptr(GBytes) text = json_to_bytes(json);
    size_t size = g_bytes_get_size(text);
    if (size > MAX_JSON_BYTES ||
        json_count_values(g_bytes_get_data(text, NULL), size) > max_values_in(text))
        return fail(error, ERROR_TOO_LARGE, "the bucket's object %s/%s would list too many blobs",
                    folder, name);

    g_autofree char *sha256 = shelf_put(shelf, folder, name, text, error);
    return sha256 != NULL;
}

/* Decrypts in place. Gives what is wrong, or NULL. */
static const char *unseal(const Shelf *shelf, const char *key, GByteArray *object)
{
    const ObjectHeader *header = (const void *)object->data;
    if (object->len < sizeof *header ||
        memcmp(header->magic, OBJECT_MAGIC, sizeof header->magic) != 0)
        return "is damaged";
    if (header->version != OBJECT_VERSION)
        return "comes from a newer version of Cairn";
    if (header->is_sealed != shelf->seals)
        return shelf->seals ? "is not encrypted, and this host has a bucket-key"
                            : "is encrypted, and this host has no bucket-key";

    uint8_t *frame = object->data + sizeof *header;
    const char *place = place_of(shelf, key);
    return shelf->seals &&
                   crypto_aead_xchacha20poly1305_ietf_decrypt_detached(
                       frame, NULL, frame, object->len - sizeof *header, header->tag,
                       (const uint8_t *)place, strlen(place), header->nonce, shelf->key) != 0
               ? "is damaged, or has another bucket-key than this host's"
               : NULL;
}

static void fail_object(GError **error, const char *key, const char *problem)
{
    fail(error, ERROR_UNREADABLE, "the bucket's object %s %s", key,
         problem ? problem : "is damaged");
}

GBytes *shelf_get(Shelf *shelf, const char *folder, const char *name, const char *sha256,
                  size_t max_size, GError **error)
{
    g_autofree char *key = key_of(shelf, folder, name);
    GBytes *fetched = s3_get(shelf->s3, key, sizeof(ObjectHeader) + codec_bound(max_size), error);
    if (!fetched)
        return NULL;

    g_autofree char *digest = sha256 ? sha256_hex(fetched) : NULL;
    g_autoptr(GByteArray) object = g_bytes_unref_to_array(fetched);
    __atomic_add_fetch(&shelf->bytes_got, object->len, __ATOMIC_RELAXED);
    const char *problem =
        g_strcmp0(digest, sha256) == 0 ? unseal(shelf, key, object) : "is damaged";
    GBytes *contents = problem ? NULL
                               : codec_expand(object->data + sizeof(ObjectHeader),
                                              object->len - sizeof(ObjectHeader), max_size);
    if (!contents)
        fail_object(error, key, problem);
    return contents;
}

json_t *shelf_get_json(Shelf *shelf, const char *folder, const char *name, GError **error)
{
    g_autofree char *key = key_of(shelf, folder, name);
    g_autoptr(GBytes) text = shelf_get(shelf, folder, name, NULL, MAX_JSON_BYTES, error);
    g_autoptr(GError) problem = NULL;
    json_t *json = text ? json_from_bytes(text, max_values_in(text), &problem) : NULL;
    if (problem)
        fail_object(error, key, problem->message);
    return json;
}

bool shelf_has(Shelf *shelf, const char *folder, const char *name, bool *exists, GError **error)
{
    g_autofree char *key = key_of(shelf, folder, name);
    GError *failure = NULL;
    *exists = s3_head(shelf->s3, key, &failure);
    return error_forgive(failure, ERROR_NOT_FOUND, error);
}

bool shelf_delete(Shelf *shelf, const char *folder, const char *name, GError **error)
{
    g_autofree char *key = key_of(shelf, folder, name);
    GError *failure = NULL;
    s3_delete(shelf->s3, key, &failure);
    return error_forgive(failure, ERROR_NOT_FOUND, error);
}

static bool is_snapshot_id(const char *name)
{
    return id_is_valid(name, "snp_");
}

GArray *shelf_list(Shelf *shelf, const char *folder, const char *after, guint limit, GError **error)
{
    g_autofree char *prefix = key_of(shelf, folder, "");
    NameFilter is_ours = g_str_equal(folder, SHELF_RECORDS) ? is_snapshot_id : shelf_name_is_valid;
    return s3_list(shelf->s3, prefix, is_ours, after, limit, error);
}

GArray *shelf_list_blobs(Shelf *shelf, const char *start, guint limit, GError **error)
{
    g_autofree char *prefix = key_of(shelf, SHELF_BLOBS, start);
    return s3_list(shelf->s3, prefix, shelf_name_is_valid, NULL, limit, error);
}
