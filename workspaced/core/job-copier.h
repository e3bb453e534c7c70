/* Keeps a workspace's book (job-book.h) in step with its agent, which is the truth on which jobs
 * run. A thread for each job copies its output by offset, and at last its end. A lost connection
 * ends only that thread: the VM may be suspended, or wait for the next daemon. */
#pragma once
#include "workspaced/core/workspace.h"

/* For a @job that @guest has just started: adds it to the timeline, and starts to copy. */
void ws_jobs_follow(WsWorkspace *workspace, WsGuest *guest, const WsJob *job, WsLease lease);

/* For a @guest that ran before this connection: one that was adopted, or resumed from saved RAM.
 * Asks it for its jobs in the background, and does not wait. */
void ws_jobs_rejoin(WsWorkspace *workspace, WsGuest *guest);

/* For when the VM is gone for good, or has been booted afresh: what ran has ended with it. The
 * second spares the jobs with a lease after @until. Neither asks a guest, or syncs. */
void ws_jobs_lose(WsWorkspace *workspace);
void ws_jobs_lose_until(WsWorkspace *workspace, WsLease until);
