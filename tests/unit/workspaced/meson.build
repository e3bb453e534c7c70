foreach name : ['call', 'catalog', 'checkpoint-names', 'paths', 'queue', 'settings', 'state']
  test('workspaced/' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: [core, unit]),
    suite: 'unit',
  )
endforeach
