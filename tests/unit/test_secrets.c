#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/secrets.h"

/* In these lines a tab parts the words, and what stands between < and > must become ***. */
static const char *const with_secrets[] = {
    "app\t--password\t<hunter2>\t--port\t80",
    "app\t--password=<two words>\t-v",
    "app\t--PaSsWoRd\t<-dash9>\t--kEy=<x>",
    "app\t--api-key=<k>\t--apiKey\t<k>\t--APIKEY\t<k>\t--client_secret\t<s>\tfile",
    "app\t-token\t<t>\t-credentials=<c>\t--db-pass\t<p>\t--pwd=<a&b=c,d=e>",
    "env\tPGPASSWORD=<p>\tMYSQL_PWD=<p>\tAWS_SECRET_ACCESS_KEY=<a/b+c=>\tLANG=C\tpsql",
    "env\tGITHUB_TOKEN=<ghp_1>\tSSHPASS=<x>\tsecret_key_base=<x>\tmake",
    "docker\trun\t-e\tDB_PASSWORD=<a b>\t--env=API_TOKEN=<c d>\t-p\t80:80\tnginx",
    "java\t-Djavax.net.ssl.keyStorePassword=<x>\t-Dspring.datasource.password=<y>\t-jar\ta.jar",
    "keytool\t-storepass\t<x>\t-keypass\t<y>\t-keystore\ta.jks",
    "openssl\tenc\t-k\t<x>\t-passin\t<pass:y>\t-in\tfile",
    "redis-server\t--requirepass\t<x>\t--masterauth\t<y>\t--port\t6379",
    "kubectl\tcreate\tsecret\tgeneric\tdb\t--from-literal=password=<x>\t--token=<y>",
    "helm\tinstall\t--set\tauth.rootPassword=<x>,replicas=2",
    "mount\t-t\tcifs\t-o\tusername=u,password=<x>,vers=3\t//host/share",
    "aws\tconfigure\tset\taws_secret_access_key\t<x>",
    "gpg\t--batch\t--passphrase\t<x>\t-d\tfile",
    "wget\t--http-password=<x>\t--header=Authorization: <Bearer abc>\thttp://h/",
    "psql\tpostgres://u:<p>@db:5432/app",
    "psql\thost=db password=<x> dbname=app",
    "psql\t-c\tALTER USER u PASSWORD '<x y>'",
    "app\t--url=amqp://u:<p@s/s>@host/vhost\tredis://:<p>@h",
    "app\tsmtp://me@example.org:<p>@mail:587\thttps://u:<p>@h.org/a@b",
    "app\tjdbc:mysql://db/app?user=u&password=<x>&ssl=true",
    "app\tServer=db;User Id=u;Password=<x>;Encrypt=true",
    "app\t-dsn\troot:<x>@tcp(db:3306)/app",
    "git\tclone\thttps://<ghp_0123456789abcdefghij>@example.org/a.git",
    "git\t-c\thttp.extraHeader=Authorization: <Basic abc>\tfetch",
    "curl\thttps://h/?access_token=<x>&page=2",
    "curl\t-H\tAuthorization: <Bearer abc.def>\thttp://h/",
    "curl\t-H\tauthorization:<Basic abc>\t-H\tX-Api-Key: <k>\t-H\tAccept: */*",
    "curl\t-HAuthorization: <Bearer abc>\t-H\tCookie: <a=1; b=2>",
    "curl\t-d\t{\"user\": \"u\", \"password\": \"<a \\\" b>\", \"pin_key\":<12>}",
    "curl\t-d\tuser=u&password=<x>&next=1",
    "curl\t-u\ta:<X>\thttp://h/",
    "/usr/bin/curl\t-sSu\ta:<X>\t-ub:<Y>\t--user=c:<Z>\t--proxy-user\td:<W>",
    "mysql\t-uroot\t-p<X>\t-P3306\tapp",
    "mysqldump\t-h\tmongo\t-p<Secret1>\tapp",
    "mysql\t-e\tCREATE USER u IDENTIFIED BY '<x>'",
    "sudo\t-u\tdb\t/opt/bin/mariadb\t-p<X>",
    "docker\texec\tdb\tmysql\t-p<X>",
    "docker\tlogin\t-u\tme\t-p\t<X>\tregistry",
    "redis-cli\t-h\tdb\t-p\t6379\t-a\t<X>\tping",
    "mongosh\t-u\tme\t-p\t<X>",
    "sshpass\t-p\t<X>\tssh\t-p\t22\thost",
    "ldapsearch\t-D\tcn=admin\t-w\t<X>",
    "smbclient\t-U\tme%<X>\t//host/share",
    "ipmitool\t-U\tadmin\t-P\t<X>\tpower",
    "sqlcmd\t-S\tdb\t-P\t<X>",
    "7z\tx\t-p<X>\ta.7z",
    "sh\t-c\tTOKEN=<x> ./deploy --env prod",
    "sh\t-c\tcd /srv && mysql -p<X> app | gzip; mkdir -pv out",
    "bash\t-lc\tapp --password '<a b>' --secret=<\"c d\"> -v",
    "sh\t-c\tcurl -H \"Authorization: <Bearer x>\" -d \"{\\\"token\\\":\\\"<y>\\\"}\" h",
    "ssh\thost\tsh -c 'redis-cli -a <X> ping'",
    "app\tuse --token\t<x>",
    "worker: app --token <x> [idle]",
    "curl -H Authorization: <Bearer abc> http://h/",
    "sh\t-c\tcd /srv;mysql -p<X> app",
    "sh\t-c\tls a|mysql -p<X> && n=$(redis-cli -a <Y> dbsize)",
    "sh\t-c\tPASSWORD=<a\\ b> app --token \\\n  <x> -v",
    "sh\t-c\techo <root:x> | chpasswd; echo hello | sort -S 1G",
    "sh\t-c\techo <x y> | sudo -S ls; printf <%s z> | docker login --password-stdin",
    "unzip\t-oqP\t<X>\ta.zip",
    "ldapsearch\t-xLLLw\t<X>\tuid=me",
    "mysql\t-vp<X>\t-e\tALTER USER u IDENTIFIED WITH sha2 BY '<y>'",
    "mongosh\t--eval\tdb.auth(<\"u\", \"x\">)",
    "rar\ta\t-hp<X>\ta.rar",
    "openssl\tca\t-key\t<X>\t-keyform\tPEM",
    "curl.exe\t-Gu\t<sk_0123456789abcdefghij>:\t-b\t<id=x>\t-x\tme:<X>@proxy:3128\thttp://h/",
    "env\thttps_proxy=me:<X>@proxy:3128\tDB_PASS_PROD=<y>\tGH_PAT=<z>\tapp\t--pswd\t<w>",
    "sqlplus\t-s\tscott/<X>@db\t@sql/report.sql",
    "expdp\tuserid=system/<X>\tlogfile=logs/a",
    "java\t-Durl=jdbc:oracle:thin:scott/<X>@//db:1521/app",
    "beam.smp\t--\t-setcookie\t<X>\t-name\trabbit",
    "xfreerdp\t/u:me\t/p:<X>\t/v:host",
    "htpasswd\t-bc\tusers\tme\t<X>",
    "rabbitmqctl\tadd_user\tme\t<X>",
    "redis-cli\t-u\tredis://<X>@db\tauth\t<me>\t<Y>",
    "nmcli\tdev\twifi\tconnect\thome\tpassword\t<X>",
    "npm\tconfig\tset\t//example.org/:_authToken\t<X>",
    "git\tconfig\tgithub.token\t<X>",
    "ratetop\t-p\t12\t--\tmysql\t-p<X>",
    "ratetop\t--versus\tmysql -p<X> a\t--versus=redis-cli -a <Y>\t--\tapp",
    "ratetop\t-j\t-p\t<hunter2>\t-f\t--filter=<hunter>",
};

static const char *const ordinary[] = {
    "make\t-j4\tCC=clang\tPWD=/srv\tall",
    "ssh\t-p\t2222\t-i\tid_key\t-o\tConnectTimeout=5\tme@host",
    "ssh\t-o\tStrictHostKeyChecking=accept-new\t-o\tPasswordAuthentication=no\thost",
    "etcd\t--client-cert-auth=true\t--name=a",
    "sqlplus\t/\tas\tsysdba",
    "vault\tlogin\t-method=oidc",
    "curl\thttps://h:8443/a@b\t-d\tto:me",
    "ps\t-C\tmysql\t-p1",
    "mkdir\t-p\tsecret/keys",
    "find\t/var/lib/mysql\t-print",
    "mysql\t-u\troot\t-p\tapp",
    "psql\t-p\t5432\t--no-password\tapp",
    "psql\t--password\t-h\tdb",
    "redis-cli\t-p\t6379\tget\tkey",
    "docker\trun\t--name\tmysql\t-p3306:3306\t-u\t1:1\tkeycloak:26@sha256:ab",
    "docker\tlogin\t--password-stdin\tregistry",
    "curl\t-u\tme\t-H\tContent-Type: text/plain\thttps://h:8443/@scope/a?page=2",
    "git\tclone\tssh://git@example.org:22/a.git\tgit@example.org:a.git",
    "git\tcommit\t--author=Me\t-m\tDon't log the password or the token",
    "app\t--keyboard\tus\t--monkey=3\t--bypass\tcache\t--pass-through\tx\t--keyspace\tks",
    "app\t--tokenizer\tbpe\t--max-tokens\t100\t--password-file\t/run/p\t--key-size=2048",
    "app\t--auth-url\thttp://[::1]:80/a@b\t--keepalive=5\t--passive\tyes",
    "grep\t-r\tpassword\t/etc",
    "cat\t/etc/passwd\ttoken.txt",
    "gcc\t-I/usr/include/libsecret\t-DNDEBUG=1\t-pthread\t-pipe\ta.c",
    "ls\t-a\t-p\tdir",
    "nginx: worker process",
    "postgres: app db 10.0.0.1(5432) idle",
    "ratetop\t-p\tnginx\t-e\tsyscalls:sys_enter_add_key\t-M\tipc=instructions/cycles",
};

static void check(const char *marked)
{
    struct strbuf words = {0}, expected = {0}, masked = {0}, again = {0};
    bool within = false;
    for (const char *at = marked; *at; at++) {
        if (*at == '<' || *at == '>') {
            within = *at == '<';
            strbuf_puts(&expected, within ? "***" : "");
            continue;
        }
        strbuf_putc(&words, (char)(*at == '\t' ? '\0' : *at));
        if (!within)
            strbuf_putc(&expected, (char)(*at == '\t' ? ' ' : *at));
    }
    bool found = secrets_mask(&masked, words.bytes, words.length);
    assert_string_equal(masked.bytes, expected.bytes);
    assert_int_equal(found, strchr(marked, '<') != NULL);
    secrets_mask(&again, masked.bytes, masked.length); /* as a replay does */
    assert_string_equal(again.bytes, expected.bytes);
    strbuf_free(&words);
    strbuf_free(&expected);
    strbuf_free(&masked);
    strbuf_free(&again);
}

static void secrets_are_masked_and_the_rest_stays(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(with_secrets); i++)
        check(with_secrets[i]);
}

static void ordinary_lines_stay_whole(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(ordinary); i++)
        check(ordinary[i]);
}

/* Each piece has an allocation of its own size, so the sanitizer sees a read beyond it. */
static void a_line_may_start_and_end_anywhere(void **state)
{
    (void)state;
    struct strbuf out = {0};
    for (size_t i = 0; i < ARRAY_COUNT(with_secrets); i++) {
        size_t whole = strlen(with_secrets[i]);
        for (size_t cut = 1; cut < 2 * whole; cut++) {
            size_t length = cut <= whole ? cut : 2 * whole - cut;
            char *piece = mem_copy(with_secrets[i] + (cut <= whole ? 0 : cut - whole), length);
            for (size_t at = 0; at < length; at++)
                piece[at] = (char)(piece[at] == '\t' ? '\0' : piece[at]);
            strbuf_clear(&out);
            bool found = secrets_mask(&out, piece, length);
            assert_true(found ? strstr(out.bytes, "***") != NULL : out.length == length);
            free(piece);
        }
    }
    strbuf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_masked_and_the_rest_stays),
        cmocka_unit_test(ordinary_lines_stay_whole),
        cmocka_unit_test(a_line_may_start_and_end_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
