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

/* Both give NULL for one that is absent. A flag's value is "", and a later value wins. */
const char *invocation_operand(const Invocation *call, guint index);
const char *invocation_option(const Invocation *call, OptionId option);

/* Each sets a field of a request's body, unless there is nothing to set it to. */
bool body_set_text(json_t *body, const char *field, const char *text, GError **error);
bool body_set_number(json_t *body, const char *field, const Invocation *call, OptionId option,
                     GError **error);

/* Sets cwd and env, from the options. */
bool body_set_session(json_t *body, const Invocation *call, GError **error);

/* Adds the values of --env to a JSON array. */
bool invocation_add_environment(const Invocation *call, json_t *array, GError **error);

/* Prints `reply` if --json was given, and gives whether it was. */
bool invocation_print_json(const Invocation *call, const json_t *reply);
