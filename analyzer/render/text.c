#include "render/text.h"

char *text_escape(const char *text)
{
    GString *clean = g_string_new("");
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        GUnicodeType type = c >= (gunichar)-2 ? G_UNICODE_CONTROL : g_unichar_type(c);
        if (type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
            type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR) {
            g_string_append_printf(clean, "\\x%02x", (unsigned char)*text++);
        } else {
            g_string_append_unichar(clean, c);
            text = g_utf8_next_char(text);
        }
    }
    return g_string_free(clean, FALSE);
}

static G_GNUC_PRINTF(1, 0) char *format_escaped(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return g_strchomp(text_escape(text));
}

void text_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_escaped(format, arguments);
    va_end(arguments);
    fprintf(out, "%s\n", text);
}

void text_wrap(FILE *out, int indent, int hang, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_escaped(format, arguments);
    va_end(arguments);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    long column = fprintf(out, "%*s", indent, "");
    for (char **word = words; *word; word++) {
        long width = g_utf8_strlen(*word, -1);
        if (word != words && column + 1 + width > TEXT_COLUMNS)
            column = fprintf(out, "\n%*s", hang, "") - 1;
        else if (word != words)
            column += fprintf(out, " ");
        fputs(*word, out);
        column += width;
    }
    fputc('\n', out);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* "Class::method" of "library::detail::Class::method". */
static const char *last_two_names(const char *function)
{
    const char *last = g_strrstr(function, "::");
    const char *before = last ? g_strrstr_len(function, last - function, "::") : NULL;
    return before ? before + 2 : function;
}

static char *frame_place(const struct site_frame *frame)
{
    if (frame->place.line)
        return g_strdup_printf("%s:%u", base_name(frame->place.file), frame->place.line);
    if (*frame->place.function)
        return g_strdup(last_two_names(frame->place.function));
    return g_strdup_printf("%s+0x%" PRIx64, base_name(frame->module), frame->offset);
}

char *text_place(const struct site *site)
{
    if (!site || !site->frame_count)
        return g_strdup("an unknown site");
    g_autofree char *place = frame_place(&site->frames[0]);
    return g_strconcat(site->is_after ? "after " : "", place, NULL);
}

void text_site(FILE *out, int indent, const char *prefix, const struct site *site)
{
    if (!site) {
        text_wrap(out, indent, indent, "no recorded call");
        return;
    }
    const struct site_frame *own = &site->frames[0];
    g_autofree char *place = text_place(site);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s%s %s %s", prefix, site->call,
                    site->is_after ? "on another thread," : "at", place);
    if (site->frame_count && *own->place.function)
        g_string_append_printf(line, " in %s",
                               own->place.line ? last_two_names(own->place.function)
                                               : base_name(own->module));
    for (uint32_t i = 1; i < site->frame_count; i++) {
        g_autofree char *caller = frame_place(&site->frames[i]);
        size_t column = (size_t)indent + line->len;
        if (i == 1 || column > TEXT_COLUMNS || column + strlen(caller) + 3 <= TEXT_COLUMNS)
            g_string_append_printf(line, i == 1 ? ", from %s" : " < %s", caller);
    }
    text_wrap(out, indent, indent + 2, "%s", line->str);
}

void text_notes(FILE *out, const GPtrArray *notes)
{
    for (guint i = 0; i < notes->len; i++)
        text_wrap(out, 0, 2, "Note: %s", (const char *)notes->pdata[i]);
}

void text_rest(FILE *out, guint count, guint max_rows)
{
    if (count > max_rows)
        text_line(out, "  ... and %u more; --all shows them", count - max_rows);
}
