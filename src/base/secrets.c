/*
 * Two passes flag the bytes to hide. One reads words, as options with their values, and goes on
 * into a word that is itself a command line. The other reads the text within a word: URLs, JSON,
 * queries and connection strings. In doubt both hide too much.
 */
#include "base/secrets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/secret_names.h"
#include "base/vec.h"

#define MASK "***"
#define BLANKS " \t\r\n"
#define QUOTES "'\""
#define OPERATORS ";|&(`"
#define NESTING_LIMIT 4
#define PASS_LIMIT 4
/* These keep the work for a hostile line linear. */
#define LOGIN_LIMIT 512
#define OPERAND_LIMIT 16
/* In https://NAME@host, a name as long as this is taken for a token. */
#define TOKEN_LENGTH 20

struct line {
    const char *text;
    bool *hidden; /* for each byte */
    bool has_secret;
};

typedef VEC(struct span) span_list;

/* One command, while its words are read. */
struct command {
    const struct span *words;
    size_t count;
    uint64_t clients;  /* those of secret_clients that it has named so far */
    uint64_t tried;    /* those whose `only_with` has been looked for */
    uint64_t allowed;  /* and found */
    bool only_handles; /* it takes files, so that "mysql" in it is no program */
};

static bool is_in(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static const char *skip(const char *at, const char *end, const char *set)
{
    while (at < end && is_in(*at, set))
        at++;
    return at;
}

static const char *find(const char *at, const char *end, const char *set)
{
    while (at < end && !is_in(*at, set))
        at++;
    return at;
}

static bool starts_with(const char *at, const char *end, const char *start)
{
    return (size_t)(end - at) >= strlen(start) && memcmp(at, start, strlen(start)) == 0;
}

static bool is_preceded_by(struct span word, const char *at, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(at - word.start) >= length && strncasecmp(at - length, text, length) == 0;
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || is_in(byte, "_.-");
}

static const char *skip_name(const char *at, const char *end)
{
    while (at < end && is_name_byte(*at))
        at++;
    return at;
}

static void hide(struct line *line, const char *start, const char *end)
{
    if (start >= end)
        return;
    memset(line->hidden + (start - line->text), true, (size_t)(end - start));
    line->has_secret = true;
}

static const char *find_closing_quote(const char *opening, const char *end)
{
    const char *at = opening + 1;
    while (at < end && *at != *opening)
        at += *at == '\\' && *opening == '"' && at + 1 < end ? 2 : 1;
    return at;
}

/* In a list such as "password=x;host=y", a value ends where the next name begins. */
static const char *find_value_end(const char *at, const char *end, const char *enders,
                                  const char *list_separators)
{
    for (; at < end && !is_in(*at, enders); at++) {
        const char *after = is_in(*at, list_separators) ? skip_name(at + 1, end) : at;
        if (after > at + 1 && after < end && *after == '=')
            break;
    }
    return at;
}

/* PWD is the working directory to a shell, and a password to ODBC. A switch holds no secret. */
static bool names_secret(struct span name, const char *value, const char *end)
{
    return secret_name_matches(name) &&
           !span_is_one_of((struct span){value, find(value, end, BLANKS)}, "yes no true false") &&
           !(span_is_one_of(name, "PWD OLDPWD") && starts_with(value, end, "/"));
}

/* `start` follows the "://". A password may hold an unescaped '/' or '@'. */
static void scan_url(struct line *line, struct span word, const char *start)
{
    const char *colon = find(start, word.end, ":/@[" BLANKS);
    bool is_token = colon - start >= TOKEN_LENGTH && !memchr(start, '.', (size_t)(colon - start));
    if (starts_with(colon, word.end, "@") && (is_token || is_preceded_by(word, start, "redis://") ||
                                              is_preceded_by(word, start, "rediss://")))
        hide(line, start, colon);
    if (starts_with(colon, word.end, "@")) /* the user's name may be a mail address */
        colon = find(colon, word.end, ":/[" BLANKS);
    if (!starts_with(colon, word.end, ":"))
        return;
    const char *port_end = skip(colon + 1, word.end, "0123456789");
    if (port_end > colon + 1 && starts_with(port_end, word.end, "/"))
        return;
    const char *last_at = colon;
    bool host_has_begun = false; /* a '.' or a ':' has followed the last '@' */
    for (const char *at = colon + 1; at < word.end && !is_in(*at, BLANKS); at++) {
        if (starts_with(at, word.end, "://") || (host_has_begun && *at == '/'))
            break;
        last_at = *at == '@' ? at : last_at;
        host_has_begun = *at != '@' && last_at > colon && (host_has_begun || is_in(*at, ".:"));
    }
    hide(line, colon + 1, last_at);
}

/* Go's MySQL driver takes user:password@tcp(host). */
static void scan_data_source(struct line *line, struct span word, const char *at_sign)
{
    const char *start = at_sign;
    while (start > word.start && !is_in(start[-1], BLANKS "("))
        start--;
    hide(line, find(start, at_sign, ":") + 1, at_sign);
}

/* In user/password@host or user:password@host. Oracle's tools need no host. */
static void scan_login(struct line *line, struct span login, char separator)
{
    if (login.end - login.start > LOGIN_LIMIT)
        login.end = login.start + LOGIN_LIMIT;
    const char *after_name = skip_name(login.start, login.end);
    const char *end = find(after_name, login.end, BLANKS);
    if (after_name == login.start || after_name == end || *after_name != separator ||
        starts_with(after_name, end, "://"))
        return;
    const char *at_sign = memrchr(after_name, '@', (size_t)(end - after_name));
    if (at_sign || separator == '/')
        hide(line, after_name + 1, at_sign ? at_sign : end);
}

/* As in PASSWORD('X') and db.auth("user", "X"). Returns the last byte dealt with. */
static const char *scan_call(struct line *line, struct span word, const char *bracket)
{
    if (bracket + 1 == word.end || !is_in(bracket[1], QUOTES) ||
        !(is_preceded_by(word, bracket, "password") || is_preceded_by(word, bracket, "auth")))
        return bracket;
    const char *end = find(find_closing_quote(bracket + 1, word.end), word.end, ")");
    hide(line, bracket + 1, end);
    return end - 1;
}

/* `sign` is the '=' of NAME=VALUE or the ':' of "NAME": VALUE. Returns the last byte dealt with. */
static const char *scan_pair(struct line *line, struct span word, const char *sign)
{
    struct span name = {sign, sign};
    while (name.end > word.start && is_in(name.end[-1], QUOTES "\\] "))
        name.end--;
    for (name.start = name.end; name.start > word.start && is_name_byte(name.start[-1]);)
        name.start--;
    bool is_tight = name.end == sign;
    const char *value = is_tight && *sign == '=' ? sign + 1 : skip(sign + 1, word.end, " ");
    const char *quote = skip(value, word.end, "\\");
    bool is_quoted = quote < word.end && is_in(*quote, QUOTES);
    if ((*sign == ':' && is_tight && !is_quoted) || !names_secret(name, value, word.end))
        return sign;
    const char *end;
    if (is_quoted) {
        end = quote > value ? find(quote + 1, word.end, "\\") : find_closing_quote(quote, word.end);
        value = quote + 1;
    } else if (*sign == ':') {
        end = starts_with(value, word.end, "{") ? value : find(value, word.end, ",}" BLANKS);
    } else {
        end = find_value_end(value, word.end, BLANKS QUOTES, ",;&");
        end -= end > value && end[-1] == ';';
    }
    hide(line, value, end);
    return end - 1;
}

static void scan_text(struct line *line, struct span word)
{
    for (const char *at = word.start; at < word.end; at++) {
        if (*at == '=' && is_preceded_by(word, at, "proxy"))
            scan_login(line, (struct span){at + 1, word.end}, ':');
        if (*at == ':' && starts_with(at, word.end, "://"))
            scan_url(line, word, at + strlen("://"));
        else if (*at == ':' && (is_preceded_by(word, at, "oracle:thin") ||
                                is_preceded_by(word, at, "oracle:oci")))
            scan_login(line, (struct span){at + 1, word.end}, '/');
        else if (*at == '(')
            at = scan_call(line, word, at);
        else if (*at == '=' || *at == ':')
            at = scan_pair(line, word, at);
        else if (*at == '@' &&
                 (starts_with(at, word.end, "@tcp(") || starts_with(at, word.end, "@unix(")))
            scan_data_source(line, word, at);
    }
}

/* A shell needs no blank before a program, as in "cd /srv;mysql". */
static struct span program_name(struct span word)
{
    struct span name = {word.end, word.end};
    while (name.start > word.start && !is_in(name.start[-1], "/" OPERATORS))
        name.start--;
    if (is_preceded_by(name, name.end, ".exe"))
        name.end -= strlen(".exe");
    return name;
}

static bool has_word(const struct command *command, const char *list)
{
    for (size_t i = 0; i < command->count; i++)
        if (span_is_one_of(command->words[i], list))
            return true;
    return false;
}

static bool follows(const struct command *command, size_t index, const char *list)
{
    return index > 0 && span_is_one_of_any_case(command->words[index - 1], list);
}

/* A client may be named anywhere, as after sudo, env or docker exec. */
static void note_clients(struct command *command, size_t index)
{
    struct span word = command->words[index], name = program_name(word);
    if (index == 0 || find(word.start, word.end, OPERATORS) < word.end)
        command->only_handles = span_is_one_of(name, "find ls cp mv rm du tar rsync grep mkdir ps");
    command->only_handles &= !span_is_one_of(name, "-exec*");
    bool may_be_program = !command->only_handles && !starts_with(name.start, name.end, "-") &&
                          !follows(command, index, "--name -u --user");
    for (size_t i = 0; (may_be_program || command->clients >> i) && secret_clients[i].programs;
         i++) {
        const struct secret_client *client = &secret_clients[i];
        uint64_t bit = UINT64_C(1) << i;
        if (command->clients & bit) {
            if (client->until && span_is_one_of(name, client->until))
                command->clients &= ~bit;
        } else if (may_be_program && span_is_one_of(name, client->programs)) {
            if (!(command->tried & bit) &&
                (!client->only_with || has_word(command, client->only_with)))
                command->allowed |= bit;
            command->tried |= bit;
            command->clients |= command->allowed & bit;
        }
    }
}

/* Where the value of one of the client's options starts: the word's end for the next word. */
static const char *find_client_value(const struct secret_client *client, struct span word)
{
    const char *sign = starts_with(word.start, word.end, "/") ? ":" : "=";
    struct span name = {word.start, find(word.start, word.end, sign)};
    if (span_is_one_of(name, client->options))
        return name.end + (name.end < word.end);
    if (client->never_joined || word.end - word.start < 2 || *word.start != '-')
        return NULL;
    const char *letter = skip(word.start + 1, word.end, client->flags ? client->flags : "");
    const char option[] = {'-', *(letter < word.end ? letter : "-")};
    return span_is_one_of((struct span){option, option + sizeof option}, client->options)
               ? letter + 1
               : NULL;
}

static void hide_last_word(struct line *line, const struct command *command, size_t index)
{
    size_t last = index;
    while (last + 1 < command->count && last < index + OPERAND_LIMIT &&
           !span_is_one_of(command->words[last + 1], ">* <* 2>* &>*"))
        last++;
    struct span word = command->words[last];
    if (last > index && !starts_with(word.start, word.end, "-"))
        hide(line, word.start, word.end);
}

/* With no password, as in curl -u KEY:, a long name is the secret. */
static struct span after_separator(struct span value, char separator)
{
    const char *found = find(value.start, value.end, (char[]){separator, '\0'});
    if (found + 1 == value.end && found - value.start >= TOKEN_LENGTH)
        return (struct span){value.start, found};
    return (struct span){found + (found < value.end), value.end};
}

/* Returns whether the word is such an option. */
static bool scan_client_option(struct line *line, const struct command *command, size_t index)
{
    bool found = false;
    for (size_t i = 0; command->clients >> i; i++) {
        const struct secret_client *client = &secret_clients[i];
        struct span value = command->words[index];
        if (!(command->clients >> i & 1))
            continue;
        if (!client->options) {
            if (span_is_one_of_any_case(value, "userid=* target=*"))
                value.start = find(value.start, value.end, "=") + 1;
            scan_login(line, value, client->separator);
            continue;
        }
        value.start = find_client_value(client, value);
        if (!value.start)
            continue;
        if (client->is_last_word) {
            hide_last_word(line, command, index);
            continue;
        }
        if (value.start == value.end && !client->joined_only && index + 1 < command->count)
            value = command->words[index + 1];
        if (client->separator)
            value = after_separator(value, client->separator);
        hide(line, value.start, value.end);
        found = true;
    }
    return found;
}

static bool looks_like_option(struct span word)
{
    return starts_with(word.start, word.end, "--") ||
           (word.end - word.start == 2 && *word.start == '-');
}

/* In a line that was joined, the value of an Authorization header is two words. */
static void hide_next_word(struct line *line, const struct command *command, size_t index)
{
    if (index + 1 == command->count || looks_like_option(command->words[index + 1]))
        return;
    const struct span *next = &command->words[index + 1];
    bool is_scheme = index + 2 < command->count && !looks_like_option(next[1]) &&
                     span_is_one_of_any_case(*next, "basic bearer token digest negotiate apikey");
    hide(line, next->start, next[is_scheme].end);
}

/* A name that is no option: "config set token X", "PASSWORD 'X'" and "IDENTIFIED BY 'X'". */
static bool introduces_secret(const struct command *command, size_t index)
{
    struct span word = command->words[index];
    bool quote_follows = index + 1 < command->count && command->words[index + 1].start[-1] == '\'';
    return (follows(command, index, "set config") && secret_name_matches(word)) ||
           (quote_follows && span_is_one_of_any_case(word, "password")) ||
           (span_is_one_of_any_case(word, "by") &&
            (follows(command, index, "identified") ||
             (index > 2 && follows(command, index - 2, "identified")))) ||
           span_is_one_of(word, "Bearer");
}

/* --name VALUE, --name=VALUE, NAME=VALUE and "Name: VALUE", whose values may hold blanks. */
static void scan_named_value(struct line *line, const struct command *command, size_t index)
{
    struct span word = command->words[index];
    struct span name = {word.start, skip_name(word.start, word.end)};
    if (span_is_one_of(word, "//*") && find(word.start, word.end, "=") == word.end)
        name.end = word.end; /* npm's settings start with a registry's address */
    /* A value may itself have a name, as in --header=Authorization: X. */
    while (starts_with(name.end, word.end, "=") && !names_secret(name, name.end + 1, word.end))
        name = (struct span){name.end + 1, skip_name(name.end + 1, word.end)};
    bool is_option = starts_with(name.start, name.end, "-");
    const char *value = name.end + 1;
    if (name.end == word.end) {
        if (is_option ? secret_name_matches(name) : introduces_secret(command, index))
            hide_next_word(line, command, index);
    } else if (*name.end == '=') {
        hide(line, value, is_option ? word.end : find_value_end(value, word.end, "", " ;,"));
    } else if (*name.end == ':' && !starts_with(value, word.end, "//") &&
               secret_name_matches(name)) {
        if (value == word.end)
            hide_next_word(line, command, index);
        hide(line, skip(value, word.end, " "), word.end);
    }
}

static void scan_script(struct line *line, struct span script, unsigned depth);

static void scan_command(struct line *line, const span_list *words, unsigned depth)
{
    struct command command = {.words = words->items, .count = words->count};
    for (size_t i = 0; i < command.count; i++) {
        struct span word = command.words[i];
        bool has_blanks = find(word.start, word.end, BLANKS) < word.end;
        bool is_script =
            has_blanks && (i + depth == 0 || follows(&command, i, "-c -lc -ec -xc --versus"));
        bool is_clients = scan_client_option(line, &command, i);
        /* To mysql, -password is -p with a password; to another program it takes the next word. */
        if (!is_script && (!is_clients || span_is_one_of(word, "-pass -passwd -password")))
            scan_named_value(line, &command, i);
        if (has_blanks && depth < NESTING_LIMIT) {
            const char *name_end = skip_name(word.start, word.end);
            if (!is_script && *word.start == '-' && starts_with(name_end, word.end, "="))
                word.start = name_end + 1;
            scan_script(line, word, depth + 1);
        } else {
            note_clients(&command, i);
        }
    }
}

/* The word at *cursor as a shell would find it, without the quotes around it. */
static struct span take_shell_word(const char **cursor, const char *end)
{
    struct span word = {*cursor, *cursor};
    while (word.end < end && !is_in(*word.end, BLANKS)) {
        const char *closing = is_in(*word.end, QUOTES) ? find_closing_quote(word.end, end) : end;
        bool escapes = *word.end == '\\' && word.end + 1 < end;
        word.end = closing < end ? closing + 1 : word.end + 1 + escapes;
    }
    *cursor = word.end;
    word.end -= word.end[-1] == ';';
    if (word.end - word.start >= 2 && is_in(*word.start, QUOTES) && word.end[-1] == *word.start)
        return (struct span){word.start + 1, word.end - 1};
    word.start = skip(word.start, word.end, "$(`" QUOTES);
    return word;
}

/* The arguments of echo or printf; empty for any other command. */
static struct span find_echoed(const span_list *words)
{
    for (size_t i = 0; i + 1 < words->count; i++)
        if (span_is_one_of(program_name(words->items[i]), "echo printf"))
            return (struct span){words->items[i + 1].start, words->items[words->count - 1].end};
    return (struct span){0};
}

static bool reads_a_secret(const span_list *words)
{
    struct command command = {.words = words->items, .count = words->count};
    return has_word(&command, "chpasswd passwd smbpasswd kinit cryptsetup --password-stdin "
                              "--passphrase-fd* --with-token") ||
           (has_word(&command, "sudo") && has_word(&command, "-S -kS --stdin"));
}

static const char *skip_shell_blanks(const char *at, const char *end)
{
    at = skip(at, end, BLANKS);
    while (starts_with(at, end, "\\\n"))
        at = skip(at + 1, end, BLANKS);
    return at;
}

static void scan_script(struct line *line, struct span script, unsigned depth)
{
    span_list words = {0};
    struct span piped = {0}; /* what the command before has echoed into this one */
    for (const char *at = skip(script.start, script.end, BLANKS); at < script.end;) {
        struct span word = take_shell_word(&at, script.end);
        bool is_operator = span_is_one_of(word, "| || && &");
        if (!is_operator)
            vec_push(&words, word);
        bool ends_command = is_operator || at[-1] == ';';
        at = skip_shell_blanks(at, script.end);
        if (ends_command || at == script.end) {
            scan_command(line, &words, depth);
            if (piped.start && reads_a_secret(&words))
                hide(line, piped.start, piped.end);
            piped = span_is_one_of(word, "|") ? find_echoed(&words) : (struct span){0};
            words.count = 0;
        }
    }
    vec_free(&words);
}

static bool mask_once(struct strbuf *out, const char *words, size_t length)
{
    struct line line = {.text = words, .hidden = mem_zeroed(length + 1, sizeof(bool))};
    span_list spans = {0};
    for (size_t at = 0, size; at < length; at += size + 1) {
        size = strnlen(words + at, length - at);
        scan_text(&line, *vec_push(&spans, (struct span){words + at, words + at + size}));
    }
    scan_command(&line, &spans, 0);
    for (size_t i = 0; i < length; i++) {
        if (!line.hidden[i])
            strbuf_putc(out, (char)(words[i] ? words[i] : ' '));
        else if (!line.hidden[i + 1])
            strbuf_puts(out, MASK);
    }
    vec_free(&spans);
    free(line.hidden);
    return line.has_secret;
}

/* A joined line can read otherwise than its words did, and a replay must find nothing more in it.
 */
bool secrets_mask(struct strbuf *out, const char *words, size_t length)
{
    struct strbuf line = {0};
    bool has_secret = mask_once(&line, words, length);
    for (int pass = 1; pass < PASS_LIMIT; pass++) {
        char *before = strbuf_take(&line);
        has_secret |= mask_once(&line, before, strlen(before));
        bool settled = strcmp(before, strbuf_text(&line)) == 0;
        free(before);
        if (settled)
            break;
    }
    strbuf_append(out, strbuf_text(&line), line.length);
    strbuf_free(&line);
    return has_secret;
}
