#include "guest/init/network.h"

#include <spawn.h>
#include <sys/wait.h>

#include "common/error.h"
#include "guest/server/egress.h"

#define AGENT WS_GUEST_ADDRESS ":" G_STRINGIFY(WS_EGRESS_PORT)
#define TO_AGENT(outbound)                                                                         \
    outbound " meta l4proto tcp dnat to " AGENT "\n" outbound " udp dport 53 dnat to " AGENT "\n"

/* Containers' packets come through prerouting, after Docker's own rules. What else would leave is
 * rejected, so that a program that tries QUIC or ping is told at once. */
static const char rules[] =
    "table ip workspaced {\n"
    "chain own { type nat hook output priority -90\n" TO_AGENT(
        "oifname \"egress\"") "}\n"
                              "chain routed { type nat hook prerouting priority -90\n" TO_AGENT(
                                  "fib daddr oifname \"egress\"") "}\n"
                                                                  "chain own_rest { type filter "
                                                                  "hook output priority 0\n"
                                                                  "oifname \"egress\" ip daddr "
                                                                  "!= " WS_GUEST_ADDRESS
                                                                  " reject\n}\n"
                                                                  "chain routed_rest { type filter "
                                                                  "hook forward priority "
                                                                  "0\noifname \"egress\" "
                                                                  "reject\n}\n"
                                                                  "}\n";

static const char *const commands[][8] = {
    {"/usr/sbin/modprobe", "dummy", "numdummies=0"},
    {"/usr/bin/ip", "link", "set", "lo", "up"},
    {"/usr/bin/ip", "link", "add", "egress", "up", "type", "dummy"},
    {"/usr/bin/ip", "address", "add", WS_GUEST_ADDRESS, "dev", "egress"},
    {"/usr/bin/ip", "route", "add", "default", "dev", "egress"},
    {"/usr/sbin/nft", rules},
};

gboolean
ws_network_raise(GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(commands); i++) {
        char *const *argv = (char *const *)commands[i];
        pid_t pid = 0;
        int status = 0;
        if (posix_spawn(&pid, argv[0], NULL, NULL, argv, (char *[]){NULL}) != 0 ||
            waitpid(pid, &status, 0) < 0 || status != 0)
            return ws_fail(error, WS_ERROR_FAILED, "cannot set the network up: %s failed", argv[0]);
    }
    return TRUE;
}
