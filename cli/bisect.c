/* Each try runs in a fork of one snapshot. Signals are held throughout, and only cut the command
 * short, so that the fork is always deleted. */
#include "cli/body.h"
#include "cli/history.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/sandboxes.h"
#include "cli/signals.h"

#include <stdlib.h>

#define EXIT_UNTESTABLE 125 /* as for git bisect run */
#define LONGEST_RUN_S (24 * 60 * 60)
#define SHOWN_LINES 10

/* Should this program be killed outright, its fork at least gives its memory back. */
#define ABANDONED_AFTER_S 300

typedef enum {
    PASSES,
    FAILS,
    UNTESTABLE,
} Verdict;

static const char *const verdicts[] = { "passes", "fails", "cannot be tested" };

typedef struct {
    Client *client;
    json_t *fork; /* the bodies of the two calls */
    json_t *command;
    json_t *line; /* the snapshots that may hold the answer, newest first */
    json_t *tries;

    json_t *failing; /* the oldest known to fail, and the newest known to pass */
    json_t *passing;
    json_t *failure; /* how the command ended in the first */
} Search;

static void search_clear(Search *search)
{
    json_decref(search->fork);
    json_decref(search->command);
    json_decref(search->line);
    json_decref(search->tries);
    json_decref(search->failure);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* What an inherited schedule takes of the fork must not outlive it in the bucket. */
static json_t *new_fork_body(void)
{
    return json_pack("{s:s, s:i, s:b}", "name", "bisect", "idle_stop_seconds", ABANDONED_AFTER_S,
                     "auto_push", false);
}

static bool read_options(Search *search, const Invocation *call, GError **error)
{
    gint64 seconds = LONGEST_RUN_S;
    if (!invocation_seconds(call, OPTION_TIMEOUT, &seconds, error))
        return false;
    json_object_set_new(search->command, "timeout_ms", json_integer(seconds * 1000));
    return body_set_command(search->command, call, error) &&
           body_set_option(search->fork, call, OPTION_NETWORK, error);
}

/* Leaves `*snapshot` alone if the option is absent. */
static bool find_bound(const Invocation *call, const History *history, OptionId option,
                       json_t **snapshot, GError **error)
{
    const char *text = invocation_option(call, option);
    if (!text)
        return true;
    g_autofree char *id =
        resolve_snapshot(call->client, record_text(history->sandbox, "id"), text, error);
    if (id)
        *snapshot = history_find(history, id);
    return id != NULL;
}

static bool trace_line(Search *search, const Invocation *call, const History *history,
                       GError **error)
{
    json_t *newest = history_head(history);
    json_t *oldest = NULL;
    if (!find_bound(call, history, OPTION_BAD, &newest, error) ||
        !find_bound(call, history, OPTION_GOOD, &oldest, error))
        return false;
    if (!newest)
        return fail(error, ERROR_INVALID_STATE,
                    "the sandbox descends from none of its snapshots, so there is none to try");

    for (json_t *at = newest; at; at = history_parent(history, at)) {
        json_array_append(search->line, at);
        if (at == oldest)
            return true;
    }
    return !oldest || fail(error, ERROR_INVALID_REQUEST,
                           "'%s' does not descend from '%s'; see 'cairn snapshot tree'",
                           record_text(newest, "name"), record_text(oldest, "name"));
}

/* `*result` stays NULL if the snapshot is damaged, or has been deleted meanwhile. */
static bool run_in_fork(Search *search, const json_t *snapshot, json_t **result, GError **error)
{
    if (*record_text(snapshot, "damage"))
        return true;

    g_autoptr(GError) failure = NULL;
    json_object_set(search->fork, "snapshot_id", json_object_get(snapshot, "id"));
    json_auto_t *fork = client_send(
        search->client, &(Request){ "POST", "/v1/sandboxes", search->fork, "Forking" }, &failure);
    if (error_is(failure, ERROR_NOT_FOUND))
        return true;
    if (!fork) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }

    const char *id = record_text(fork, "id");
    g_autofree char *doing = g_strdup_printf("Trying '%s'", record_text(snapshot, "name"));
    Request request = { "POST", "/exec", search->command, doing, .yields_to_signals = true };
    *result = sandbox_send(search->client, id, request, error);
    bool is_gone = sandbox_discard(search->client, id);
    return *result &&
           (is_gone || fail(error, ERROR_INTERNAL, "stopped, so as to leave no more forks"));
}

static Verdict judge(const json_t *result)
{
    json_int_t code = record_number(result, "exit_code");
    return !result || code == EXIT_UNTESTABLE ? UNTESTABLE : code ? FAILS : PASSES;
}

static char *describe_end(const json_t *result)
{
    if (!result)
        return g_strdup("it is damaged or deleted");
    if (record_flag(result, "timed_out"))
        return g_strdup("timed out");
    if (*record_text(result, "signal"))
        return g_strconcat("signal ", record_text(result, "signal"), NULL);
    return g_strdup_printf("exit code %lld", record_number(result, "exit_code"));
}

/* Takes out of the line the snapshot at `index`, and all that its verdict rules out. */
static void narrow(Search *search, size_t index, Verdict verdict)
{
    json_t *rest = json_array();
    for (size_t i = 0; i < json_array_size(search->line); i++)
        if ((i < index && verdict != FAILS) || (i > index && verdict != PASSES))
            json_array_append(rest, json_array_get(search->line, i));
    json_decref(search->line);
    search->line = rest;
}

static bool try_snapshot(Search *search, size_t index, GError **error)
{
    json_t *snapshot = json_array_get(search->line, index);
    json_auto_t *result = NULL;
    signals_hold();
    bool ran = run_in_fork(search, snapshot, &result, error);
    signals_release();
    if (!ran)
        return false;

    Verdict verdict = judge(result);
    g_autofree char *end = describe_end(result);
    output_notice("'%s' %s (%s)", record_text(snapshot, "name"), verdicts[verdict], end);
    json_array_append_new(search->tries,
                          json_pack("{s:s, s:O?}", "snapshot_id", record_text(snapshot, "id"),
                                    "exit_code", json_object_get(result, "exit_code")));
    if (verdict == PASSES)
        search->passing = snapshot;
    if (verdict == FAILS) {
        search->failing = snapshot;
        json_decref(search->failure);
        search->failure = json_incref(result);
    }
    narrow(search, index, verdict);
    return true;
}

static void show_last_lines(const char *output)
{
    g_autofree char *text = g_strchomp(g_strdup(output));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint count = g_strv_length(lines);
    for (guint i = count - MIN(count, SHOWN_LINES); i < count; i++)
        output_notice("| %s", lines[i]);
}

/* Those between the two that could not be tested; the failure may have begun in any of them. */
static json_t *list_untested(const Search *search, const History *history)
{
    json_t *ids = json_array();
    for (const json_t *at = history_parent(history, search->failing);
         search->passing && at && at != search->passing; at = history_parent(history, at))
        json_array_append(ids, json_object_get(at, "id"));
    return ids;
}

static bool explain(const Search *search, size_t n_untested, GError **error)
{
    const char *failing = record_text(search->failing, "name");
    const char *passing = record_text(search->passing, "name");
    show_last_lines(record_text(search->failure, "stdout"));
    show_last_lines(record_text(search->failure, "stderr"));
    if (!search->failing && !search->passing)
        return fail(error, ERROR_NOT_FOUND, "no snapshot could be tested");
    if (!search->failing)
        return fail(error, ERROR_NOT_FOUND,
                    "the command fails nowhere: it passes in '%s', the newest that can be tested",
                    passing);
    if (!search->passing)
        return fail(error, ERROR_NOT_FOUND,
                    "the command fails everywhere: even in '%s', the oldest that can be tested",
                    failing);

    output_notice("the command last passes in '%s', and first fails in '%s'", passing, failing);
    if (n_untested)
        output_notice("it may begin to fail earlier: %zu between them could not be tested",
                      n_untested);
    output_notice("to see what changed: cairn snapshot diff %s %s",
                  record_text(search->passing, "id"), record_text(search->failing, "id"));
    output_line("%s", record_text(search->failing, "id"));
    return true;
}

static bool conclude(Invocation *call, const Search *search, const History *history, GError **error)
{
    json_t *untested = list_untested(search, history);
    json_auto_t *whole =
        json_pack("{s:O?, s:O?, s:o, s:O}", "first_failing", search->failing, "last_passing",
                  search->passing, "untested", untested, "tries", search->tries);
    call->exit_code = search->failing && search->passing ? EXIT_SUCCESS : EXIT_FAILURE;
    return invocation_print_json(call, whole) || explain(search, json_array_size(untested), error);
}

bool handle_snapshot_bisect(Invocation *call, GError **error)
{
    g_auto(History) history = { 0 };
    g_auto(Search) search = {
        .client = call->client,
        .fork = new_fork_body(),
        .command = json_object(),
        .line = json_array(),
        .tries = json_array(),
    };
    if (!read_options(&search, call, error) ||
        !history_read(&history, call->client, invocation_operand(call, 0), error) ||
        !trace_line(&search, call, &history, error))
        return false;

    /* The newest first: if the command passes there, nothing is broken. */
    for (size_t left; (left = json_array_size(search.line));)
        if (!try_snapshot(&search, search.failing ? left / 2 : 0, error))
            return false;
    return conclude(call, &search, &history, error);
}
