/* The one table of what keys do. It drives the keyboard, the key bar and the help. */
#pragma once

#include "ui/action.h"

struct action_list bindings(void);
