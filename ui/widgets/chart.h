/* Numbers as shapes. In a series the newest value is last, and NAN is one that was not measured. */
#pragma once

#include "ui/canvas.h"

/* Fills the pen's room with a bar; `fraction` is from 0 to 1. */
void chart_bar(struct pen pen, double fraction, enum ink ink);
/* A bar on a track, whose last `kernel_fraction` of the whole has the kernel's colour. */
void chart_meter(struct pen pen, double fraction, double kernel_fraction);
/* One character as high as the fraction. */
void chart_level(struct pen *pen, double fraction, enum ink ink);

struct series {
    const double *values;
    int count;
    double ceiling; /* the value that fills the height */
    bool load;      /* colour by height; else all in the accent colour */
    bool faint;     /* too small to deserve a colour */
};

struct series_spread {
    double least, mean, most; /* NAN without a value */
};

/* `weights` may be NULL; else the mean weighs each value by its own. */
struct series_spread series_spread(const double *values, const double *weights, int count);
/* One column for each value, the newest at the right. On one line it is a sparkline. */
void chart_plot(struct canvas *canvas, struct rect area, const struct series *series);

struct stack_part {
    const char *word; /* written on the part where it fits */
    char letter;      /* else this is; without colours it fills the part */
    enum ink ink;
    double amount;
};

/* Fills the pen's room with the parts in proportion; draws nothing if they are all 0. */
void chart_stack(struct pen pen, const struct stack_part *parts, size_t count);
