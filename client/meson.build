client_lib = static_library('client',
  'client.c', 'server.c', 'session.c',
  dependencies: [common, libsoup],
)

client = declare_dependency(link_with: client_lib, dependencies: [common, libsoup])

client_program = executable('workspace',
  'cli/backup.c', 'cli/backup-folder.c', 'cli/drain.c',
  'cli/cli.c', 'cli/daemon.c', 'cli/diff.c', 'cli/doctor.c',
  'cli/egress.c', 'cli/events.c', 'cli/exec.c', 'cli/fold.c', 'cli/fork.c', 'cli/forward.c',
  'cli/findings.c', 'cli/graph.c', 'cli/launcher.c', 'cli/log.c', 'cli/main.c', 'cli/meter.c', 'cli/print.c',
  'cli/pump.c', 'cli/recover.c', 'cli/secret.c', 'cli/show.c', 'cli/ssh-files.c', 'cli/ssh.c',
  'cli/storage.c', 'cli/transfer.c', 'cli/tunnel.c', 'cli/up-flags.c',
  'cli/workspaces.c',
  'cli/job.c', 'cli/job-input.c', 'cli/job-output.c',
  'cli/credentials.c', 'cli/e2b-env.c', 'cli/user.c',
  'cli/module.c', 'cli/login.c', 'cli/logins.c', 'cli/ssh-tunnel.c',
  dependencies: client,
  export_dynamic: true,
  install: true,
)

subdir('mcp')

# The commands that need libgit2 or libarchive; cli/module.c says why they are apart.
client_module = shared_module('workspace-files',
  'cli/copier.c', 'cli/cp.c', 'cli/fetch.c', 'cli/parcels.c', 'cli/plan.c', 'cli/up.c',
  'cli/image-grants.c', 'cli/rebuild.c',
  mcp_sources,
  name_prefix: '',
  dependencies: [client, devcontainer, mcp_parts],
  install: true,
  install_dir: libexecdir,
)
