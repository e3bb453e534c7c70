/* What depends on the host's architecture. */
#pragma once
#include <glib.h>

typedef struct {
    const char *program;
    const char *machine;      /* for -machine */
    const char *emulated_cpu; /* for -cpu, without KVM */

    /* The caller owns the result. */
    char *(*kernel_arguments)(gboolean has_kvm);

    /* Text that differs between hosts whose CPUs cannot share a saved VM. */
    char *(*describe_host_cpu)(void);
} WsProfile;

extern const WsProfile ws_profile;
