/* A typed growable array. All zeroes is an empty one. Growing moves the items. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/common.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, wanted)                                                                   \
    ((vec)->items = (wanted) <= (vec)->capacity && (vec)->items                                    \
                        ? (vec)->items                                                             \
                        : vec_grow((vec)->items, &(vec)->capacity, (wanted), vec_item_size(vec)))

/* Appends the value, which may be a compound literal, and yields its address. */
#define vec_push(vec, ...)                                                                         \
    ({                                                                                             \
        __typeof__(*(vec)->items) vec_pushed = (__VA_ARGS__);                                      \
        vec_reserve(vec, (vec)->count + 1);                                                        \
        (vec)->items[(vec)->count] = vec_pushed;                                                   \
        &(vec)->items[(vec)->count++];                                                             \
    })

/* Adds items of all zeroes until there are at least that many. */
#define vec_extend_zeroed(vec, wanted)                                                             \
    do {                                                                                           \
        size_t vec_count = (wanted);                                                               \
        if (vec_count > (vec)->count) {                                                            \
            vec_reserve(vec, vec_count);                                                           \
            memset((vec)->items + (vec)->count, 0,                                                 \
                   (vec_count - (vec)->count) * vec_item_size(vec));                               \
            (vec)->count = vec_count;                                                              \
        }                                                                                          \
    } while (0)

/* Moves the last item into the gap. */
#define vec_remove_unordered(vec, index) ((vec)->items[index] = (vec)->items[--(vec)->count])

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `item` points to each item in turn. The loop must not grow the array. */
#define VEC_FOREACH(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *capacity, size_t wanted,
                                                size_t item_size);
