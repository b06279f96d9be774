/* Sends a key or a click to the open question, to the active pane, or to an action. */
#pragma once

#include "ui/ui.h"

void dispatch_input(struct ui *ui, struct input input);
