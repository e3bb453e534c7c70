devcontainer_fixtures = static_library('devcontainer-fixtures',
  'git-server.c', 'plans.c', 'repositories.c',
  dependencies: [devcontainer, unit, libgit2],
)

foreach name : [
  'commands', 'discover', 'environment', 'folders', 'git-clone', 'git-gaps', 'jsonc', 'network',
  'dockerfile', 'files',
  'plan-image',
  'plan-json', 'properties', 'source', 'variables',
  'feature', 'feature-set',
]
  test('devcontainer/' + name,
    executable('test-' + name, 'test-' + name + '.c',
      link_with: devcontainer_fixtures,
      dependencies: [devcontainer, unit, libgit2],
    ),
    suite: 'unit',
  )
endforeach
