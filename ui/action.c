#include "ui/action.h"

static bool includes(unsigned panes, enum pane_id pane)
{
    return panes == 0 || (panes & 1U << pane);
}

const struct action *action_find(struct action_list actions, uint32_t key, enum pane_id pane)
{
    for (size_t i = 0; i < actions.count; i++)
        for (size_t j = 0; j < ACTION_KEY_LIMIT && actions.items[i].keys[j]; j++)
            if (actions.items[i].keys[j] == key && includes(actions.items[i].panes, pane))
                return &actions.items[i];
    return NULL;
}

bool action_is_on_bar(struct action_list actions, const struct action *action, enum pane_id pane)
{
    return action->bar.word && includes(action->bar.panes, pane) &&
           action_find(actions, action->keys[0], pane) == action;
}
