#include "table/view.h"

#include <strings.h>

static const char *const words[GROUP_BY_COUNT] = {
    [GROUP_BY_PROCESS] = "process", [GROUP_BY_THREAD] = "thread", [GROUP_BY_NAME] = "name",
    [GROUP_BY_USER] = "user",       [GROUP_BY_CGROUP] = "cgroup",
};

const char *group_by_word(enum group_by group_by)
{
    return words[group_by];
}

bool group_by_parse(const char *word, enum group_by *group_by, struct error *error)
{
    for (enum group_by candidate = 0; candidate < GROUP_BY_COUNT; candidate++) {
        if (strcasecmp(word, words[candidate]) == 0) {
            *group_by = candidate;
            return true;
        }
    }
    return error_usage(error, "cannot group by '%.60s'; use process, thread, name, user or cgroup",
                       word);
}
