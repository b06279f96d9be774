#include "collect/task.h"

#include <string.h>

#include "base/mem.h"

struct task *task_retain(struct task *task)
{
    task->references++;
    return task;
}

void task_release(struct task *task)
{
    if (!task || --task->references)
        return;
    if (!--task->process->references)
        free(task->process);
    free(task->cgroup);
    free(task);
}

void task_list_free(task_list *tasks)
{
    VEC_FOREACH (task, tasks)
        task_release(*task);
    vec_free(tasks);
}

void task_set_name(struct task *task, const char *name)
{
    char padded[TASK_NAME_SIZE] = {0};
    memcpy(padded, name, strnlen(name, sizeof padded - 1));
    memcpy(task->name, padded, sizeof padded);
    if (task_is_leader(task))
        memcpy(task->process->name, padded, sizeof padded);
}

void task_set_cgroup(struct task *task, const char *path)
{
    free(task->cgroup);
    task->cgroup = path ? mem_strdup(path) : NULL;
}
