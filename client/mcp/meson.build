# What needs no daemon, so that unit tests can link it.
mcp_parts = declare_dependency(
  link_with: static_library('mcp-parts',
    'fence.c', 'lines.c', 'locks.c', 'page.c', 'parameters.c', 'replace.c', 'shelf.c',
    dependencies: devcontainer,
  ),
  dependencies: devcontainer,
)

mcp_sources = files(
  'call.c', 'command.c', 'denials.c', 'job-view.c', 'rpc.c', 'server.c', 'tools.c',
  'tools-commands.c', 'tools-files.c', 'tools-history.c', 'tools-workspaces.c',
)
