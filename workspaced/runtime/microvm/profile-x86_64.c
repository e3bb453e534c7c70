#include <x86intrin.h>

#include "workspaced/runtime/microvm/profile.h"

/* An emulated guest reads the host's counter, but cannot time it against the emulated timers: it
 * hangs or guesses wrong on a busy host. So the host measures it. Each reading is the best of
 * several, in case the thread is put aside between its two halves. */
static void
read_clocks(guint64 *out_ticks, gint64 *out_time_us)
{
    guint64 best = G_MAXUINT64;
    for (int i = 0; i < 8; i++) {
        guint64 before = __rdtsc();
        gint64 time_us = g_get_monotonic_time();
        guint64 spread = __rdtsc() - before;
        if (spread < best) {
            best = spread;
            *out_ticks = before;
            *out_time_us = time_us;
        }
    }
}

static gpointer
measure_tsc_khz(gpointer unused)
{
    guint64 ticks[2] = {0};
    gint64 time_us[2] = {0};
    read_clocks(&ticks[0], &time_us[0]);
    g_usleep(50 * 1000);
    read_clocks(&ticks[1], &time_us[1]);
    return GSIZE_TO_POINTER((ticks[1] - ticks[0]) * 1000 / MAX(time_us[1] - time_us[0], 1));
}

static char *
kernel_arguments(gboolean has_kvm)
{
    /* reboot=t ends the VM by a triple fault, which needs no device.
     * rcu_expedited: a freeze waits for three grace periods, of 20 ms each without it. */
    static const char common[] =
        "console=ttyS0 quiet panic=-1 reboot=t no_timer_check cryptomgr.notests "
        "rcupdate.rcu_expedited=1";
    static GOnce tsc_khz = G_ONCE_INIT;
    if (has_kvm)
        return g_strdup(common);
    /* mitigations: the emulator does not speculate, so they would only cost time.
     * norandmaps: it keeps what it has translated by address, so a program at a random one is
     * translated anew each time that it runs, which takes twice as long.
     * clearcpuid: in QEMU 7.2, cmpxchg16b has left garbage in the flags, and the kernel's allocator
     * crashed on it. Programs still see that instruction.
     * transparent_hugepage: they save the emulator nothing, and clearing one takes it long. */
    return g_strdup_printf("%s mitigations=off norandmaps clearcpuid=cx16 tsc=reliable "
                           "transparent_hugepage=madvise tsc_early_khz=%zu",
                           common, GPOINTER_TO_SIZE(g_once(&tsc_khz, measure_tsc_khz, NULL)));
}

static char *
describe_host_cpu(void)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(text != NULL ? text : "", "\n", -1);
    GString *description = g_string_new(NULL);
    for (GStrv line = lines; *line != NULL && **line != '\0'; line++) {
        if (g_str_has_prefix(*line, "model") || g_str_has_prefix(*line, "flags"))
            g_string_append(description, *line);
    }
    return g_string_free(description, FALSE);
}

const WsProfile ws_profile = {
    .program = "qemu-system-x86_64",
    .machine = "microvm,acpi=on,rtc=on,memory-backend=ram",
    .emulated_cpu = "max,la57=off",
    .kernel_arguments = kernel_arguments,
    .describe_host_cpu = describe_host_cpu,
};
