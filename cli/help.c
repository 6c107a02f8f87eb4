/* completion.bash reads this layout: an indent of two, then two spaces or more between columns. */
#include "cli/help.h"

#include <stdio.h>

static void print_options(const Subcommand *command)
{
    puts("\nOptions:");
    for (OptionId id = 0; id < N_OPTIONS; id++) {
        const Option *option = &options[id];
        g_autofree char *usage = g_strjoin(" ", option->name, option->label, NULL);
        if (subcommand_takes(command, id))
            printf("  --%-23s  %s\n", usage, option->help);
    }
}

void help_print_commands(const char *words)
{
    puts("Usage: cairn COMMAND [OPTION...] [OPERAND...]\n"
         "Snapshot, roll back and fork QEMU/KVM sandboxes.\n\nCommands:");
    for (const Subcommand *command = subcommands; command->name; command++)
        if (subcommand_begins_with(command, words))
            printf("  %-16s  %s\n", command->name, command->summary);
    print_options(NULL);
    puts("\nGive a sandbox or a snapshot by its id, the start of its id, or its name.\n"
         "For more, see 'cairn COMMAND --help' and 'man cairn'.");
}

void help_print_usage(const Subcommand *command)
{
    printf("Usage: cairn %s [OPTION...]%s%s\n%s.\n", command->name, *command->operands ? " " : "",
           command->operands, command->summary);
    print_options(command);
}
