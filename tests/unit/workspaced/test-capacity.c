#include <stdio.h>

#include "tests/unit/scratch.h"
#include "workspaced/runtime/capacity.h"

#define MIB (G_GUINT64_CONSTANT(1) << 20)
#define LONG_MS (60 * 1000)

static WsRuntime runtime;

static void
stop_machine(WsMachine *machine)
{
    g_free(machine);
}

static WsMachine *
adopt_machine(WsRuntime *unused, const WsMachineSpec *spec, GError **error)
{
    if (g_str_equal(spec->id, "broken"))
        return ws_fail_null(error, WS_ERROR_FAILED, "it is broken");
    return g_memdup2(&(WsMachine){.stop = stop_machine}, sizeof(WsMachine));
}

static WsMachine *
start_machine(WsRuntime *self, const WsMachineSpec *spec, const WsProgress *progress,
              GCancellable *cancellable, GError **error)
{
    return adopt_machine(self, spec, error);
}

static void
set_available(guint mib)
{
    g_autofree char *text = g_strdup_printf("MemFree: 1 kB\nMemAvailable:  %u kB\n", mib << 10);
    put_file("proc/meminfo.new", text);
    assert_int_equal(rename("proc/meminfo.new", "proc/meminfo"), 0);
}

static void
govern(WsCapacitySettings settings)
{
    g_clear_pointer(&runtime.capacity, ws_capacity_free);
    runtime = (WsRuntime){.start = start_machine, .adopt = adopt_machine};
    set_available(23000);
    ws_capacity_govern(&runtime, &settings, ".", ".");
}

static WsMachineSpec
sized(const char *id, guint memory_mib)
{
    return (WsMachineSpec){.id = id, .cpus = 2, .memory_mib = memory_mib};
}

static WsMachineSpec
helping(const char *owner, WsMachinePurpose purpose)
{
    return (WsMachineSpec){.id = "helper", .memory_mib = 256, .owner = owner, .purpose = purpose};
}

static WsMachine *
start_now(WsMachineSpec spec)
{
    g_autoptr(GError) error = NULL;
    WsMachine *machine = runtime.start(&runtime, &spec, NULL, NULL, &error);
    assert_no_error(error);
    return machine;
}

static void
assert_refused(WsMachineSpec spec, WsErrorCode code, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(runtime.start(&runtime, &spec, NULL, NULL, &error));
    assert_error(error, (int)code, part);
}

static void
assert_use(guint vms, guint waiting)
{
    WsCapacityUse use = ws_capacity_use(runtime.capacity);
    assert_int_equal(use.vms, vms);
    assert_int_equal(use.waiting, waiting);
}

typedef struct {
    WsMachineSpec spec;
    GCancellable *cancellable;
    GAsyncQueue *steps;
    GThread *thread;
    GError *error;
} Waiter;

static void
on_step(const WsProgressEvent *event, gpointer steps)
{
    g_async_queue_push(steps, g_strdup(event->text));
}

static gpointer
run_waiter(gpointer data)
{
    Waiter *waiter = data;
    return runtime.start(&runtime, &waiter->spec, &(WsProgress){on_step, waiter->steps},
                         waiter->cancellable, &waiter->error);
}

static Waiter *
start_waiting(WsMachineSpec spec, const char *reason)
{
    Waiter *waiter = g_new(Waiter, 1);
    *waiter = (Waiter){spec, g_cancellable_new(), g_async_queue_new(), NULL, NULL};
    waiter->thread = g_thread_new("waiter", run_waiter, waiter);
    g_autofree char *step = g_async_queue_timeout_pop(waiter->steps, 20 * G_TIME_SPAN_SECOND);
    assert_non_null(step);
    assert_true(g_str_has_prefix(step, WS_CAPACITY_WAITING));
    assert_contains(step, reason);
    return waiter;
}

static WsMachine *
finish(Waiter *waiter)
{
    WsMachine *machine = g_thread_join(waiter->thread);
    if (g_cancellable_is_cancelled(waiter->cancellable))
        assert_error(waiter->error, WS_ERROR_CANCELLED, "cancelled");
    else
        assert_no_error(waiter->error);
    g_clear_error(&waiter->error);
    g_object_unref(waiter->cancellable);
    g_async_queue_unref(waiter->steps);
    g_free(waiter);
    return machine;
}

static void
a_refusal_names_the_limit_and_the_use(void **state)
{
    static const struct {
        WsCapacitySettings settings;
        const char *message;
    } cases[] = {
        {{.vms = 1, .wait_ms = 20}, "capacity.vms is 1, with 1 in use; stop or delete"},
        {{.cpus = 3}, "capacity.cpus is 3, with 2 in use and 2 asked for"},
        {{.memory = 1023 * MIB}, "capacity.memory is 1023M, with 512M in use and 512M asked for"},
        {{.min_free_memory = 22600 * MIB}, "the host has 22744M of memory free"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        govern(cases[i].settings);
        WsMachine *first = start_now(sized("a", 512));
        assert_refused(sized("b", 512), WS_ERROR_EXHAUSTED, cases[i].message);
        assert_use(1, 0);
        ws_machine_stop(first);
        ws_machine_stop(start_now(sized("b", 512)));
    }
    govern((WsCapacitySettings){.min_free_disk = G_MAXINT64});
    assert_refused(sized("a", 512), WS_ERROR_EXHAUSTED, "capacity.min_free_disk");
    govern((WsCapacitySettings){.memory = 256 * MIB, .wait_ms = LONG_MS});
    assert_refused(sized("a", 512), WS_ERROR_TOO_LARGE,
                   "can never start, as capacity.memory is 256M");
    assert_refused(sized("broken", 256), WS_ERROR_FAILED, "it is broken");
    assert_use(0, 0);
    govern((WsCapacitySettings){.cpus = 1, .wait_ms = LONG_MS});
    assert_refused(sized("a", 512), WS_ERROR_TOO_LARGE, "can never start, as capacity.cpus is 1");
}

static void
by_default_it_goes_by_what_the_host_has_free(void **state)
{
    g_autoptr(WsSettings) defaults = ws_settings_load("config.json", NULL);
    assert_non_null(defaults);
    govern(defaults->capacity);
    g_autoptr(GPtrArray) machines = g_ptr_array_new_with_free_func((GDestroyNotify)ws_machine_stop);
    for (guint i = 0; i < 50; i++) {
        set_available(23000 - 64 * i);
        g_ptr_array_add(machines, start_now(sized("idle", 2048)));
    }
    set_available(300);
    Waiter *waiter = start_waiting(sized("late", 2048), "capacity.min_free_memory is 256M");
    set_available(20000);
    ws_machine_stop(finish(waiter));
}

static void
a_small_one_does_not_pass_a_large_one(void **state)
{
    govern((WsCapacitySettings){.memory = 1024 * MIB, .wait_ms = LONG_MS});
    WsMachine *first = start_now(sized("first", 512));
    Waiter *large = start_waiting(sized("large", 1024), "capacity.memory");
    Waiter *quitter = start_waiting(sized("quitter", 256), "an earlier request is waiting, as");
    Waiter *small = start_waiting(sized("small", 256), "an earlier request");
    g_cancellable_cancel(quitter->cancellable);
    assert_null(finish(quitter));
    assert_use(1, 2);
    ws_machine_stop(first);
    WsMachine *second = finish(large);
    assert_use(1, 1);
    ws_machine_stop(second);
    ws_machine_stop(finish(small));
    assert_use(0, 0);
}

static void
a_held_berth_is_not_lost_to_a_waiter(void **state)
{
    govern((WsCapacitySettings){.vms = 1, .wait_ms = LONG_MS});
    WsMachine *machine = start_now(sized("a", 512));
    Waiter *waiter = start_waiting(sized("b", 512), "capacity.vms");
    ws_capacity_hold(runtime.capacity, "a");
    for (guint memory_mib = 512; memory_mib <= 1024; memory_mib += 512) {
        ws_machine_stop(machine);
        machine = start_now(sized("a", memory_mib));
        assert_use(1, 1);
    }
    ws_machine_stop(machine);
    assert_use(1, 1);
    ws_capacity_release(runtime.capacity, "a");
    ws_machine_stop(finish(waiter));
    assert_use(0, 0);
}

static void
what_a_running_workspace_needs_is_let_in_one_at_a_time(void **state)
{
    govern((WsCapacitySettings){.vms = 1, .wait_ms = LONG_MS});
    g_autoptr(WsMachine) a = start_now(sized("a", 512));
    WsMachineSpec adopted = sized("b", 512);
    g_autoptr(WsMachine) b = runtime.adopt(&runtime, &adopted, NULL);
    assert_true(a != NULL && b != NULL);
    adopted.id = "broken";
    assert_null(runtime.adopt(&runtime, &adopted, NULL));
    assert_use(2, 0);
    Waiter *stranger = start_waiting(helping("c", WS_MACHINE_BUILD), "with 2 in use");
    for (WsMachinePurpose purpose = WS_MACHINE_BUILD; purpose <= WS_MACHINE_REPLAY; purpose++) {
        WsMachine *first = start_now(helping("a", purpose));
        Waiter *second = start_waiting(helping("b", purpose), "with 3 in use");
        if (purpose == WS_MACHINE_BUILD) {
            ws_machine_stop(start_now(helping("a", WS_MACHINE_BUILD)));
            ws_machine_stop(start_now(helping("stopped", WS_MACHINE_REPLAY)));
        }
        ws_machine_stop(first);
        ws_machine_stop(finish(second));
    }
    g_cancellable_cancel(stranger->cancellable);
    assert_null(finish(stranger));
}

static void
the_tightest_cgroup_counts_and_its_cache_is_free(void **state)
{
    assert_int_equal(ws_headroom_measure(".", "absent").memory, G_MAXINT64);
    assert_int_equal(ws_headroom_measure(".", "absent").disk, G_MAXINT64);
    set_available(1);
    put_file("proc/self/cgroup", "4:memory:/not/mounted\nodd\n0::/a/b\n");
    put_file("sys/fs/cgroup/a/b/memory.max", "max\n");
    put_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(ws_headroom_measure(".", ".").memory, MIB);

    put_file("sys/fs/cgroup/a/memory.max", "9000\n");
    put_file("sys/fs/cgroup/a/memory.current", "8000\n");
    put_file("sys/fs/cgroup/a/memory.stat", "file 7000\ninactive_file 200\nactive_file 30\n");
    assert_int_equal(ws_headroom_measure(".", ".").memory, 1230);

    put_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n");
    put_file("sys/fs/cgroup/memory/memory.usage_in_bytes", "600\n");
    assert_int_equal(ws_headroom_measure(".", ".").memory, 0);
    put_file("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 150\n");
    assert_int_equal(ws_headroom_measure(".", ".").memory, 50);
}

/* A workspace's first letter is its owner, who may have 4 CPUs. */
static gboolean
find_account(const char *workspace_id, WsAccount *out_account, gpointer unused, GError **error)
{
    *out_account = (WsAccount){g_strndup(workspace_id, 1), 4, G_MAXUINT64};
    return TRUE;
}

static void
a_quota_counts_waiters_and_lets_one_build_pass(void **state)
{
    govern((WsCapacitySettings){.vms = 2, .wait_ms = LONG_MS});
    ws_capacity_keep_accounts(runtime.capacity, find_account, NULL);
    WsMachine *first = start_now(sized("a1", 256));
    WsMachine *other = start_now(sized("b1", 256));
    Waiter *waiter = start_waiting(sized("a2", 256), "capacity.vms");
    assert_refused(sized("a3", 256), WS_ERROR_EXHAUSTED, "a for cpus is 4, with 4 in use");
    other->stop(other);
    WsMachine *second = finish(waiter);

    WsMachineSpec build = helping("a1", WS_MACHINE_BUILD);
    build.cpus = 1;
    WsMachine *builder = start_now(build);
    build.owner = "a2";
    assert_refused(build, WS_ERROR_EXHAUSTED, "with 5 in use");
    builder->stop(builder);
    first->stop(first);
    assert_int_equal(ws_capacity_load_of(runtime.capacity, "a").cpus, 2);
    second->stop(second);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_refusal_names_the_limit_and_the_use),
        scratch_test(by_default_it_goes_by_what_the_host_has_free),
        scratch_test(a_small_one_does_not_pass_a_large_one),
        scratch_test(a_held_berth_is_not_lost_to_a_waiter),
        scratch_test(what_a_running_workspace_needs_is_let_in_one_at_a_time),
        scratch_test(a_quota_counts_waiters_and_lets_one_build_pass),
        scratch_test(the_tightest_cgroup_counts_and_its_cache_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
