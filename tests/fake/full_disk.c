/* Preloaded, it leaves room for 64 KiB of each file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define ROOM_BYTES 65536

int posix_fallocate(int fd, off_t offset, off_t size)
{
    if (offset + size > ROOM_BYTES)
        return ENOSPC;
    return pwrite(fd, "", 1, offset + size - 1) == 1 ? 0 : errno;
}
