#include "trace/symbols/functions.h"

#include "util/order.h"

struct function {
    uint64_t start, size_bytes;
    const char *name;
    int rank; /* of several names for one function, the highest is shown */
};

static int by_start(gconstpointer a, gconstpointer b)
{
    const struct function *x = a, *y = b;
    return x->start != y->start ? COMPARE(x->start, y->start) : COMPARE(x->rank, y->rank);
}

static int rank_of(const GElf_Sym *symbol)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_GLOBAL ? 2 : binding == STB_WEAK;
}

GArray *functions_list(Dwfl_Module *module)
{
    GArray *functions = ARRAY_OF(struct function);
    /* The sort is stable, so going backwards puts the first of equal symbols last. */
    for (int i = dwfl_module_getsymtab(module); i-- > 1;) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
            GELF_ST_TYPE(symbol.st_info) != STT_OBJECT && GELF_ST_TYPE(symbol.st_info) != STT_TLS)
            array_add(functions, &(struct function){start, symbol.st_size, name, rank_of(&symbol)});
    }
    g_array_sort(functions, by_start);
    return functions;
}

static uint64_t start_at(const void *functions, guint position)
{
    return ((const struct function *)functions)[position].start;
}

const char *functions_find(GArray *functions, uint64_t address)
{
    guint after = order_search(functions->data, functions->len, start_at, address, 0);
    const struct function *function = after ? AT(functions, struct function, after - 1) : NULL;
    return function && address - function->start < function->size_bytes ? function->name : NULL;
}
