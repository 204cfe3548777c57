#include "trace/symbols/symbolizer.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "trace/symbols/functions.h"
#include "trace/symbols/names.h"
#include "util/files.h"

struct module_file {
    bool tried;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be used */
    GArray *functions;
};

struct symbolizer {
    struct trace *trace;
    GPtrArray *notes;
    GArray *files; /* for each module */
};

struct symbolizer *symbolizer_new(struct trace *trace, GPtrArray *notes)
{
    g_unsetenv("DEBUGINFOD_URLS"); /* libdw would ask a server about every library */
    return NEW_STRUCT(struct symbolizer, trace, notes, ARRAY_OF(struct module_file));
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    FOR_EACH(struct module_file, file, symbolizer->files) {
        g_clear_pointer(&file->functions, g_array_unref);
        dwfl_end(file->session);
    }
    g_array_unref(symbolizer->files);
    g_free(symbolizer);
}

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *bytes;
    GElf_Addr address;
    g_autoptr(GString) hex = g_string_new("");
    int size = dwfl_module_build_id(module, &bytes, &address);
    for (int i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return strcmp(hex->str, wanted) == 0;
}

/* Returns why the file is not the one that was recorded, or NULL. */
static const char *open_file(struct module_file *file, const struct trace *trace,
                             const struct trace_module *recorded, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return "is not on this machine";
    dwfl_end(file->session);
    file->session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_elf(file->session, "", path, -1, 0, true);
    if (!module || dwfl_report_end(file->session, NULL, NULL) != 0)
        return "cannot be read";
    if (!has_build_id(module, recorded->build_id) ||
        (!*recorded->build_id && status.st_mtime > trace->modified_s))
        return "has changed since the recording";
    file->module = module;
    file->functions = functions_list(module);
    return NULL;
}

/* Only a build id can show that a file in another place is the same. */
static const char *find_file(struct module_file *file, const struct trace *trace,
                             const struct trace_module *recorded)
{
    g_autoptr(GPtrArray) paths =
        file_candidates(recorded->path, *recorded->build_id ? trace->search_folders : NULL);
    const char *problem = open_file(file, trace, recorded, recorded->path);
    for (guint i = 1; i < paths->len && !file->module; i++)
        open_file(file, trace, recorded, paths->pdata[i]);
    return file->module ? NULL : problem;
}

/* Returns NULL if the module's file cannot be used. */
static const struct module_file *find_module(struct symbolizer *symbolizer, uint32_t index)
{
    g_array_set_size(symbolizer->files, symbolizer->trace->modules->len);
    struct module_file *file = AT(symbolizer->files, struct module_file, index);
    if (!file->tried) {
        const struct trace_module *recorded =
            AT(symbolizer->trace->modules, struct trace_module, index);
        const char *problem = find_file(file, symbolizer->trace, recorded);
        file->tried = true;
        if (problem)
            ADD_NOTE(symbolizer->notes,
                     "%s %s, so its sites are shown as addresses. Give --search the folder "
                     "of that build. A trace from `memspy record` carries its source lines.",
                     recorded->path, problem);
    }
    return file->module ? file : NULL;
}

/* A source that was compiled by a relative path is named relative to the unit's build folder. */
static void add_place(struct trace *trace, Dwarf_Die *unit, const char *symbol, const char *file,
                      uint64_t line)
{
    Dwarf_Attribute attribute;
    const char *folder = file && !g_path_is_absolute(file)
                             ? dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute))
                             : NULL;
    g_autofree char *path = folder && g_path_is_absolute(folder)
                                ? g_canonicalize_filename(file, folder)
                                : g_strdup(file);
    g_autofree char *function = name_shorten(symbol ? symbol : "");
    struct source_place place = {trace_string(trace, function), trace_string(trace, path),
                                 file ? (uint32_t)line : 0};
    array_add(trace->places, &place);
}

static const char *function_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

static const char *call_file(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
}

/* The scopes around the address as they were compiled, innermost first; returns their count. */
static int find_scopes(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die **scopes)
{
    Dwarf_Die *lexical = NULL; /* these scopes follow an inlined function to its definition */
    int count = unit ? dwarf_getscopes(unit, address, &lexical) : 0;
    count = count > 0 ? dwarf_getscopes_die(&lexical[0], scopes) : 0;
    free(lexical);
    return count;
}

static void add_places(struct trace *trace, const struct module_file *source, Dwarf_Addr address)
{
    Dwfl_Module *module = source->module;
    int first_line = 0;
    Dwfl_Line *row = dwfl_module_getsrc(module, address);
    const char *file = row ? dwfl_lineinfo(row, NULL, &first_line, NULL, NULL, NULL) : NULL;
    uint64_t line = (uint64_t)first_line;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *scopes = NULL;
    /* For code without debug information, libdw answers with the unit that comes before it. */
    if (!unit || dwarf_haspc(unit, address - bias) != 1)
        file = NULL;
    int count = file ? find_scopes(unit, address - bias, &scopes) : 0;
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        add_place(trace, unit, function_name(&scopes[i]), file, line);
        file = call_file(unit, &scopes[i]);
        line = number_of(&scopes[i], DW_AT_call_line);
    }
    free(scopes);
    add_place(trace, unit, functions_find(source->functions, address), file, line);
}

struct trace_symbol symbolizer_find(struct symbolizer *symbolizer, struct trace_frame frame)
{
    struct trace *trace = symbolizer->trace;
    const struct trace_symbol *known = trace_find_symbol(trace, frame);
    if (known)
        return *known;
    const struct module_file *module =
        frame.module == NONE ? NULL : find_module(symbolizer, frame.module);
    if (!module)
        return (struct trace_symbol){.frame = frame};
    uint32_t first_place = trace->places->len;
    add_places(trace, module, frame.offset - 1); /* within the call, not after it */
    return *trace_add_symbol(trace, frame, first_place);
}
