/* What a source of names answers. */
#pragma once

enum name_lookup {
    LOOKUP_FOUND,
    LOOKUP_UNKNOWN, /* not one of its names; another source may know it */
    LOOKUP_INVALID, /* one of its names, used wrongly: the error says how */
};
