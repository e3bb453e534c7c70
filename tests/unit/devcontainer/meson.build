devcontainer_fixtures = static_library('devcontainer-fixtures',
  'git-server.c', 'plans.c', 'repositories.c',
  dependencies: [devcontainer, unit, libgit2],
)

foreach name : [
  'git-copy', 'git-fetch',
  'commands', 'discover', 'environment', 'folders', 'git-clone', 'git-gaps', 'jsonc', 'network',
  'dockerfile', 'files',
  'compose',
  'plan-image',
  'mounts', 'origin', 'run-args',
  'plan-json', 'properties', 'source', 'variables',
  'feature', 'feature-set',
]
  test('devcontainer/' + name,
    executable('test-' + name, 'test-' + name + '.c',
      link_with: devcontainer_fixtures,
      dependencies: [devcontainer, unit, libgit2],
    ),
    env: {'COMPOSE_MODELS': meson.current_source_dir() / 'compose'},
    suite: 'unit',
  )
endforeach
