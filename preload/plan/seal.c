#include "seal.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static uintptr_t last_page(struct extent pages)
{
    return pages.end - getauxval(AT_PAGESZ);
}

/* By its number, since msync() is a cancellation point. */
static bool is_locked(uintptr_t page)
{
    return syscall(SYS_msync, page, 1, MS_ASYNC | MS_INVALIDATE) != 0 && errno == EBUSY;
}

bool seal_set(struct extent pages)
{
    if (is_locked(pages.start) || is_locked(last_page(pages)))
        return false;
    mlock((void *)pages.start, 1);
    mlock((void *)last_page(pages), 1);
    if (seal_is_whole(pages))
        return true;
    seal_remove(pages);
    return false;
}

bool seal_is_whole(struct extent pages)
{
    return is_locked(pages.start) && is_locked(last_page(pages));
}

void seal_remove(struct extent pages)
{
    munlock((void *)pages.start, 1);
    munlock((void *)last_page(pages), 1);
}
