/* The runtime in which each workspace is a QEMU microVM, confined by bubblewrap and seccomp. */
#pragma once
#include "workspaced/runtime/runtime.h"
#include "workspaced/settings.h"

/* It keeps its files in the state folder, and lives as long as the daemon. */
WsRuntime *ws_microvm_new(const WsSettings *settings);
