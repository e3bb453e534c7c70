foreach name : [
  'call', 'catalog', 'checkpoint-names', 'egress-log', 'exchange', 'gate', 'paths', 'policy',
  'queue', 'settings', 'state',
]
  test('workspaced/' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: [core, unit]),
    suite: 'unit',
  )
endforeach
