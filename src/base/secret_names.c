#include "base/secret_names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define NAME_LIMIT 128

const struct secret_client secret_clients[] = {
    {"mysql* mariadb* mydumper myloader xtrabackup mariabackup innobackupex", "-p",
     .flags = "ABCfNqstv", .joined_only = true},
    {"7z 7za 7zr 7zz rar unrar", "-p", .joined_only = true},
    {"rar unrar", "-p", .flags = "h", .joined_only = true},
    {"mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop mongofiles "
     "cqlsh mycli mydumper myloader rabbitmqadmin sstableloader cypher-shell beeline vncserver "
     "rdesktop racadm twine",
     .options = "-p"},
    {"redis-cli redis-benchmark valkey-cli valkey-benchmark keydb-cli memtier_benchmark",
     .options = "-a"},
    {"redis-cli valkey-cli keydb-cli", .options = "auth AUTH"},
    {"redis-cli valkey-cli keydb-cli", "auth AUTH", .is_last_word = true},
    {"rabbitmqctl", "add_user change_password authenticate_user", .is_last_word = true},
    {"htpasswd", "-b", .flags = "Bcdmnpsv", .is_last_word = true},
    {"vault bao", "login unseal", .is_last_word = true},
    {"openssl", "passwd", .is_last_word = true},
    {"mc mcli", "set", .only_with = "alias", .is_last_word = true},
    {"nmcli", .options = "password wifi-sec.psk 802-11-wireless-security.psk"},
    {"ngrok", .options = "authtoken add-authtoken"},
    {"consul", .options = "-encrypt"},
    {"influx", .options = "-t"},
    {"ss-server ss-local ssserver sslocal", .options = "-k"},
    {"dotnet", "-k", .only_with = "nuget"},
    {"gh", "-b --body", .only_with = "secret"},
    {"pkcs11-tool", .options = "-p --pin --so-pin --new-pin"},
    {"xfreerdp* wlfreerdp*", .options = "/p /gp /pth /password"},
    {"sqlplus sqlldr rman expdp impdp dgmgrl", .separator = '/'},
    {"curl wget", .separator = ':'},
    {"curl", .options = "-b"},
    {"mysqladmin mariadb-admin", .options = "password"},
    {"sshpass", "-p", .flags = "v", .until = "ssh scp sftp rsync ssh-copy-id"},
    {"docker podman buildah skopeo nerdctl helm oras oc az cf", "-p", .only_with = "login"},
    {"mosquitto_pub mosquitto_sub mosquitto_rr ipmitool sqlcmd bcp isql tsql osql p4",
     .options = "-P"},
    {"zip unzip", "-P", .flags = "0123456789ejloqrtuvy"},
    {"ldap*", "-w", .flags = "cLnvxZ"},
    {"ldappasswd", .options = "-s -a"},
    {"ssh-keygen", .options = "-N -P"},
    {"openssl", "-k -K -hmac", .never_joined = true},
    {"useradd usermod groupadd", .options = "-p"},
    {"snmp*", .options = "-c -A -X"},
    {"nodetool", .options = "-pw"},
    {"curl", "-u -U -E --user --proxy-user --cert", .flags = "fgGiIjJklLnNOpqRsSvZ#012346",
     .separator = ':'},
    {"etcdctl", "--user", .separator = ':'},
    {"http https xh", "-a", .separator = ':'},
    {"ab", "-A -P", .separator = ':'},
    {"lftp", "-u", .separator = ','},
    {"smbclient rpcclient smbcacls smbget net", "-U --user", .separator = '%'},
    /* What -f looks for can be any part of another process's secret. */
    {"ratetop", "-p -fp --pid --filter", .only_with = "-f -fp --full", .until = "--"},
    {0},
};
_Static_assert(ARRAY_COUNT(secret_clients) <= 64, "a set of clients is a uint64_t");

static bool is_listed(struct span word, const char *list, bool any_case)
{
    if (word.start == word.end)
        return false;
    int first = any_case ? tolower((unsigned char)*word.start) : (unsigned char)*word.start;
    size_t length = (size_t)(word.end - word.start);
    for (const char *entry = strchr(list, first); entry; entry = strchr(entry + 1, first)) {
        if (entry > list && entry[-1] != ' ')
            continue;
        size_t listed = strcspn(entry, " *");
        if ((entry[listed] == '*' ? length >= listed : length == listed) && listed &&
            (any_case ? strncasecmp : strncmp)(word.start, entry, listed) == 0)
            return true;
    }
    return false;
}

bool span_is_one_of(struct span word, const char *list)
{
    return is_listed(word, list, false);
}

bool span_is_one_of_any_case(struct span word, const char *list)
{
    return is_listed(word, list, true);
}

static bool ends_with(struct span part, const char *ending)
{
    size_t length = strlen(ending);
    return (size_t)(part.end - part.start) >= length &&
           strncasecmp(part.end - length, ending, length) == 0;
}

/* The next run of letters. With `by_case`, "apiKey" is two. */
static struct span next_part(const char *at, const char *end, bool by_case)
{
    while (at < end && !isalpha((unsigned char)*at))
        at++;
    struct span part = {at, at};
    while (part.end < end && isalpha((unsigned char)*part.end) &&
           !(by_case && part.end > at && isupper((unsigned char)*part.end) &&
             islower((unsigned char)part.end[-1])))
        part.end++;
    return part;
}

/* These are clear enough to count anywhere, as in PGPASSWORD. */
static bool has_plain_word(struct span name)
{
    static const char *const words[] = {"passw",      "pswd",   "passphrase", "passcode",
                                        "credential", "secret", "token",      "apikey"};
    char lower[NAME_LIMIT + 1];
    size_t length = 0;
    for (const char *at = name.start; at < name.end; at++)
        lower[length++] = (char)tolower((unsigned char)*at);
    lower[length] = '\0';
    for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
        const char *found = strstr(lower, words[i]);
        if (found && strncmp(found, "tokeniz", 7) != 0 && strncmp(found, "secretar", 8) != 0)
            return true;
    }
    return false;
}

/* Short words count only as a part's end, and most only in the last part: not --pass-through. */
static bool has_short_word(struct span name, bool by_case)
{
    for (struct span part = next_part(name.start, name.end, by_case), next; part.start < part.end;
         part = next) {
        next = next_part(part.end, name.end, by_case);
        if (span_is_one_of_any_case(part, "monkey hotkey turkey donkey hockey jockey whiskey "
                                          "valkey bypass compass oauth noauth"))
            continue;
        if (ends_with(part, "key") || span_is_one_of(part, "PASS"))
            return true;
        if (next.start == next.end)
            return ends_with(part, "pass") || ends_with(part, "pwd") || ends_with(part, "auth") ||
                   ends_with(part, "authorization") || ends_with(part, "cookie") ||
                   span_is_one_of_any_case(part, "pw keys cred creds passin passout psk jwt bearer "
                                                 "sig signature psw otp pat");
    }
    return false;
}

/* --password-file and --max-tokens speak of secrets, but their values are none. */
static bool is_about_a_secret(struct span name)
{
    struct span first = next_part(name.start, name.end, false), last = first;
    for (struct span part = next_part(name.start, name.end, true); part.start < part.end;
         part = next_part(part.end, name.end, true))
        last = part;
    return span_is_one_of_any_case(first, "no ask skip enable disable max min num") ||
           span_is_one_of_any_case(last,
                                   "file path dir stdin fd type size length bits count ttl "
                                   "timeout format algorithm algorithms checking store prompt");
}

bool secret_name_matches(struct span name)
{
    if (name.end - name.start < 2)
        return false;
    if (name.end - name.start > NAME_LIMIT)
        name.start = name.end - NAME_LIMIT;
    return (has_plain_word(name) || has_short_word(name, true) || has_short_word(name, false)) &&
           !is_about_a_secret(name);
}
