#include "os/uprobe_site.h"

#include "os/guarded.h"

uint64_t uprobe_file_version(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? guarded_time_ns(&status.st_mtim) + (uint64_t)status.st_size
                                   : 0;
}

bool uprobe_sites_are_stale(const uprobe_site_list *sites)
{
    VEC_FOREACH (site, sites)
        if (site->version != uprobe_file_version(site->fd))
            return true;
    return false;
}
