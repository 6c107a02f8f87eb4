#include "cli/invocation.h"

#include "cli/output.h"
#include "cli/times.h"

#include <getopt.h>

/* What getopt_long gives. Unlike GOption, it can stop where the guest's command begins. */
#define GOT_OPERAND 1
#define GOT_FIRST_OPTION 256

static bool take_word(Invocation *call, char *word, GError **error)
{
    if (call->command) {
        g_ptr_array_add(call->operands, word);
        return true;
    }

    g_string_append_printf(call->words, "%s%s", call->words->len ? " " : "", word);
    for (const Subcommand *command = subcommands; command->name; command++)
        if (subcommand_begins_with(command, call->words->str)) {
            call->command = g_str_equal(command->name, call->words->str) ? command : NULL;
            return true;
        }
    return fail(error, ERROR_BAD_REQUEST, "there is no command '%s'; see 'cairn --help'",
                call->words->str);
}

static bool take(Invocation *call, int got, const char *word, GError **error)
{
    if (got == GOT_OPERAND)
        return take_word(call, optarg, error);
    if (got == ':')
        return fail(error, ERROR_BAD_REQUEST, "%s needs a value", word);
    if (got == '?')
        return fail(error, ERROR_BAD_REQUEST,
                    "there is no option %s; put -- before an operand that begins with -", word);
    for (int id = 0; id < N_OPTIONS; id++)
        if (got == GOT_FIRST_OPTION + id || got == options[id].letter)
            g_ptr_array_add(call->values[id], optarg ? optarg : "");
    return true;
}

static bool has_reached_program(const Invocation *call)
{
    guint position = call->command ? call->command->program_at : 0;
    return position && call->operands->len > position;
}

static bool read_arguments(Invocation *call, int argc, char **argv, GError **error)
{
    struct option known[N_OPTIONS + 1] = { 0 };
    g_autoptr(GString) letters = g_string_new("-:");
    for (int id = 0; id < N_OPTIONS; id++) {
        known[id] = (struct option){ .name = options[id].name,
                                     .has_arg = options[id].label ? required_argument : no_argument,
                                     .val = GOT_FIRST_OPTION + id };
        if (options[id].letter)
            g_string_append_printf(letters, "%c%s", options[id].letter,
                                   options[id].label ? ":" : "");
    }

    while (!has_reached_program(call)) {
        const char *word = argv[optind];
        int got = getopt_long(argc, argv, letters->str, known, NULL);
        if (got < 0)
            break;
        if (!take(call, got, word, error))
            return false;
    }
    while (optind < argc)
        if (!take_word(call, argv[optind++], error))
            return false;
    return true;
}

bool invocation_refuse_operands(const Invocation *call, GError **error)
{
    const Subcommand *command = call->command;
    return fail(error, ERROR_BAD_REQUEST, "%s takes %s; see 'cairn %s --help'", command->name,
                *command->operands ? command->operands : "only options", command->name);
}

static bool check(const Invocation *call, GError **error)
{
    const Subcommand *command = call->command;
    for (OptionId id = 0; id < N_OPTIONS; id++)
        if (call->values[id]->len && !subcommand_takes(command, id))
            return fail(error, ERROR_BAD_REQUEST, "%s does not take --%s", command->name,
                        options[id].name);

    guint count = call->operands->len;
    return (count >= command->min_operands && count <= command->max_operands) ||
           invocation_refuse_operands(call, error);
}

bool invocation_parse(Invocation *call, int argc, char **argv, GError **error)
{
    *call = (Invocation){ .words = g_string_new(NULL), .operands = g_ptr_array_new() };
    for (OptionId id = 0; id < N_OPTIONS; id++)
        call->values[id] = g_ptr_array_new();

    if (!read_arguments(call, argc, argv, error))
        return false;
    call->client = client_new(invocation_option(call, OPTION_STATE_DIR));
    return !call->command || invocation_option(call, OPTION_HELP) ||
           invocation_option(call, OPTION_VERSION) || check(call, error);
}

void invocation_clear(Invocation *call)
{
    g_string_free(call->words, TRUE);
    g_ptr_array_unref(call->operands);
    for (OptionId id = 0; id < N_OPTIONS; id++)
        g_ptr_array_unref(call->values[id]);
    g_clear_pointer(&call->client, client_free);
}

const char *invocation_operand(const Invocation *call, guint index)
{
    return index < call->operands->len ? call->operands->pdata[index] : NULL;
}

const char *invocation_option(const Invocation *call, OptionId option)
{
    const GPtrArray *values = call->values[option];
    return values->len ? values->pdata[values->len - 1] : NULL;
}

const char *invocation_flag(const Invocation *call, OptionId option)
{
    return invocation_option(call, option) ? "true" : NULL;
}

bool invocation_excludes(const Invocation *call, OptionId one, OptionId other, GError **error)
{
    return !invocation_option(call, one) || !invocation_option(call, other) ||
           fail(error, ERROR_BAD_REQUEST, "give --%s or --%s, not both", options[one].name,
                options[other].name);
}

bool option_refuse(OptionId option, const char *wanted, const char *given, GError **error)
{
    return fail(error, ERROR_BAD_REQUEST, "--%s must be %s, not '%s'", options[option].name, wanted,
                given);
}

bool invocation_number(const Invocation *call, OptionId option, gint64 *number, GError **error)
{
    const char *text = invocation_option(call, option);
    return !text || g_ascii_string_to_signed(text, 10, 1, G_MAXINT32, number, NULL) ||
           option_refuse(option, "a whole number from 1 to 2147483647", text, error);
}

bool invocation_seconds(const Invocation *call, OptionId option, gint64 *seconds, GError **error)
{
    const char *text = invocation_option(call, option);
    return !text || (*seconds = duration_parse(text)) ||
           option_refuse(option, "a duration, such as 90s, 15m, 2h or 7d", text, error);
}

bool invocation_pairs(const Invocation *call, OptionId option, json_t *array, GError **error)
{
    const GPtrArray *pairs = call->values[option];
    for (guint i = 0; i < pairs->len; i++) {
        const char *pair = pairs->pdata[i];
        if (*pair == '=' || !strchr(pair, '=') ||
            json_array_append_new(array, json_string(pair)) < 0)
            return option_refuse(option, "KEY=VALUE in UTF-8", pair, error);
    }
    return true;
}

bool invocation_print_json(const Invocation *call, const json_t *reply)
{
    if (!invocation_option(call, OPTION_JSON))
        return false;
    output_erase_transient();
    json_dumpf(reply, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    putchar('\n');
    return true;
}

bool invocation_announce(const Invocation *call, const json_t *record)
{
    if (record && !invocation_print_json(call, record))
        output_line("%s", record_text(record, "id"));
    return record != NULL;
}

void invocation_announce_end(const Invocation *call, const char *id, const char *fate)
{
    json_auto_t *record = json_pack("{s:s}", "id", id);
    if (!invocation_print_json(call, record))
        output_line("%s is %s", id, fate);
}
