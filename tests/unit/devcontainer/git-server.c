#include "tests/unit/devcontainer/git-server.h"

static void
reply(GSocketConnection *connection, const char *status_and_header, const char *body, gsize size)
{
    GOutputStream *out = g_io_stream_get_output_stream(G_IO_STREAM(connection));
    g_output_stream_printf(out, NULL, NULL, NULL,
                           "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
                           status_and_header, size);
    g_output_stream_write_all(out, body, size, NULL, NULL, NULL);
}

/* A GET ends with its headers, and a POST with git's "done". */
static GString *
read_request(GSocketConnection *connection)
{
    GInputStream *in = g_io_stream_get_input_stream(G_IO_STREAM(connection));
    GString *request = g_string_new(NULL);
    char data[4096];
    for (gssize size; (size = g_input_stream_read(in, data, sizeof data, NULL, NULL)) > 0;) {
        g_string_append_len(request, data, size);
        if (strstr(request->str, *request->str == 'G' ? "\r\n\r\n" : "0009done\n") != NULL)
            break;
    }
    return request;
}

static void
answer(GitServer *server, GSocketConnection *connection)
{
    g_autoptr(GString) request = read_request(connection);
    g_atomic_int_inc(&server->request_count);
    if (strstr(request->str, "Authorization:") != NULL)
        g_atomic_int_inc(&server->login_count);
    if (server->redirect != NULL) {
        g_autofree char *head = g_strconcat("302 Found\r\nLocation: ", server->redirect, NULL);
        reply(connection, head, "", 0);
    } else if (strstr(request->str, server->authorization) == NULL) {
        reply(connection, "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"", "", 0);
    } else if (*request->str == 'G') {
        reply(connection, "200 OK\r\nContent-Type: application/x-git-upload-pack-advertisement",
              server->advertisement->str, server->advertisement->len);
    } else {
        reply(connection, "200 OK\r\nContent-Type: application/x-git-upload-pack-result",
              server->pack->str, server->pack->len);
    }
}

static gpointer
serve(gpointer data)
{
    GitServer *server = data;
    for (;;) {
        g_autoptr(GSocketConnection) connection =
            g_socket_listener_accept(server->listener, NULL, server->stop, NULL);
        if (connection == NULL)
            return NULL;
        answer(server, connection);
    }
}

/* Each line starts with its length. The first ref has the capabilities, after a NUL. */
static GString *
make_advertisement(const char *id)
{
    GString *body = g_string_new("001e# service=git-upload-pack\n0000");
    g_string_append_printf(body, "003c%s HEAD", id);
    g_string_append_c(body, '\0');
    g_string_append_printf(body, "ofs-delta\n003d%s refs/heads/main\n0000", id);
    return body;
}

static GString *
make_pack(git_repository *repository, const git_oid *commit)
{
    git_packbuilder *builder = NULL;
    git_buf pack = {0};
    assert_int_equal(git_packbuilder_new(&builder, repository), 0);
    git_revwalk *walk = NULL;
    assert_int_equal(git_revwalk_new(&walk, repository), 0);
    assert_int_equal(git_revwalk_push(walk, commit), 0);
    assert_int_equal(git_packbuilder_insert_walk(builder, walk), 0);
    git_revwalk_free(walk);
    assert_int_equal(git_packbuilder_write_buf(&pack, builder), 0);
    GString *body = g_string_append_len(g_string_new("0008NAK\n"), pack.ptr, (gssize)pack.size);
    git_buf_dispose(&pack);
    git_packbuilder_free(builder);
    return body;
}

GitServer *
git_server_start(const char *host, git_repository *repository, git_oid commit,
                 const char *credentials)
{
    GitServer *server = g_new0(GitServer, 1);
    g_autofree char *encoded = g_base64_encode((const guchar *)credentials, strlen(credentials));
    server->authorization = g_strdup_printf("Authorization: Basic %s\r\n", encoded);
    server->advertisement = make_advertisement(git_oid_tostr_s(&commit));
    server->pack = make_pack(repository, &commit);

    g_autoptr(GSocketAddress) wanted = g_inet_socket_address_new_from_string(host, 0);
    g_autoptr(GSocketAddress) bound = NULL;
    server->listener = g_socket_listener_new();
    assert_true(g_socket_listener_add_address(server->listener, wanted, G_SOCKET_TYPE_STREAM,
                                              G_SOCKET_PROTOCOL_TCP, NULL, &bound, NULL));
    server->authority = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(bound));
    server->stop = g_cancellable_new();
    server->thread = g_thread_new("git-server", serve, server);
    return server;
}

void
git_server_stop(GitServer *server)
{
    g_cancellable_cancel(server->stop);
    g_thread_join(server->thread);
    g_object_unref(server->stop);
    g_object_unref(server->listener);
    g_string_free(server->pack, TRUE);
    g_string_free(server->advertisement, TRUE);
    g_free(server->authorization);
    g_free(server->redirect);
    g_free(server->authority);
    g_free(server);
}
