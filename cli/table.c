#include "cli/table.h"

#include "cli/output.h"

#define GAP 2

GString *table_next_item(GString *text)
{
    return g_string_append(text, text->len ? ", " : "");
}

char *table_format_count(json_int_t count)
{
    return g_strdup_printf("%" JSON_INTEGER_FORMAT, count);
}

char *table_format_bytes(json_int_t bytes)
{
    /* GLib's space is a no-break one, which tools that split on blanks would not see. */
    g_autofree char *size = g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS);
    return g_utf8_normalize(size, -1, G_NORMALIZE_NFKC);
}

static char *format_cell(const Column *column, const json_t *record)
{
    if (column->format)
        return json_object_get(record, column->field)
                   ? column->format(record_number(record, column->field))
                   : g_strdup("");
    g_autofree char *text =
        column->describe ? column->describe(record) : record_bytes(record, column->field, NULL);
    return output_printable(text);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
    }
    return width;
}

void table_print(const Column *columns, const json_t *records)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    guint n_columns = 0;
    do
        g_ptr_array_add(cells, g_strdup(columns[n_columns].heading));
    while (columns[++n_columns].heading);
    for (size_t row = 0; row < json_array_size(records); row++)
        for (guint i = 0; i < n_columns; i++)
            g_ptr_array_add(cells, format_cell(&columns[i], json_array_get(records, row)));

    g_autofree int *widths = g_new0(int, n_columns);
    for (guint i = n_columns; i < cells->len; i++)
        widths[i % n_columns] = MAX(widths[i % n_columns], width_of(cells->pdata[i]));
    for (guint i = 0; i < n_columns; i++)
        if (widths[i] || !columns[i].is_optional)
            widths[i] = MAX(widths[i], width_of(columns[i].heading));

    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        int width = widths[i % n_columns];
        if (width)
            g_string_append_printf(line, "%s%*s", cell, width - width_of(cell) + GAP, "");
        if ((i + 1) % n_columns == 0) {
            output_line("%s", g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
}
