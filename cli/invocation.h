/* One run of the program: its parsed command line, and what a handler needs to act on it. */
#pragma once

#include "cli/client.h"
#include "cli/commands.h"

/* As env(1) has it, so that a caller can tell our failure from the command's. */
#define EXIT_NOT_THE_PROGRAM 125

struct Invocation {
    GString *words;            /* those that name the command, or a group of commands */
    const Subcommand *command; /* NULL if they name none */
    GPtrArray *operands;
    GPtrArray *values[N_OPTIONS];
    Client *client;
    int exit_code; /* if the handler succeeds */
};

/* A mistake in the command line is ERROR_BAD_REQUEST. Keeps pointers into `argv`. */
bool invocation_parse(Invocation *call, int argc, char **argv, GError **error);
void invocation_clear(Invocation *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

/* Says which operands the command takes, and gives false. */
bool invocation_refuse_operands(const Invocation *call, GError **error);

/* Both give NULL for one that is absent. A flag's value is "", and a later value wins. */
const char *invocation_operand(const Invocation *call, guint index);
const char *invocation_option(const Invocation *call, OptionId option);

/* For a query: "true" if the flag was given, and else NULL. */
const char *invocation_flag(const Invocation *call, OptionId option);

/* Both leave the result alone if the option is absent, and never make it 0. */
bool invocation_number(const Invocation *call, OptionId option, gint64 *number, GError **error);
bool invocation_seconds(const Invocation *call, OptionId option, gint64 *seconds, GError **error);

/* Adds the option's values, each KEY=VALUE, to a JSON array. */
bool invocation_pairs(const Invocation *call, OptionId option, json_t *array, GError **error);

/* Refuses the two options together. */
bool invocation_excludes(const Invocation *call, OptionId one, OptionId other, GError **error);

/* Says that the option must be `wanted` and not `given`, and gives false. */
bool option_refuse(OptionId option, const char *wanted, const char *given, GError **error);

/* Prints `reply` if --json was given, and gives whether it was. */
bool invocation_print_json(const Invocation *call, const json_t *reply);

/* For a record that is gone: prints "ID is FATE", or with --json an object with the id. */
void invocation_announce_end(const Invocation *call, const char *id, const char *fate);

/* Prints the id of a new record, or with --json all of it. Gives false if it is NULL. */
bool invocation_announce(const Invocation *call, const json_t *record);
