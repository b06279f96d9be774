#include "task/task.h"

#include <string.h>

#include "base/mem.h"

struct task *task_create(uint64_t id, struct process *process, pid_t tid, const char *name)
{
    struct task *task = mem_zeroed(1, sizeof *task);
    *task = (struct task){
        .id = id, .tid = tid, .process = process, .chosen = process->chosen, .references = 1};
    process->references++;
    task_set_name(task, name);
    return task;
}

struct task *task_retain(struct task *task)
{
    task->references++;
    return task;
}

void task_release(struct task *task)
{
    if (!task || --task->references)
        return;
    if (!--task->process->references) {
        free(task->process->command);
        free(task->process->long_name);
        for (size_t i = 0; i < CONTROLLER_COUNT; i++)
            free(task->process->limit_cgroups[i]);
        free(task->process);
    }
    free(task->cgroup);
    free(task->cpu_cgroup);
    free(task->v1_cgroup);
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
    if (!task_is_leader(task) || memcmp(task->process->name, padded, sizeof padded) == 0)
        return;
    memcpy(task->process->name, padded, sizeof padded);
    task->process->command_asked_ns = 0; /* without records, this is all that shows of an exec */
}

void task_set_label(char **label, const char *text)
{
    if (*label && text && strcmp(*label, text) == 0)
        return;
    free(*label);
    *label = text ? mem_strdup(text) : NULL;
}

void process_note_exec(struct process *process)
{
    task_set_label(&process->command, NULL);
    task_set_label(&process->long_name, NULL);
    process->command_asked_ns = process->uid_read_ns = 0;
    process->command_repeats = 0;
    process->matched_filter = 0;
    process->exec_count++;
}

const char *process_long_name(const struct process *process)
{
    bool fits =
        process->long_name && strncmp(process->long_name, process->name, TASK_NAME_SIZE - 1) == 0;
    return fits ? process->long_name : NULL;
}
