#pragma once

#include "cli/record.h"

typedef struct {
    const char *heading;
    const char *field;
    char *(*format)(json_int_t number);      /* if the field is a number */
    char *(*describe)(const json_t *record); /* in place of a field */
    bool is_optional;                        /* left out if all its cells are empty */
} Column;

/* A row for each object of the array `records`. `columns` ends with one that has no heading. */
void table_print(const Column *columns, const json_t *records);

/* For a cell that lists things: gives `text`, with a comma added unless it is empty. */
GString *table_next_item(GString *text);

char *table_format_count(json_int_t count);
char *table_format_bytes(json_int_t bytes);
