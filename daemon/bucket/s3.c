#include "daemon/bucket/s3.h"

#include "daemon/bucket/xml.h"
#include "daemon/util/io.h"
#include "daemon/util/text.h"

#include <curl/curl.h>

#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define MAX_TRIES 7
#define FIRST_DELAY (100 * G_TIME_SPAN_MILLISECOND)
#define CONNECT_TIMEOUT_S 10L
#define STALL_TIMEOUT_S 30L
#define MAX_XML_BYTES (16 * MIB)

struct S3 {
    const Config *config;
    Permit permit;
    char *key_id;
    char *secret;
    char *token;
    GAsyncQueue *idle; /* CURL handles, each with its connection */
};

typedef struct {
    const char *method;
    const char *key;
    const char *query; /* sorted and encoded, which the signature needs and libcurl does not do */
    GBytes *body;
    const char *sha256;
    size_t max_reply;
} Request;

typedef struct {
    const S3 *s3;
    const Request *request;
    GByteArray *body;
    long status;
    CURLcode outcome;
    char complaint[CURL_ERROR_SIZE];
} Reply;

void s3_init(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* As in a shell's variables or AWS's own credentials file, whose first profile counts. */
static char *find_credential(const char *text, const char *name)
{
    g_autofree char *pattern =
        g_strdup_printf("^[ \\t]*(?:export +)?aws_%s[ \\t]*=[ \\t]*[\"']?([^\\s\"']+)", name);
    g_auto(GStrv) found =
        g_regex_split_simple(pattern, text_skip_mark(text, strlen(text)),
                             G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    return g_strv_length(found) > 1 ? g_strdup(found[1]) : NULL;
}

S3 *s3_open(const Config *config, Permit permit, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(config->bucket_credentials, &text, NULL, error)) {
        g_prefix_error(error, "bucket-credentials: ");
        return NULL;
    }

    g_autoptr(S3) s3 = g_new(S3, 1);
    *s3 = (S3){ config,
                permit,
                find_credential(text, "access_key_id"),
                find_credential(text, "secret_access_key"),
                find_credential(text, "session_token"),
                g_async_queue_new_full(curl_easy_cleanup) };
    if (s3->key_id && s3->secret)
        return g_steal_pointer(&s3);
    fail(error, ERROR_INTERNAL,
         "bucket-credentials must have lines that set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return NULL;
}

void s3_close(S3 *s3)
{
    g_async_queue_unref(s3->idle);
    g_free(s3->key_id);
    g_free(s3->secret);
    g_free(s3->token);
    g_free(s3);
}

static size_t receive(char *data, size_t unit, size_t size, void *context)
{
    Reply *reply = context;
    if (reply->body->len + size > MAX(reply->request->max_reply, MAX_XML_BYTES))
        return 0;
    g_byte_array_append(reply->body, (guint8 *)data, (guint)size);
    return size;
}

static int check_permit(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    return !permit_holds(((Reply *)context)->s3->permit, NULL);
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *name,
                                     const char *value)
{
    g_autofree char *header = g_strdup_printf("%s: %s", name, value);
    return curl_slist_append(headers, header);
}

static void set_body(CURL *curl, GBytes *body)
{
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)(512 * KIB));

    /* libcurl 7.88 would sign the empty header that turns Expect off. */
    curl_easy_setopt(curl, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
}

static void perform(CURL *curl, Reply *reply)
{
    const S3 *s3 = reply->s3;
    const Request *request = reply->request;
    g_autofree char *url = g_strconcat(s3->config->bucket_url, "/", request->key,
                                       request->query ? "?" : "", request->query, NULL);
    g_autofree char *signing = g_strdup_printf("aws:amz:%s:s3", s3->config->bucket_region);
    struct curl_slist *headers =
        add_header(NULL, "x-amz-content-sha256", request->body ? request->sha256 : EMPTY_SHA256);
    if (s3->token)
        headers = add_header(headers, "x-amz-security-token", s3->token);
    if (request->body) {
        headers = add_header(headers, "Content-Type", "application/octet-stream");
        set_body(curl, request->body);
    }

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (g_str_equal(request->method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, signing);
    curl_easy_setopt(curl, CURLOPT_USERNAME, s3->key_id);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, s3->secret);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_permit);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, reply);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reply->complaint);

    reply->outcome = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
}

/* Sets `error`, and gives whether the same request may yet succeed. */
static bool judge_failure(const Reply *reply, GError **error)
{
    const Request *request = reply->request;
    const char *subject = *request->key ? request->key : "a list";
    if (reply->outcome != CURLE_OK) {
        fail(error, ERROR_NODE, "the bucket does not answer for %s: %s", subject,
             *reply->complaint ? reply->complaint : curl_easy_strerror(reply->outcome));
        return reply->outcome != CURLE_WRITE_ERROR &&
               reply->outcome != CURLE_PEER_FAILED_VERIFICATION;
    }

    g_autoptr(xmlDoc) document = xml_parse(reply->body->data, reply->body->len);
    g_autofree char *code = xml_text(xmlDocGetRootElement(document), "Code");
    g_autofree char *message = xml_text(xmlDocGetRootElement(document), "Message");
    bool is_missing = reply->status == 404 && *request->key && !g_str_equal(code, "NoSuchBucket");
    if (is_missing)
        fail(error, ERROR_NOT_FOUND, "the bucket's object %s is missing", subject);
    else
        fail(error, ERROR_NODE, "the bucket answers %s of %s with %ld %.64s: %.300s",
             request->method, subject, reply->status, code, message);
    return (reply->status >= 500 && reply->status != 501) || reply->status == 429 ||
           reply->status == 408 || g_str_equal(code, "RequestTimeout") ||
           g_str_equal(code, "OperationAborted");
}

static GBytes *send_request(S3 *s3, const Request *request, GError **error)
{
    for (int tries = 1; permit_holds(s3->permit, error); tries++) {
        g_autoptr(GByteArray) body = g_byte_array_new();
        Reply reply = { s3, request, body };
        CURL *curl = g_async_queue_try_pop(s3->idle);
        perform(curl = curl ? curl : curl_easy_init(), &reply);
        g_async_queue_push(s3->idle, curl);
        if (reply.outcome == CURLE_OK && reply.status / 100 == 2)
            return g_byte_array_free_to_bytes(g_steal_pointer(&body));

        g_autoptr(GError) failure = NULL;
        if (!judge_failure(&reply, &failure) || tries == MAX_TRIES) {
            g_propagate_error(error, g_steal_pointer(&failure));
            break;
        }

        /* At random, so that hosts that were turned away together do not return together. */
        g_usleep((gulong)((double)(FIRST_DELAY << (tries - 1)) * g_random_double_range(0.5, 1)));
    }
    return NULL;
}

static bool succeeds(S3 *s3, const Request *request, GError **error)
{
    g_autoptr(GBytes) reply = send_request(s3, request, error);
    return reply != NULL;
}

GBytes *s3_get(S3 *s3, const char *key, size_t max_size, GError **error)
{
    return send_request(s3, &(Request){ "GET", key, .max_reply = max_size }, error);
}

bool s3_head(S3 *s3, const char *key, GError **error)
{
    return succeeds(s3, &(Request){ "HEAD", key }, error);
}

bool s3_put(S3 *s3, const char *key, GBytes *body, const char *sha256, GError **error)
{
    return succeeds(s3, &(Request){ "PUT", key, NULL, body, sha256 }, error);
}

bool s3_delete(S3 *s3, const char *key, GError **error)
{
    return succeeds(s3, &(Request){ "DELETE", key }, error);
}

static void object_clear(gpointer data)
{
    S3Object *object = data;
    g_free(object->name);
    g_free(object->etag);
}

static bool add_object(GArray *objects, const xmlNode *contents, const char *prefix,
                       NameFilter is_wanted)
{
    g_autofree char *key = xml_text(contents, "Key");
    g_autofree char *modified = xml_text(contents, "LastModified");
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(modified, NULL);
    if (!time || !g_str_has_prefix(key, prefix))
        return false;

    if (!is_wanted(key + strlen(prefix)))
        return true;

    S3Object object = { g_strdup(key + strlen(prefix)), xml_text(contents, "ETag"),
                        g_date_time_to_unix(time) * G_USEC_PER_SEC };
    g_array_append_val(objects, object);
    return true;
}

/* Moves `*token` on; it is NULL after the last page. A list that is not whole must never pass for
 * whole, since what it lacks may be deleted. */
static bool read_page(GBytes *page, const char *prefix, NameFilter is_wanted, GArray *objects,
                      char **token, GError **error)
{
    g_autoptr(xmlDoc) document = xml_parse(g_bytes_get_data(page, NULL), g_bytes_get_size(page));
    const xmlNode *result = xmlDocGetRootElement(document);
    g_autofree char *truncated = xml_text(result, "IsTruncated");
    g_autofree char *next = xml_text(result, "NextContinuationToken");
    bool goes_on = g_str_equal(truncated, "true");
    bool sound = goes_on ? *next && g_strcmp0(next, *token) != 0 : g_str_equal(truncated, "false");
    for (const xmlNode *child = sound ? result->children : NULL; sound && child;
         child = child->next)
        sound = !xml_is(child, "Contents") || add_object(objects, child, prefix, is_wanted);

    g_free(*token);
    *token = goes_on ? g_steal_pointer(&next) : NULL;
    return sound || fail(error, ERROR_NODE, "the bucket's list of %s makes no sense", prefix);
}

static void add_parameter(GString *query, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
    g_string_append_uri_escaped(query, value, NULL, FALSE);
}

GArray *s3_list(S3 *s3, const char *prefix, NameFilter is_wanted, const char *after, guint limit,
                GError **error)
{
    g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(S3Object));
    g_array_set_clear_func(objects, object_clear);
    g_autofree char *start = after ? g_strconcat(prefix, after, NULL) : NULL;
    g_autofree char *token = NULL;
    do {
        guint wanted = limit ? MIN(limit - objects->len, S3_PAGE_KEYS) : S3_PAGE_KEYS;
        g_autofree char *count = g_strdup_printf("%u", wanted);
        g_autoptr(GString) query = g_string_new(NULL);
        add_parameter(query, "continuation-token", token);
        add_parameter(query, "list-type", "2");
        add_parameter(query, "max-keys", count);
        add_parameter(query, "prefix", prefix);
        add_parameter(query, "start-after", token ? NULL : start);

        g_autoptr(GBytes) page = send_request(s3, &(Request){ "GET", "", query->str }, error);
        if (!page || !read_page(page, prefix, is_wanted, objects, &token, error))
            return NULL;
    } while (token && (!limit || objects->len < limit));
    return g_steal_pointer(&objects);
}
