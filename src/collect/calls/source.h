/*
 * The call: and usdt: events, under every source that has a tracker. Each is a uprobe that is in
 * place while counting runs, or for as much of that time as an attached target can afford.
 */
#pragma once

#include "collect/perf/record_event.h"

struct source *uprobes_open(struct context *context);
/* Provides the event, or refuses it. */
void uprobes_offer(struct context *context, struct counted_event *counted);

struct uprobe;

/*
 * A uprobe for a sampler. It gives the event its part, and from uprobe_start_sampling on it opens
 * and closes `records` as it comes and goes. It scales the profile's weights to match.
 */
struct uprobe *uprobe_create_sampled(struct context *context, struct event *event,
                                     struct error *error);
/* Returns 0 or -errno. */
int uprobe_start_sampling(struct uprobe *uprobe, struct record_event *records);
/* Accepts NULL. */
void uprobe_destroy(struct uprobe *uprobe);
