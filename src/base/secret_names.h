/* The vocabulary behind base/secrets.h: names that speak of secrets, and clients' short options. */
#pragma once

#include "base/common.h"

/* Part of a text; it does not end in a NUL. */
struct span {
    const char *start, *end;
};

/* Whether `list`, which is parted by spaces, has the word. "mysql*" stands for any such start. */
bool span_is_one_of(struct span word, const char *list);
/* The same in any letter case, for a list in lower case. */
bool span_is_one_of_any_case(struct span word, const char *list);

/* For the name of an option, a variable, a header or a JSON member. */
bool secret_name_matches(struct span name);

/* A program with options that take a secret, though their names do not say so. */
struct secret_client {
    const char *programs;
    const char *options;   /* NULL if the secret is in an operand, as in user/password@host */
    const char *only_with; /* one of these words must be in the command too, or NULL */
    const char *until;     /* the programs that it launches, whose options are their own, or NULL */
    const char *flags;     /* letters that may come first, as in curl -sSu; or NULL */
    char separator;        /* the secret is what follows this, as in user:password; or 0 */
    bool joined_only;      /* alone, the option asks for the password */
    bool never_joined;     /* -key is another option than -k */
    bool is_last_word;     /* the option only says that the command ends in a secret */
};

/* Ends with an entry that has no programs. There are fewer than 64. */
extern const struct secret_client secret_clients[];
