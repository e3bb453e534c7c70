foreach name : [
  'backup', 'reporting',
  'activity', 'call', 'catalog', 'checkpoint-names', 'compaction', 'egress-log', 'exchange', 'gate',
  'feature-sources', 'jobs', 'service-states', 'capacity', 'orders', 'registries', 'ssh-lobby',
  'holds', 'migrations', 'paths', 'policy', 'queue', 'retention', 'settings', 'split', 'state',
]
  test('workspaced/' + name,
    executable('test-' + name, 'test-' + name + '.c',
      c_args: '-DRELEASED_FOLDER="@0@"'.format(meson.current_source_dir() / 'released'),
      dependencies: [core, unit],
    ),
    suite: 'unit',
  )
endforeach
