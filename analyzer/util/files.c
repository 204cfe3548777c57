#include "util/files.h"

#include <glib/gstdio.h>

char *file_line(const char *path, const char *label)
{
    g_autofree char *text = NULL;
    const char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    if (!at)
        return NULL;
    at += strlen(label);
    return g_strstrip(g_strndup(at, strcspn(at, "\n")));
}

GPtrArray *file_candidates(const char *path, char *const *folders)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(path));
    for (; folders && *folders; folders++)
        for (const char *tail = path; tail; tail = strchr(tail + !!*tail, '/'))
            g_ptr_array_add(paths, g_build_filename(*folders, tail, NULL));
    return paths;
}

void file_remove_folder(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_unlink(path);
    }
    g_rmdir(folder);
}
