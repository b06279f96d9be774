/* sock_diag and the holders of sockets and pipes, on this process's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/holders.h"
#include "os/sockets.h"

static uint64_t inode_of(int fd)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    return status.st_ino;
}

static void skip_without_sock_diag(int status)
{
    if (status == -ENOENT || status == -EPROTONOSUPPORT) {
        print_message("this kernel lacks that part of sock_diag\n");
        skip();
    }
    assert_int_equal(status, 0);
}

static struct tcp_socket tcp_socket_of(const tcp_socket_list *sockets, int fd)
{
    VEC_FOREACH (each, sockets)
        if (each->inode == inode_of(fd))
            return *each;
    fail_msg("descriptor %d is not listed", fd);
    return (struct tcp_socket){0};
}

static void test_tcp_sockets_have_their_bytes_and_peers(void **state)
{
    (void)state;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (void *)&address, size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (void *)&address, &size), 0);
    assert_int_equal(connect(client, (void *)&address, size), 0);
    int server = accept(listener, NULL, NULL);
    char bytes[300] = "";
    assert_int_equal(write(client, bytes, 300), 300);
    assert_int_equal(read(server, bytes, 120), 120);

    tcp_socket_list sockets = {0};
    skip_without_sock_diag(sockets_list_tcp(os_real(), OWN_NAMESPACE, &sockets));
    struct tcp_socket sender = tcp_socket_of(&sockets, client);
    assert_true(tcp_socket_of(&sockets, listener).listens);
    assert_int_equal(sender.sent_bytes, 300);
    assert_int_equal(sender.remote.port, ntohs(address.sin_port));
    assert_int_equal(tcp_socket_of(&sockets, server).received_bytes, 120);
    assert_int_equal(sockets_find_peer(&sockets, &sender)->inode, inode_of(server));

    close(client);
    assert_int_equal(recv(server, bytes, 300, MSG_WAITALL), 180);
    sockets.count = 0;
    assert_int_equal(sockets_list_tcp(os_real(), OWN_NAMESPACE, &sockets), 0);
    assert_int_equal(tcp_socket_of(&sockets, server).received_bytes, 300);
    vec_free(&sockets);
    close(server);
    close(listener);
}

static void test_unix_sockets_have_their_peers(void **state)
{
    (void)state;
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    unix_socket_list sockets = {0};
    skip_without_sock_diag(sockets_list_unix(os_real(), OWN_NAMESPACE, &sockets));
    uint64_t peer = 0;
    VEC_FOREACH (each, &sockets)
        peer = each->inode == inode_of(pair[0]) ? each->peer_inode : peer;
    assert_int_equal(peer, inode_of(pair[1]));
    vec_free(&sockets);
    close(pair[0]);
    close(pair[1]);
}

static void test_holders_tell_sockets_and_the_ends_of_a_pipe(void **state)
{
    (void)state;
    int ends[2], own = socket(AF_UNIX, SOCK_STREAM, 0), found = 0;
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    holder_list holders = {0};
    holders_add_all(os_real(), &holders);
    VEC_FOREACH (each, &holders) {
        if (each->pid != getpid() ||
            (each->fd != own && each->fd != ends[0] && each->fd != ends[1]))
            continue;
        found++;
        assert_int_equal(each->inode, inode_of(each->fd));
        assert_int_equal(each->kind, each->fd == own ? HELD_SOCKET : HELD_PIPE);
        assert_int_equal(each->writes, each->fd == ends[1]);
    }
    assert_int_equal(found, 3);
    vec_free(&holders);
    close(own);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tcp_sockets_have_their_bytes_and_peers),
        cmocka_unit_test(test_unix_sockets_have_their_peers),
        cmocka_unit_test(test_holders_tell_sockets_and_the_ends_of_a_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
