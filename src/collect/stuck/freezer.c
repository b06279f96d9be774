#include "collect/stuck/freezer.h"

#include "base/text.h"

void freezer_free(struct freezer *freezer)
{
    cgroups_free(&freezer->unified);
    cgroups_free(&freezer->v1);
    strbuf_free(&freezer->text);
}

/* The root cannot be frozen. */
static bool says(struct freezer *freezer, const struct cgroups *tree, const char *path,
                 const char *file, const char *words)
{
    return path && path[0] && path[1] && cgroups_read(tree, path, file, &freezer->text) &&
           strstr(strbuf_text(&freezer->text), words);
}

static bool is_frozen(struct freezer *freezer, struct sleep *sleep)
{
    struct proc_cgroups paths;
    if (!freezer->found_trees) {
        cgroups_init(&freezer->unified, sleep->procfs->os);
        cgroups_init_for(&freezer->v1, sleep->procfs->os, "freezer");
        freezer->found_trees = true;
    }
    if (!procfs_read_cgroups(sleep->procfs, sleep->look->pid, sleep->look->tid, &paths))
        return false;
    for (size_t i = 0; i < paths.v1_count; i++)
        if (strcmp(paths.v1[i].controller, "freezer") == 0 &&
            says(freezer, &freezer->v1, paths.v1[i].path, "freezer.state", "FROZEN"))
            return true;
    return says(freezer, &freezer->unified, paths.unified, "cgroup.events", "frozen 1");
}

bool freezer_holds(struct freezer *freezer, struct sleep *sleep)
{
    const struct look *look = sleep->look;
    if (freezer->pid != look->pid || freezer->asked_ns != look->asked_ns) {
        freezer->frozen = is_frozen(freezer, sleep);
        freezer->pid = look->pid;
        freezer->asked_ns = look->asked_ns;
    }
    /* One thread of a process can be frozen, or a cgroup that is not mounted here. */
    return freezer->frozen ||
           (look->state == 'D' && text_matches_words(sleep_wchan(sleep), "refrigerator"));
}
